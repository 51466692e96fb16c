/* Top-down from a saved `perf stat -x` file. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/encoding.h"
#include "base/input.h"
#include "base/json.h"
#include "base/text.h"
#include "parsers/perf_stat.h"
#include "topdown_private.h"

/* A count of an event that some formula uses. */
struct entry {
	const struct topdown_event *event;
	size_t type;	 /* in the CPU's types */
	size_t interval; /* in the table's seconds */
	size_t place;	 /* in the table's places */
	size_t line;
	size_t column; /* the same for an event's Nth count in each interval and place */
	double value;
	double running_ns;
	bool multiplexed;
};

struct table {
	const struct topdown_cpu *cpu;
	struct entry *entries;
	size_t nr_entries;
	double *seconds;
	size_t nr_intervals;
	struct strv places;
	json_t *place_numbers;
	char *first_spelling;
	unsigned int modes;
};

enum mode {
	MODE_USER = 1,
	MODE_KERNEL = 2
};

/* One event's counts, summed. */
struct column {
	const struct topdown_event *event;
	double value;
	double running_ns;
	bool multiplexed;
	bool counted;
};

static unsigned int modes_of(const char *modifiers)
{
	if (!strpbrk(modifiers, "ukh"))
		return MODE_USER | MODE_KERNEL;
	return (strchr(modifiers, 'u') ? MODE_USER : 0U) |
	       (strchr(modifiers, 'k') ? MODE_KERNEL : 0U);
}

/* Sets the entry's type and event. The event stays NULL if no formula uses it. */
static int identify(const struct topdown_cpu *cpu, const struct perf_stat_count *count,
		    struct entry *entry, struct error *err)
{
	bool hybrid = !strncasecmp(count->pmu, "cpu_", 4);
	const struct topdown_core *first = cpu->types[0].core;

	if (!hybrid && *count->pmu && strcasecmp(count->pmu, "cpu") &&
	    strncasecmp(count->pmu, "armv", 4))
		return 0;
	while (hybrid && entry->type < cpu->nr_types &&
	       strcasecmp(cpu->types[entry->type].type, count->pmu))
		entry->type++;
	if (entry->type == cpu->nr_types) {
		if (first->method != &topdown_intel_atom || strcasecmp(count->pmu, "cpu_atom"))
			return error_set(err, FAULT_INPUT,
					 "'%s' is from a kind of core that %s (%s) lacks; give the "
					 "--cpuid of the machine that counted",
					 count->spelling, cpu->id, first->name);
		entry->type = 0;
	}
	entry->event = topdown_event_spelled(cpu->types[entry->type].core, count->event);
	/* Without a PMU, a name is the P-cores' unless only the E-cores have it. */
	if (!*count->pmu && cpu->nr_types > 1 &&
	    (!strncasecmp(count->event, "TOPDOWN_", 8) ||
	     strcasestr(count->event, "UNHALTED.CORE"))) {
		entry->type = 1;
		entry->event = topdown_event_named(cpu->types[1].core, count->event);
	}
	return 0;
}

static size_t place_number(struct table *table, const char *place)
{
	auto_free char *key = text_valid_utf8(place, strlen(place));
	json_int_t number =
		json_get_int(table->place_numbers, key, (json_int_t)table->places.count);

	if ((size_t)number == table->places.count) {
		json_set_int(table->place_numbers, key, number);
		strv_add(&table->places, key);
	}
	return (size_t)number;
}

static int add_count(const struct perf_stat_count *count, void *context, struct error *err)
{
	struct table *table = context;
	struct entry entry = { .line = count->line,
			       .value = count->value,
			       .running_ns = count->running_ns,
			       .multiplexed = count->multiplexed };

	if (identify(table->cpu, count, &entry, err))
		return -1;
	if (!entry.event)
		return 0;
	if (!table->first_spelling) {
		table->first_spelling = xstrdup(count->spelling);
		table->modes = modes_of(count->modifiers);
	}
	if (modes_of(count->modifiers) != table->modes)
		return error_set(err, FAULT_INPUT,
				 "'%s' and '%s' count in different modes, so their ratio means "
				 "nothing; give all events the same :u or :k",
				 count->spelling, table->first_spelling);
	if (!table->nr_intervals ||
	    (!isnan(count->seconds) && count->seconds != table->seconds[table->nr_intervals - 1]))
		*array_push(table->seconds, table->nr_intervals) = count->seconds;
	entry.interval = table->nr_intervals - 1;
	entry.place = place_number(table, count->place);
	*array_push(table->entries, table->nr_entries) = entry;
	return 0;
}

