/* The configs of a bisect: its two ends, the mixes between them, and what builds make of those. */
#include <string.h>

#include "bisect.h"
#include "parsers/kconfig.h"
#include "show/describe.h"
#include "store/bisects.h"
#include "util/file.h"
#include "util/text.h"

#define ID_DIGITS 40 /* as a commit has, whose place it takes */
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
#define NOT_SET " is not set"
#define ABSENT "absent"
#define MOST_NAMED 10

enum {
	GOOD,
	BAD,
	NR_ENDS
};

/* {option: its line}. Unlike kconfig_parse(), it keeps "is not set", which overrides a default. */
static json_t *read_lines(const struct buf *config)
{
	json_t *options = json_object();
	auto_strv lines = { 0 };

	strv_split(&lines, buf_str(config), "\n");
	for (size_t i = 0; i < lines.count; i++) {
		const char *line = text_trim(lines.items[i]), *comment = text_after(line, "# ");
		const char *start = comment ? comment : line;
		const char *end = start + strspn(start, NAME_CHARACTERS);
		auto_free char *name = xstrndup(start, (size_t)(end - start));

		if (text_after(name, "CONFIG_") && text_after(end, comment ? NOT_SET : "="))
			json_object_set_new(options, name, json_string_nocheck(line));
	}
	return options;
}

static const char *value_of(const json_t *lines, const char *name)
{
	const char *line = json_get_text(lines, name);

	return !line ? ABSENT : *line == '#' ? "n" : line + strlen(name) + 1;
}

struct pair {
	json_t *lines[NR_ENDS];
};

static void pair_free(struct pair *pair)
{
	json_decref(pair->lines[GOOD]);
	json_decref(pair->lines[BAD]);
}

#define auto_pair CLEANUP(pair_free) struct pair

/*
 * What a whole config lacks is off. Saying so keeps a menu that is switched on from bringing in its
 * defaults. What a defconfig lacks is at its default, and stays absent.
 */
static struct pair read_pair(const struct buf texts[NR_ENDS], bool completed)
{
	struct pair pair = { { read_lines(&texts[GOOD]), read_lines(&texts[BAD]) } };

	for (size_t end = 0; end < NR_ENDS; end++) {
		const char *name;
		json_t *line;

		if (!completed && !strstr(buf_str(&texts[end]), "Automatically generated"))
			continue;
		json_object_foreach(pair.lines[!end], name, line) {
			if (!json_object_get(pair.lines[end], name) &&
			    text_is_one_of(value_of(pair.lines[!end], name), "y m n"))
				json_object_set_new(pair.lines[end], name,
						    json_sprintf("# %s" NOT_SET, name));
		}
	}
	return pair;
}

static bool differs(const struct pair *pair, const char *name)
{
	return !text_equal(value_of(pair->lines[GOOD], name), value_of(pair->lines[BAD], name));
}

static bool is_set(const json_t *lines, const char *name)
{
	return !text_is_one_of(value_of(lines, name), "n " ABSENT);
}

/*
 * Kconfig writes a menu before its entries. Options go on in that order and off in the reverse, so
 * that each takes effect by itself. A choice's new member comes before its old one, and is blamed.
 */
static void list_differences(const struct pair *pair, struct strv *names)
{
	json_auto_t *both = json_copy(pair->lines[GOOD]);
	auto_strv of_bad = { 0 }, all = { 0 };

	json_object_update_missing(both, pair->lines[BAD]);
	json_keys_to_strv(both, &all);
	json_keys_to_strv(pair->lines[BAD], &of_bad);
	for (size_t i = 0; i < of_bad.count; i++) {
		if (differs(pair, of_bad.items[i]) && is_set(pair->lines[BAD], of_bad.items[i]))
			strv_add(names, of_bad.items[i]);
	}
	for (size_t i = all.count; i-- > 0;) {
		if (differs(pair, all.items[i]) && !is_set(pair->lines[BAD], all.items[i]))
			strv_add(names, all.items[i]);
	}
}

static void list_ignored(const struct pair *given, const struct pair *complete, struct strv *names)
{
	auto_strv all = { 0 };

	list_differences(given, &all);
	for (size_t i = 0; i < all.count; i++) {
		const char *name = all.items[i];

		if (json_object_get(given->lines[GOOD], name) &&
		    json_object_get(given->lines[BAD], name) && !differs(complete, name))
			strv_add(names, name);
	}
}

