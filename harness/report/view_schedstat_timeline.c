/* The intervals of a recording, as rates, merged until they fit a screen. */
#include <math.h>

#include "report/number.h"
#include "schedstat_view.h"

#define MOST_ROWS 12

/* Sums over neighbouring intervals. One absent value makes its sum NaN. */
struct stretch {
	double seconds, run_ns, wait_ns, timeslices, wakeups, migrations;
	bool topology_changed, undercounted;
};

double schedstat_migrations(const struct schedstat_delta *delta)
{
	double sum = delta->nr_levels ? 0 : NAN;

	for (size_t i = 0; i < delta->nr_levels; i++) {
		struct schedstat_scope scope = schedstat_scope_level(delta, &delta->levels[i]);

		if (delta->levels[i].nr_reset)
			return NAN;
		sum += schedstat_derive(&schedstat_domain_derived[SS_BALANCE_MIGRATIONS], &scope);
	}
	return sum;
}

static void extend(struct stretch *stretch, const struct schedstat_interval *interval)
{
	struct schedstat_scope total = schedstat_scope_total(&interval->delta);

	stretch->seconds += interval->seconds;
	stretch->run_ns += schedstat_value(&total, SS_RQ_CPU_TIME);
	stretch->wait_ns += schedstat_value(&total, SS_RUN_DELAY);
	stretch->timeslices += schedstat_value(&total, SS_PCOUNT);
	stretch->wakeups += schedstat_value(&total, SS_TTWU_COUNT);
	stretch->migrations += schedstat_migrations(&interval->delta);
	stretch->topology_changed |= interval->delta.topology_changed;
	stretch->undercounted |= interval->delta.gate == SS_GATE_PARTLY;
}

static void add_stretch(struct table *table, const struct schedstat_activity *activity,
			double start_seconds, const struct stretch *stretch)
{
	double length_ns = activity->times_in_jiffies ? NAN : stretch->seconds * 1e9;

	table_row(table, "%.2f-%.2f", start_seconds, start_seconds + stretch->seconds);
	table_take_cell(table, number_plain(stretch->run_ns / length_ns));
	table_take_cell(table, number_plain(stretch->wait_ns / length_ns));
	table_take_cell(table, schedstat_show(activity, SS_DERIVED_NS,
					      stretch->wait_ns / stretch->timeslices));
	table_take_cell(table, number_plain(stretch->wakeups / stretch->seconds));
	table_take_cell(table, number_plain(stretch->migrations / stretch->seconds));
	if (stretch->topology_changed)
		table_note(table, "the CPUs or their domains changed");
	if (stretch->undercounted)
		table_note(table, "kernel.sched_schedstats was off for part of this time");
}

void schedstat_add_timeline(struct document *doc, const struct schedstat_view *view)
{
	static const char *const titles[] = { "Seconds",    "Running",	  "Waiting",
					      "Wait/slice", "Wake-ups/s", "Migrations/s" };
	const struct schedstat_activity *activity = view->activities;
	size_t count = activity->nr_intervals;
	size_t per_row = view->options.all ? 1 : (count + MOST_ROWS - 1) / MOST_ROWS;
	struct table *table;

	if (!count)
		return;
	if (per_row > 1)
		document_heading(doc, "Timeline (%zu intervals to a row; --all shows each)",
				 per_row);
	else
		document_heading(doc, "Timeline");
	table = document_table(doc);
	for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
		table_column(table, titles[i], ALIGN_RIGHT);
	for (size_t first = 0; first < count; first += per_row) {
		struct stretch stretch = { 0 };

		for (size_t i = first; i < first + per_row && i < count; i++)
			extend(&stretch, &activity->intervals[i]);
		add_stretch(table, activity, activity->intervals[first].start_seconds, &stretch);
	}
}
