/* The metrics that are not headline, as a family of their own. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "describe.h"
#include "match.h"

static const struct {
	const char *name, *unit;
} harness_units[] = {
	{ METRIC_WALL_TIME, "s" },
	{ "user_time", "s" },
	{ "system_time", "s" },
	{ "max_rss", "bytes" },
};

static const char *unit_of_metric(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(harness_units); i++) {
		if (text_equal(harness_units[i].name, name))
			return harness_units[i].unit;
	}
	return "";
}

static void add_metric(struct comparison *comparison, const struct match *match, size_t headline,
		       const char *name)
{
	const struct compare_options options = { .verdicts_only = true };
	const struct row *parent = &comparison->rows[headline];
	/* row_measure() only reads these strings. */
	struct metric metric = { (char *)name, (char *)unit_of_metric(name), BETTER_UNKNOWN };
	struct row row;

	row_measure(&row, &match->sides[0], &match->sides[parent->side], &metric, &options);
	/* Counters that never stir would only widen the other rows' intervals. */
	if (!isfinite(row.estimate.error) || (row.estimate.error == 0 && row.delta == 0)) {
		row_free(&row);
		return;
	}
	row.side = parent->side;
	row.host = parent->host;
	row.headline = headline;
	*array_push(comparison->explain, comparison->nr_explain) = row;
}

void explain_add(struct comparison *comparison, const struct match *match, size_t headline)
{
	const struct series_list *base = &match->sides[0];
	const struct series *side = comparison->rows[headline].series;
	json_t *seen = json_object(), *value;
	const char *name;

	for (size_t i = 0; i < base->count; i++) {
		const struct series *series = base->items[i].series;

		for (size_t s = 0; s < series->nr_samples; s++) {
			json_object_foreach(series->samples[s].metrics, name, value) {
				if (json_object_get(seen, name))
					continue;
				json_object_set_new(seen, name, json_true());
				if (!headline_find(series, name) && !headline_find(side, name))
					add_metric(comparison, match, headline, name);
			}
		}
	}
	json_decref(seen);
}

/* The least move that the interval allows, as a fraction of the larger value. */
static double sure_move(const struct row *row)
{
	double edge = row->low > 0 ? row->low : row->high;

	if (row->relative)
		return fabs(edge) / fmax(1, 1 + edge);
	return fabs(edge) / fmax(fabs(row->baseline), fabs(row->value));
}

static bool moved(const struct row *row, double margin)
{
	return (row->low > 0 || row->high < 0) && fabs(row->delta) > margin * fabs(row->baseline);
}

static int by_headline_then_move(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (a->headline != b->headline)
		return a->headline < b->headline ? -1 : 1;
	if (sure_move(a) != sure_move(b))
		return sure_move(a) > sure_move(b) ? -1 : 1;
	return strcmp(a->metric, b->metric);
}

void explain_finish(struct comparison *comparison)
{
	const struct compare_options options = { comparison->margin, true };
	size_t kept = 0;

	if (!comparison->nr_explain)
		return;
	rows_judge(comparison->explain, comparison->nr_explain, &options);
	for (size_t i = 0; i < comparison->nr_explain; i++) {
		if (moved(&comparison->explain[i], comparison->margin))
			comparison->explain[kept++] = comparison->explain[i];
		else
			row_free(&comparison->explain[i]);
	}
	comparison->nr_explain = kept;
	qsort(comparison->explain, kept, sizeof(struct row), by_headline_then_move);
}
