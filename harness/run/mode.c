#include "run/mode.h"

#include <stdlib.h>

#include "base/text.h"

static int unknown_mode(const char *name, struct error *err)
{
	auto_strv known = { 0 };
	auto_free char *advice = NULL;

	for (size_t i = 0; collectors[i]; i++)
		strv_add(&known, collectors[i]->name);
	advice = text_suggest(name, (const char *const *)known.items, known.count);
	return error_set(err, FAULT_INPUT, "there is no mode '%s'%s", name, advice);
}

static int add_mode(struct modes *modes, const char *name, bool required, struct error *err)
{
	auto_strv parts = { 0 };
	struct mode *mode;

	for (size_t i = 0; i < modes->count; i++) {
		if (text_equal(modes->items[i].name, name))
			return error_set(err, FAULT_INPUT, "the mode '%s' is given twice", name);
	}
	mode = array_push(modes->items, modes->count);
	*mode = (struct mode){ .name = xstrdup(name),
			       .params = json_object(),
			       .required = required };
	strv_split(&parts, name, "+");
	if (!parts.count || parts.count > MODE_MAX_COLLECTORS)
		return unknown_mode(name, err);
	for (size_t i = 0; i < parts.count; i++) {
		const struct collector *collector = collector_find(parts.items[i]);

		if (!collector)
			return unknown_mode(parts.items[i], err);
		for (size_t j = 0; j < i; j++) {
			if (mode->collectors[j] == collector)
				return error_set(err, FAULT_INPUT, "'%s' has %s twice", name,
						 collector->name);
		}
		mode->collectors[mode->nr_collectors++] = collector;
	}
	return 0;
}

int modes_resolve(const struct request *request, struct modes *modes, struct error *err)
{
	const struct suite *suite = request->suite;

	for (size_t i = 0; i < request->modes.count; i++) {
		if (add_mode(modes, request->modes.items[i], true, err))
			return error_prefix(err, "-m: ");
	}
	for (size_t i = 0; i < suite->nr_modes && !request->modes.count; i++) {
		if (add_mode(modes, suite->modes[i].name, false, err))
			return error_prefix(err, "%s: ", suite->modes[i].place);
	}
	return 0;
}

void modes_free(struct modes *modes)
{
	for (size_t i = 0; i < modes->count; i++) {
		free(modes->items[i].name);
		json_decref(modes->items[i].params);
	}
	free(modes->items);
	*modes = (struct modes){ 0 };
}

int mode_probe(const struct mode *mode, struct buf *limits, struct error *err)
{
	for (size_t i = 0; i < mode->nr_collectors; i++) {
		if (mode->collectors[i]->probe && mode->collectors[i]->probe(limits, err))
			return -1;
	}
	return 0;
}