char *configs_join(const struct strv *names)
{
	return describe_some(names, MOST_NAMED);
}

static char *make_id(const char *first, const char *second, const char *third)
{
	auto_free char *text = xasprintf("%s %s %s", first, second, third);
	char hash[SHA256_HEX_SIZE];

	sha256_hex(text, strlen(text), hash);
	return xstrndup(hash, ID_DIGITS);
}

static char *describe_mix(const struct strv *options, const char *mask)
{
	size_t count = 0;

	for (const char *at = mask; *at; at++)
		count += *at == '1';
	if (count == 1)
		return xstrdup(options->items[strcspn(mask, "1")]);
	return xasprintf("%zu of %zu options", count, options->count);
}

const char *configs_name_mix(struct bisect *bisect, const char *mask)
{
	json_t *mixes = bisect->configs.mixes;
	auto_free char *id = NULL;

	if (!strchr(mask, '1') || !strchr(mask, '0'))
		return *mask == '1' ? bisect->bad : bisect->good;
	id = make_id(bisect->good, bisect->bad, mask);
	if (!json_object_get(mixes, id)) {
		auto_free char *subject = describe_mix(&bisect->configs.options, mask);

		json_set_text(mixes, id, mask);
		json_set_text(bisect->subjects, id, subject);
	}
	return json_object_iter_key(json_object_iter_at(mixes, id));
}

char *configs_path(const struct bisect *bisect, const char *id)
{
	return xasprintf("%s/%.*s.config", bisect->directory, SHORT_COMMIT, id);
}

static int save(const struct bisect *bisect, const char *id, const struct buf *text,
		struct error *err)
{
	auto_free char *path = configs_path(bisect, id);

	return store_write_bisect_file(bisect, path_basename(path), bisect->configs.private, text,
				       err);
}

static int load(const struct bisect *bisect, const char *id, struct buf *text, struct error *err)
{
	auto_free char *path = configs_path(bisect, id);
	int ret = store_read_bisect_file(bisect, path_basename(path), KCONFIG_MAX_BYTES, text);

	return ret ? error_set(err, FAULT_UNABLE, "cannot read %s: %s", path, file_strerror(-ret))
		   : 0;
}

struct texts {
	struct buf of[NR_ENDS];
};

static void texts_free(struct texts *texts)
{
	buf_free(&texts->of[GOOD]);
	buf_free(&texts->of[BAD]);
}

#define auto_texts CLEANUP(texts_free) struct texts

static int refuse_alike(const struct bisect_configs *configs, struct error *err)
{
	auto_free char *names = configs_join(&configs->ignored);

	error_format(err, FAULT_INPUT, "--good-config and --bad-config set the same options");
	if (!configs->ignored.count)
		return error_append(err, "; name one without the change and one with it");
	return error_append(err,
			    " after olddefconfig, which undoes %s. Those come from the toolchain, "
			    "lack a dependency, or are not in this --rev",
			    names);
}

int configs_begin(struct bisect *bisect, struct builds *builds, const char *const paths[2],
		  struct error *err)
{
	static const char *const options[] = { "--good-config", "--bad-config" };
	struct bisect_configs *configs = &bisect->configs;
	auto_texts given = { 0 }, complete = { 0 };
	const struct texts *ends = builds->recipe.is_linux ? &complete : &given;
	auto_pair before = { 0 }, after = { 0 };

	for (size_t end = 0; end < NR_ENDS; end++) {
		if (builds_read_config(options[end], paths[end], &given.of[end], err))
			return -1;
	}
	for (size_t end = 0; builds->recipe.is_linux && end < NR_ENDS; end++) {
		if (builds_complete_config(builds, configs->commit, &given.of[end],
					   &complete.of[end], err))
			return -1;
	}
	before = read_pair(given.of, false);
	after = read_pair(ends->of, builds->recipe.is_linux);
	list_differences(&after, &configs->options);
	list_ignored(&before, &after, &configs->ignored);
	if (!configs->options.count)
		return refuse_alike(configs, err);
	bisect->good = make_id(configs->commit, "", buf_str(&ends->of[GOOD]));
	bisect->bad = make_id(configs->commit, "", buf_str(&ends->of[BAD]));
	json_set_text(bisect->subjects, bisect->good, "the good config");
	json_set_text(bisect->subjects, bisect->bad, "the bad config");
	if (save(bisect, bisect->good, &ends->of[GOOD], err))
		return -1;
	return save(bisect, bisect->bad, &ends->of[BAD], err);
}

