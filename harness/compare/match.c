#include "compare/match.h"

#include <stdlib.h>

#include "result/run_program.h"
#include "show/describe.h"

bool match_has(const struct match *match, size_t side)
{
	return match->sides[side].count || match->skipped[side];
}

bool list_declares(const struct series_list *list, const char *metric)
{
	for (size_t i = 0; i < list->count; i++) {
		if (headline_find(list->items[i].series, metric))
			return true;
	}
	return false;
}

struct series lineup_key(const struct lineup *lineup, const struct series *series)
{
	struct series key = *series;

	key.params = lineup->swept_param ? json_copy(key.params) : json_incref(key.params);
	if (lineup->swept_param)
		json_object_del(key.params, lineup->swept_param);
	return key;
}

static char *key_text(const struct lineup *lineup, const struct series *series, bool with_impl)
{
	struct series key = lineup_key(lineup, series);
	char *text = series_key(&key, with_impl);

	json_decref(key.params);
	return text;
}

static struct match *find_or_add(struct lineup *lineup, json_t *index, const struct series *series)
{
	auto_free char *key = key_text(lineup, series, true);
	size_t at = (size_t)json_get_int(index, key, (json_int_t)lineup->nr_matches);

	if (at == lineup->nr_matches) {
		json_set_int(index, key, (json_int_t)at);
		*array_push(lineup->matches, lineup->nr_matches) = (struct match){
			.sides = xcalloc(lineup->nr_sides, sizeof(struct series_list)),
			.skipped = xcalloc(lineup->nr_sides, sizeof(const char *)),
			.series = series,
		};
	}
	return &lineup->matches[at];
}

static void add_run(struct lineup *lineup, json_t *index, size_t side, const struct run *run)
{
	for (size_t i = 0; i < run->nr_series; i++) {
		const struct series *series = &run->series[i];
		const char *skipped = series_skip_reason(series);
		struct series_list *list;
		struct match *match;

		if (!case_is_chosen(lineup->only, series->case_name))
			continue;
		match = find_or_add(lineup, index, series);
		list = &match->sides[side];
		if (skipped)
			match->skipped[side] = skipped;
		else
			*array_push(list->items, list->count) = (struct series_ref){ run, series };
	}
}

/* Maps each of a side's keys, less "impl", to its match, or to -1 if several have that key. */
static json_t *index_without_impl(const struct lineup *lineup, size_t side)
{
	json_t *index = json_object();

	for (size_t i = 0; i < lineup->nr_matches; i++) {
		auto_free char *key = NULL;

		if (!match_has(&lineup->matches[i], side))
			continue;
		key = key_text(lineup, lineup->matches[i].series, false);
		json_set_int(index, key, json_object_get(index, key) ? -1 : (json_int_t)i);
	}
	return index;
}

static void match_across_impl(struct lineup *lineup, size_t side)
{
	json_auto_t *base_index = index_without_impl(lineup, 0);
	json_auto_t *side_index = index_without_impl(lineup, side);
	const char *key;
	json_t *value;

	json_object_foreach(side_index, key, value) {
		json_int_t from = json_integer_value(value), to = json_get_int(base_index, key, -1);

		if (from < 0 || to < 0 || from == to)
			continue;
		lineup->matches[to].sides[side] = lineup->matches[from].sides[side];
		lineup->matches[to].skipped[side] = lineup->matches[from].skipped[side];
		lineup->matches[from].sides[side] = (struct series_list){ 0 };
		lineup->matches[from].skipped[side] = NULL;
	}
}

int lineup_match(struct lineup *lineup, struct error *err)
{
	json_auto_t *index = json_object();

	for (size_t side = 0; side < lineup->nr_sides; side++) {
		for (size_t i = 0; i < lineup->runs[side].count; i++)
			add_run(lineup, index, side, lineup->runs[side].runs[i]);
		if (side)
			match_across_impl(lineup, side);
	}
	for (size_t i = 0; i < lineup->nr_matches; i++) {
		for (size_t side = 0; side < lineup->nr_sides; side++) {
			if (series_list_check_one_program(&lineup->matches[i].sides[side],
							  lineup->runs[side].name, err))
				return -1;
		}
	}
	return 0;
}

void lineup_free(struct lineup *lineup)
{
	for (size_t i = 0; i < lineup->nr_matches; i++) {
		for (size_t side = 0; side < lineup->nr_sides; side++)
			free(lineup->matches[i].sides[side].items);
		free(lineup->matches[i].sides);
		free(lineup->matches[i].skipped);
	}
	free(lineup->matches);
}