static int compare_sizes(size_t a, size_t b)
{
	return (a > b) - (a < b);
}

/* Within a type, the counts of one interval and place end up together, in the file's order. */
static int compare_entries(const void *left, const void *right, void *by_place)
{
	const struct entry *a = left, *b = right;
	int interval = compare_sizes(a->interval, b->interval);
	int place = compare_sizes(a->place, b->place);

	if (a->type != b->type)
		return compare_sizes(a->type, b->type);
	if (place && (*(bool *)by_place || !interval))
		return place;
	return interval ? interval : compare_sizes(a->line, b->line);
}

enum extent {
	SAME_TYPE = 0,
	SAME_INTERVAL = 1,
	SAME_PLACE = 2
};

static struct entry *end_of(struct entry *first, struct entry *end, unsigned int extent)
{
	struct entry *entry = first;

	while (entry < end && entry->type == first->type &&
	       (!(extent & SAME_INTERVAL) || entry->interval == first->interval) &&
	       (!(extent & SAME_PLACE) || entry->place == first->place))
		entry++;
	return entry;
}

/* Returns how many columns there are, or 0 if they are too many. */
static size_t assign_columns(struct entry *first, struct entry *end, struct column *columns)
{
	size_t nr_columns = 0;

	while (first < end) {
		struct entry *cell_end = end_of(first, end, SAME_INTERVAL | SAME_PLACE);
		bool taken[SHEET_MAX_COUNTS] = { false };

		for (; first < cell_end; first++) {
			size_t i = 0;

			while (i < nr_columns && (taken[i] || columns[i].event != first->event))
				i++;
			if (i == SHEET_MAX_COUNTS)
				return 0;
			if (i == nr_columns)
				columns[nr_columns++] = (struct column){ .event = first->event };
			columns[i].counted |= !isnan(first->value);
			taken[i] = true;
			first->column = i;
		}
	}
	return nr_columns;
}

/*
 * Sums only intervals and places that have every count, so that all sums cover the same time.
 * Returns whether any counts were left out for that.
 */
static bool sum_columns(struct entry *first, struct entry *end, struct column *columns,
			size_t nr_columns)
{
	size_t wanted = 0;
	bool left_out = false, summed = false;

	for (size_t i = 0; i < nr_columns; i++)
		wanted += columns[i].counted;
	for (struct entry *cell_end; first < end; first = cell_end) {
		size_t counted = 0;

		cell_end = end_of(first, end, SAME_INTERVAL | SAME_PLACE);
		for (const struct entry *entry = first; entry < cell_end; entry++)
			counted += isnan(entry->value) ? 0 : 1;
		left_out |= counted && counted < wanted;
		summed |= counted == wanted;
		for (const struct entry *entry = first; entry < cell_end && counted == wanted;
		     entry++) {
			columns[entry->column].value += entry->value;
			columns[entry->column].running_ns += entry->running_ns;
			columns[entry->column].multiplexed |= entry->multiplexed;
		}
	}
	for (size_t i = 0; i < nr_columns; i++)
		columns[i].counted &= summed;
	return left_out;
}

/* perf prints no groups, but their members ran for exactly the same time. */
static unsigned int group_of(const struct column *columns, size_t column)
{
	unsigned int first = 0;

	while (columns[first].running_ns != columns[column].running_ns)
		first++;
	return first;
}

static enum topdown_scope scope_of(const char *place)
{
	bool sums_cores = (*place == 'S' || *place == 'N') && place[1] >= '0' && place[1] <= '9';

	return sums_cores ? TOPDOWN_SCOPE_CORE : TOPDOWN_SCOPE_UNKNOWN;
}

static void compute_row(const struct table *table, struct entry *first, struct entry *end,
			struct topdown_saved_row *row)
{
	struct topdown_setting setting = { .scope = scope_of(table->places.items[first->place]) };
	struct column columns[SHEET_MAX_COUNTS];
	struct topdown_count counts[SHEET_MAX_COUNTS] = { 0 };
	size_t nr_columns = assign_columns(first, end, columns);
	bool left_out = nr_columns && sum_columns(first, end, columns, nr_columns);

