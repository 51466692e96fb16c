/* --only and --set. */
#include <fnmatch.h>
#include <string.h>

#include "reader.h"
#include "util/text.h"

static bool name_matches(const char *pattern, const char *name)
{
	return text_equal(pattern, name) || !fnmatch(pattern, name, 0);
}

static int check_pattern(const struct suite *suite, const char *pattern, struct error *err)
{
	auto_strv names = { 0 };

	for (size_t i = 0; i < suite->nr_cases; i++) {
		if (name_matches(pattern, suite->cases[i].name))
			return 0;
		strv_add_once(&names, suite->cases[i].name);
	}
	unknown_name("case", pattern, &names, err);
	return error_prefix(err, "--only %s: ", pattern);
}

static void keep_cases(struct suite *suite, const struct strv *only)
{
	size_t nr_kept = 0;

	for (size_t i = 0; i < suite->nr_cases; i++) {
		bool keep = !only->count;

		for (size_t j = 0; j < only->count; j++)
			keep = keep || name_matches(only->items[j], suite->cases[i].name);
		if (keep)
			suite->cases[nr_kept++] = suite->cases[i];
		else
			case_free(&suite->cases[i]);
	}
	suite->nr_cases = nr_kept;
}

/* Takes the text up to the next comma. "\," is a comma in the value. */
static char *next_value(const char **list)
{
	struct buf value = { 0 };

	for (; **list && **list != ','; ++*list) {
		*list += text_after(*list, "\\,") != NULL;
		buf_putc(&value, **list);
	}
	return buf_steal(&value);
}

void suite_split_values(const char *list, struct strv *values)
{
	do {
		auto_free char *text = next_value(&list);

		strv_add(values, text_trim(text));
	} while (*list++);
}

/* Sets the name in {name: [value, ...]}. */
static int set_values(const struct workload_param *param, const char *name,
		      const struct strv *texts, json_t *params, struct error *err)
{
	json_auto_t *values = json_array();

	for (size_t i = 0; i < texts->count; i++) {
		json_auto_t *written = json_string(texts->items[i]);

		if (!json_string_length(written))
			return error_set(
				err, FAULT_INPUT,
				"a value is empty or not UTF-8; write PARAM=VALUE[,VALUE]...");
		if (json_array_append_new(values, param_value(param, written, err)))
			return -1;
	}
	return json_object_set(params, name, values);
}

/* Returns how many cases have the parameter, or -1. */
static int set_in_cases(struct suite *suite, const char *name, const struct strv *texts,
			struct error *err)
{
	int count = 0;

	for (size_t i = 0; i < suite->nr_cases; i++) {
		struct suite_case *entry = &suite->cases[i];
		const struct workload_param *param = param_find(entry->workload, name);

		if (!param && !json_object_get(entry->params, name))
			continue;
		if (set_values(param, name, texts, entry->params, err))
			return error_prefix(err, "in case '%s': ", entry->name);
		count++;
	}
	return count;
}

static int refuse_unknown(const struct suite *suite, const char *name, struct error *err)
{
	auto_strv all = { 0 }, known = { 0 };

	for (size_t i = 0; i < suite->nr_cases; i++) {
		param_list_names(suite->cases[i].workload, &all);
		json_keys_to_strv(suite->cases[i].params, &all);
	}
	modes_param_names(suite, &all);
	for (size_t i = 0; i < all.count; i++)
		strv_add_once(&known, all.items[i]);
	if (known.count)
		return unknown_name("parameter", name, &known, err);
	return error_set(err, FAULT_INPUT,
			 "no selected case has parameters, nor has a mode; leave it out");
}

static int apply_setting(struct suite *suite, const char *setting, struct strv *done,
			 struct error *err)
{
	const char *equals = strchr(setting, '=');
	auto_free char *name = xstrndup(setting, strcspn(setting, "="));
	json_auto_t *params = json_object();
	auto_strv of_modes = { 0 }, texts = { 0 };
	int nr_cases;

	if (!equals || !*name)
		return error_set(err, FAULT_INPUT, "write PARAM=VALUE, as in groups=4");
	if (strv_has(done, name))
		return error_set(err, FAULT_INPUT, "'%s' is set twice; to sweep it, write %s=A,B",
				 name, name);
	strv_add(done, name);
	suite_split_values(equals + 1, &texts);
	nr_cases = set_in_cases(suite, name, &texts, err);
	if (nr_cases < 0)
		return -1;
	modes_param_names(suite, &of_modes);
	if (!strv_has(&of_modes, name))
		return nr_cases ? 0 : refuse_unknown(suite, name, err);
	if (set_values(NULL, name, &texts, params, err))
		return -1;
	modes_set_param(suite, name, json_object_get(params, name));
	return 0;
}

int suite_select(struct suite *suite, const struct strv *only, const struct strv *set,
		 struct error *err)
{
	auto_strv done = { 0 };

	for (size_t i = 0; i < only->count; i++)
		if (check_pattern(suite, only->items[i], err))
			return -1;
	keep_cases(suite, only);
	for (size_t i = 0; i < set->count; i++)
		if (apply_setting(suite, set->items[i], &done, err))
			return error_prefix(err, "--set %.200s: ", set->items[i]);
	return sweeps_check(suite, err);
}

int suite_offer_values(struct suite *suite, const char *name, const char *list, struct error *err)
{
	auto_strv of_modes = { 0 }, texts = { 0 };
	int nr_cases;

	suite_split_values(list, &texts);
	nr_cases = set_in_cases(suite, name, &texts, err);
	if (nr_cases)
		return nr_cases < 0 ? -1 : sweeps_check(suite, err);
	modes_param_names(suite, &of_modes);
	if (!strv_has(&of_modes, name))
		return refuse_unknown(suite, name, err);
	return error_set(err, FAULT_INPUT,
			 "'%s' is a parameter of a mode; use `kgauge overhead --set %s=%s`", name,
			 name, list);
}

json_t *suite_case_narrow(const struct suite_case *entry, const struct strv *picks,
			  struct error *err)
{
	json_auto_t *params = json_copy(entry->params);

	for (size_t i = 0; i < picks->count; i++) {
		const char *pick = picks->items[i], *equals = strchrnul(pick, '=');
		auto_free char *name = xstrndup(pick, (size_t)(equals - pick));
		auto_strv value = { 0 };

		strv_add(&value, *equals ? equals + 1 : "");
		if (json_object_get(params, name) &&
		    set_values(param_find(entry->workload, name), name, &value, params, err))
			return NULL;
	}
	return json_incref(params);
}

void suite_keep_point(struct suite *suite, size_t index, json_t *params)
{
	const char *name;
	json_t *value;

	for (size_t i = 0; i < suite->nr_cases; i++)
		if (i != index)
			case_free(&suite->cases[i]);
	suite->cases[0] = suite->cases[index];
	suite->nr_cases = 1;
	json_object_foreach(params, name, value)
		json_object_set_new(suite->cases[0].params, name, json_pack("[O]", value));
}