/* The bad config's lines come last, since of a choice's members the last one that is set wins. */
int configs_mix(const struct bisect *bisect, const char *mask, struct buf *mix, struct error *err)
{
	const struct strv *options = &bisect->configs.options;
	auto_texts texts = { 0 };
	auto_pair ends = { 0 };
	auto_buf taken = { 0 };
	const char *name;
	json_t *line;

	if (load(bisect, bisect->good, &texts.of[GOOD], err) ||
	    load(bisect, bisect->bad, &texts.of[BAD], err))
		return -1;
	ends = read_pair(texts.of,
			 recipe_from_json(json_object_get(bisect->request, "build")).is_linux);
	for (size_t i = 0; i < options->count; i++) {
		line = json_object_get(ends.lines[BAD], options->items[i]);
		if (mask[i] != '1')
			continue;
		json_object_del(ends.lines[GOOD], options->items[i]);
		if (line)
			buf_printf(&taken, "%s\n", json_string_value(line));
	}
	buf_puts(mix, "# Mixed by kgauge bisect\n");
	json_object_foreach(ends.lines[GOOD], name, line)
		buf_printf(mix, "%s\n", json_string_value(line));
	buf_puts(mix, buf_str(&taken));
	return 0;
}

static int make_mix(const struct bisect *bisect, struct builds *builds, const char *id,
		    const char *mask, struct error *err)
{
	auto_buf mix = { 0 }, complete = { 0 };

	if (configs_mix(bisect, mask, &mix, err))
		return -1;
	/* If olddefconfig refuses it, so will the build, and that skips it with a log. */
	if (builds->recipe.is_linux &&
	    builds_complete_config(builds, bisect->configs.commit, &mix, &complete, err) &&
	    err->fault == FAULT_INTERRUPTED)
		return -1;
	return save(bisect, id, complete.len ? &complete : &mix, err);
}

int configs_select(const struct bisect *bisect, struct builds *builds, const char *id,
		   struct error *err)
{
	const char *mask = json_get_text(bisect->configs.mixes, id);
	auto_free char *path = configs_path(bisect, id);
	auto_buf text = { 0 };

	if ((mask && !file_exists(path) && make_mix(bisect, builds, id, mask, err)) ||
	    load(bisect, id, &text, err))
		return -1;
	if (!text_equal(buf_str(&text), buf_str(&builds->config)))
		builds_set_config(builds, &text);
	return 0;
}

void configs_read_built(const struct builds *builds, const struct build *build, struct buf *text)
{
	auto_free char *path = build->kernel ? xasprintf("%s.config", build->kernel)
					     : path_under(builds->checkout, ".config");

	if (file_read(path, KCONFIG_MAX_BYTES, text)) {
		buf_set_len(text, 0);
		buf_puts(text, buf_str(&builds->config));
	}
}

const char *configs_find_twin(struct bisect *bisect, const char *id, const struct build *build,
			      const struct buf *built)
{
	auto_free char *hash = make_id("", "", buf_str(built));
	const char *keys[] = { hash, build->fingerprint ? build->fingerprint : hash };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const char *first = json_get_text(bisect->configs.builds, keys[i]);

		if (first && !text_equal(first, id))
			return first;
	}
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		json_set_text(bisect->configs.builds, keys[i], id);
	return NULL;
}

void configs_note_changes(struct bisect *bisect, const char *id, const struct buf built[2])
{
	auto_pair pair = read_pair(built, true);
	json_t *changes = json_object();
	auto_strv names = { 0 };

	list_differences(&pair, &names);
	for (size_t i = 0; i < names.count; i++) {
		const char *name = names.items[i];

		json_object_set_new(changes, name,
				    json_pack("{s:o, s:o}", "good",
					      json_text(value_of(pair.lines[GOOD], name)), "bad",
					      json_text(value_of(pair.lines[BAD], name))));
	}
	json_object_set_new(bisect->configs.changes, id, changes);
}