	for (size_t i = 0; i < nr_columns; i++)
		counts[i] = (struct topdown_count){ columns[i].event->name,
						    columns[i].counted ? columns[i].value : NAN,
						    group_of(columns, i), columns[i].multiplexed };
	row->type = table->cpu->types[first->type];
	row->seconds = NAN;
	topdown_compute(row->type.core, &setting, counts, nr_columns, &row->result);
	if (left_out && row->result.status == TOPDOWN_OK)
		row->result.estimate =
			"intervals or places that lack some of the counts are left out";
	if (!nr_columns)
		snprintf(row->result.reason, sizeof(row->result.reason),
			 "the file repeats its events in more than %d counts", SHEET_MAX_COUNTS);
}

static void add_rows(struct table *table, enum extent extent, struct topdown_saved_row **rows,
		     size_t *nr_rows)
{
	struct entry *end = table->entries + table->nr_entries;
	bool by_place = extent == SAME_PLACE;

	qsort_r(table->entries, table->nr_entries, sizeof(*end), compare_entries, &by_place);
	for (struct entry *first = table->entries, *next; first < end; first = next) {
		struct topdown_saved_row *row = array_push(*rows, *nr_rows);

		next = end_of(first, end, extent);
		compute_row(table, first, next, row);
		if (extent == SAME_INTERVAL)
			row->seconds = table->seconds[first->interval];
		if (by_place)
			row->place = xstrdup(table->places.items[first->place]);
	}
}

static void compute_rows(struct table *table, struct topdown_saved *saved)
{
	if (!table->nr_entries) {
		struct topdown_saved_row *row = array_push(saved->totals, saved->nr_totals);

		row->type = saved->cpu.types[0];
		row->seconds = NAN;
		topdown_compute(row->type.core, &(struct topdown_setting){ 0 }, NULL, 0,
				&row->result);
		return;
	}
	saved->user_only = table->modes == MODE_USER;
	add_rows(table, SAME_TYPE, &saved->totals, &saved->nr_totals);
	if (!isnan(table->seconds[0]))
		add_rows(table, SAME_INTERVAL, &saved->intervals, &saved->nr_intervals);
	if (*table->places.items[0])
		add_rows(table, SAME_PLACE, &saved->places, &saved->nr_places);
}

static void table_free(struct table *table)
{
	free(table->entries);
	free(table->seconds);
	free(table->first_spelling);
	strv_free(&table->places);
	json_decref(table->place_numbers);
}

int topdown_saved_read(const char *path, const char *id, struct topdown_saved *saved,
		       struct error *err)
{
	CLEANUP(table_free)
	struct table table = { .cpu = &saved->cpu, .place_numbers = json_object() };
	auto_buf file = { 0 };
	int status;

	*saved = (struct topdown_saved){ 0 };
	if (!id)
		topdown_cpu_detect(&saved->cpu);
	else if (topdown_cpu_parse(id, &saved->cpu, err))
		return -1;
	status = input_read(path, TOPDOWN_SAVED_MAX_BYTES, &file);
	if (status == -EFBIG)
		return error_set(err, FAULT_INPUT,
				 "'%s' is larger than the limit of %zu MiB; count with a longer -I",
				 path, TOPDOWN_SAVED_MAX_BYTES >> 20);
	if (status)
		return error_set(err, FAULT_INPUT, "cannot read '%s': %s", path,
				 input_strerror(-status));
	encoding_normalise(&file);
	if (strcasestr(buf_str(&file), "cpu_core") || strcasestr(buf_str(&file), "cpu_atom"))
		topdown_cpu_make_hybrid(&saved->cpu);
	if (perf_stat_parse(path, buf_str(&file), file.len, add_count, &table, err))
		return -1;
	compute_rows(&table, saved);
	return 0;
}

void topdown_saved_free(struct topdown_saved *saved)
{
	for (size_t i = 0; i < saved->nr_places; i++)
		free(saved->places[i].place);
	free(saved->totals);
	free(saved->places);
	free(saved->intervals);
	*saved = (struct topdown_saved){ 0 };
}
