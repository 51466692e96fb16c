#include "view.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "output/line.h"
#include "output/number.h"
#include "show/describe.h"
#include "stats/shares.h"
#include "util/text.h"

#define PAGE_WIDTH 80
#define GAP 2
#define FIGURE_WIDTH 8
#define MAX_FIGURES 4
#define MAX_COLUMNS (MAX_FIGURES + PROFILE_NR_KEYS)
#define WIDEST_COLUMN 18 /* a longer name pushes the rest of its own row along */
#define WIDEST_SYMBOL 32
#define ROWS_IN_PIECE 1000 /* Markdown and HTML hold no more at a time */
#define FEW_SAMPLES 100	   /* a share of 50% then has a standard error of 5 points */

static const char *const key_titles[PROFILE_NR_KEYS] = { "Command", "Command", "PID",
							 "CPU",	    "Object",  "Symbol" };

/* The table for people. It can have millions of rows, so plain text is laid out here. */
struct layout {
	const struct profile_rows *rows;
	struct row cells;	    /* of the latest row: its keys, then its figures */
	size_t places[MAX_COLUMNS]; /* of each column among the cells: the figures, then the keys */
	size_t starts[PROFILE_NR_KEYS]; /* where each key stands in a line */
	size_t nr_figures, nr_columns;
	struct buf scratch, line;
};

static const char *event_name(const struct profile_report *report)
{
	const struct profile *profile = &report->source->profile;
	uint16_t event = report->rows->selection.query->event;

	return event < profile->nr_events ? profile->events[event].name : NULL;
}

void profile_caveats(const struct profile *profile, struct strv *caveats)
{
	uint64_t kept = 0;

	for (size_t i = 0; i < profile->nr_events; i++)
		kept += profile->events[i].samples;
	if (profile->emulation)
		strv_add(caveats, EMULATION_CAVEAT);
	if (profile->lost) {
		auto_free char *share =
			number_percent(share_of(profile->lost, profile->lost + kept));

		strv_take(
			caveats,
			xasprintf(
				"%" PRIu64
				" samples (%s) were lost, so busy periods are undercounted. Record at a lower frequency.",
				profile->lost, share));
	}
	if (profile->throttled)
		strv_take(caveats, xasprintf("The kernel throttled sampling %" PRIu64
					     " time%s, and what ran "
					     "meanwhile is missing. Record at a lower frequency.",
					     profile->throttled, plural(profile->throttled)));
	strv_extend(caveats, &profile->warnings);
}

struct cell profile_key_cell(enum profile_key key, struct profile_label label)
{
	double number = label.number == PROFILE_ABSENT ? NAN : (double)label.number;

	if (label.name)
		return (struct cell){ profile_key_name(key), CELL_TEXT(label.name),
				      .title = key_titles[key] };
	return (struct cell){ profile_key_name(key), CELL_NUMBER(number),
			      .title = key_titles[key] };
}

static void add_figures(struct row *cells, const struct profile_row *row, uint64_t period,
			bool self_only)
{
	const struct cell figures[MAX_FIGURES] = {
		{ "self", CELL_COUNT(row->self.samples), .title = "Samples" },
		{ "self_share", CELL_QUANTITY(share_of(row->self.period, period), METRIC_FRACTION),
		  .title = "Self" },
		{ "children", CELL_COUNT(row->children.samples), .title = "In stack" },
		{ "children_share",
		  CELL_QUANTITY(share_of(row->children.period, period), METRIC_FRACTION),
		  .title = "Children" },
	};

	row_add(cells, figures, self_only ? 2 : MAX_FIGURES);
}

void profile_example_columns(struct row *example)
{
	add_figures(example, &(struct profile_row){ 0 }, 0, false);
}

/* Makes the cells those of one row. */
static const struct row *fill_cells(struct row *cells, const struct profile_rows *rows,
				    const struct profile_row *row)
{
	const struct profile_query *query = rows->selection.query;

	cells->count = 0; /* they own nothing, and row_clear() would show in a million rows */
	for (size_t k = 0; k < query->nr_keys; k++) {
		enum profile_key key = query->keys[k];
		struct cell cell = profile_key_cell(key, profile_row_label(rows, row, key));

		row_add(cells, &cell, 1);
	}
	add_figures(cells, row, rows->period, query->self_only);
	return cells;
}

static void layout_free(struct layout *layout)
{
	row_free(&layout->cells);
	buf_free(&layout->scratch);
	buf_free(&layout->line);
}

/* A table of one row tells which figures --columns asks for. */
static void layout_init(struct layout *layout, const struct profile_rows *rows)
{
	struct document *doc = document_new("");
	struct table *table = document_table(doc);
	size_t nr_keys = rows->selection.query->nr_keys;
	struct row figures;

	*layout = (struct layout){ .rows = rows };
	buf_reserve(&layout->scratch, 1);
	buf_reserve(&layout->line, 1);
	fill_cells(&layout->cells, rows, rows->rows);
	figures = (struct row){ layout->cells.cells + nr_keys, layout->cells.count - nr_keys, 0 };
	table_start_row(table);
	row_to_main_table(table, &figures,
			  rows->selection.query->self_only ? "self_share,self"
							   : "children_share,self_share");
	for (size_t i = 0; i < table->nr_columns; i++) {
		size_t place = nr_keys;

		while (!text_equal(layout->cells.cells[place].title, table->columns[i].title))
			place++;
		layout->places[layout->nr_columns++] = place;
	}
	layout->nr_figures = layout->nr_columns;
	for (size_t k = 0; k < nr_keys; k++)
		layout->places[layout->nr_columns++] = k;
	document_free(doc);
}

/* As number_fixed() with two decimals, but without printf(), which is slow. */
static void add_share(struct buf *out, double share)
{
	uint64_t hundredths = (uint64_t)llrint(share * 10000);

	if (!hundredths && share > 0) {
		buf_puts(out, "<0.01%");
		return;
	}
	number_add_count(out, hundredths / 100);
	buf_puts(out, hundredths % 100 < 10 ? ".0" : ".");
	number_add_count(out, hundredths % 100);
	buf_putc(out, '%');
}

/* The text lasts until the scratch buffer's next use. */
static const char *cell_text(const struct cell *cell, struct buf *scratch)
{
	buf_set_len(scratch, 0);
	if (cell->type == CELL_IS_TEXT)
		return *cell->text ? cell->text : "-";
	if (cell->type == CELL_IS_COUNT)
		number_add_count(scratch, cell->count);
	else if (!(cell->number[0] >= 0))
		return "-";
	else if (*cell->unit)
		add_share(scratch, cell->number[0]);
	else
		number_add_count(scratch, (uint64_t)cell->number[0]);
	return scratch->data;
}

static const char *column_text(struct layout *layout, size_t column, bool title)
{
	const struct cell *cell = &layout->cells.cells[layout->places[column]];

	return title ? cell->title : cell_text(cell, &layout->scratch);
}

/* Makes the text safe, in *clean if it was not, and returns its width. */
static size_t clean_cell(const char **text, char **clean)
{
	size_t len = 0;

	while ((*text)[len] >= ' ' && (*text)[len] <= '~')
		len++;
	if (!(*text)[len])
		return len;
	*text = *clean = line_clean(*text);
	return line_width(*text);
}

static size_t cell_width(struct cell cell, struct buf *scratch)
{
	const char *text = cell_text(&cell, scratch);
	auto_free char *clean = NULL;

	return clean_cell(&text, &clean);
}

static void place_columns(struct layout *layout)
{
	const struct profile_rows *rows = layout->rows;
	const struct profile_query *query = rows->selection.query;

	layout->starts[0] = layout->nr_figures * (FIGURE_WIDTH + GAP);
	for (size_t k = 0; k + 1 < query->nr_keys; k++) {
		enum profile_key key = query->keys[k];
		size_t most = key == PROFILE_KEY_SYMBOL ? WIDEST_SYMBOL : WIDEST_COLUMN;
		size_t widest = strlen(key_titles[key]);
		const char *measured = NULL;

		for (size_t i = 0; i < rows->count && widest < most; i++) {
			struct profile_label label = profile_row_label(rows, &rows->rows[i], key);
			size_t width;

			if (label.name && label.name == measured)
				continue;
			width = cell_width(profile_key_cell(key, label), &layout->scratch);
			widest = width > widest ? width : widest;
			measured = label.name;
		}
		layout->starts[k + 1] = layout->starts[k] + (widest < most ? widest : most) + GAP;
	}
}

static void put_wrapped(struct buf *line, const char *text)
{
	auto_strv parts = { 0 };

	line_wrap(text, PAGE_WIDTH - GAP, &parts);
	for (size_t i = 0; i < parts.count; i++)
		buf_printf(line, "\n%*s%s", GAP, "", parts.items[i]);
}

/* A name that does not fit moves to the next line whole, so that a search finds it. */
static void put_name(struct buf *line, size_t *used, size_t column, const char *text)
{
	auto_free char *clean = NULL;
	size_t width = clean_cell(&text, &clean);
	size_t start = !line->len || column > *used + GAP ? column : *used + GAP;

	if (width > PAGE_WIDTH - GAP) {
		put_wrapped(line, text);
		*used = PAGE_WIDTH;
		return;
	}
	if (start + width > PAGE_WIDTH) {
		buf_putc(line, '\n');
		*used = 0;
		start = column + width > PAGE_WIDTH ? PAGE_WIDTH - width : column;
	}
	buf_repeat(line, ' ', start - *used);
	buf_puts(line, text);
	*used = start + width;
}

static const char *make_line(struct layout *layout, bool titles)
{
	struct buf *line = &layout->line;
	size_t used;

	buf_set_len(line, 0);
	for (size_t i = 0; i < layout->nr_figures; i++) {
		const char *text = column_text(layout, i, titles);
		size_t len = strlen(text);

		buf_repeat(line, ' ',
			   (i ? GAP : 0) + (len < FIGURE_WIDTH ? FIGURE_WIDTH - len : 0));
		buf_add(line, text, len);
	}
	used = line->len;
	for (size_t k = 0; k < layout->rows->selection.query->nr_keys; k++)
		put_name(line, &used, layout->starts[k],
			 column_text(layout, layout->nr_figures + k, titles));
	return line->data;
}

static void give_lines(const void *context, struct line_stream *out)
{
	const struct profile_rows *rows = ((const struct profile_report *)context)->rows;
	CLEANUP(layout_free) struct layout layout;

	layout_init(&layout, rows);
	place_columns(&layout);
	stream_line(out, make_line(&layout, true));
	for (size_t i = 0; i < rows->count; i++) {
		fill_cells(&layout.cells, rows, &rows->rows[i]);
		stream_line(out, make_line(&layout, false));
	}
}

static void give_piece(const void *context, size_t index, struct document *piece)
{
	const struct profile_rows *rows = ((const struct profile_report *)context)->rows;
	struct table *table = document_table(piece);
	CLEANUP(layout_free) struct layout layout;

	layout_init(&layout, rows);
	for (size_t i = 0; i < layout.nr_columns; i++)
		table_column(table, column_text(&layout, i, true),
			     i < layout.nr_figures ? ALIGN_RIGHT : ALIGN_LEFT);
	for (size_t r = index * ROWS_IN_PIECE; r < rows->count && r / ROWS_IN_PIECE == index; r++) {
		fill_cells(&layout.cells, rows, &rows->rows[r]);
		table_start_row(table);
		for (size_t i = 0; i < layout.nr_columns; i++)
			table_cell(table, "%s", column_text(&layout, i, false));
	}
}

static double unless_zero(uint64_t value)
{
	return value ? (double)value : NAN;
}

static void give_origin(const struct profile_source *source, struct json_stream *out)
{
	const struct profile *profile = &source->profile;

	stream_text(out, "source", source->name);
	if (source->series) {
		stream_text(out, "series", source->series_titles.items[source->series_number - 1]);
		stream_texts(out, "all_series", &source->series_titles);
		stream_count(out, "executions", source->nr_merged);
	}
	stream_object(out, "kernel");
	stream_text(out, "release", profile->kernel_release);
	stream_text(out, "build_id", profile->kernel_build_id);
	stream_end(out);
	stream_bool(out, "emulated", profile->emulation != NULL);
	stream_number(out, "frequency", unless_zero(profile->frequency_hz));
	stream_number(out, "duration", unless_zero(profile->duration_ns) / 1e9);
	stream_array(out, "events");
	for (size_t i = 0; i < profile->nr_events; i++) {
		stream_object(out, NULL);
		stream_text(out, "name", profile->events[i].name);
		stream_count(out, "samples", profile->events[i].samples);
		stream_end(out);
	}
	stream_end(out);
}

static void give_json(const void *context, struct json_stream *out)
{
	const struct profile_report *report = context;
	const struct profile *profile = &report->source->profile;
	const struct profile_rows *rows = report->rows;
	const struct profile_query *query = rows->selection.query;
	auto_strv caveats = { 0 };
	auto_row cells = { 0 };

	profile_caveats(profile, &caveats);
	give_origin(report->source, out);
	stream_text(out, "event", event_name(report));
	stream_count(out, "samples", rows->samples);
	stream_number(out, "period", (double)rows->period);
	stream_count(out, "matched", rows->matched_samples);
	stream_count(out, "lost", profile->lost);
	stream_count(out, "throttled", profile->throttled);
	stream_texts(out, "warnings", &caveats);
	stream_texts(out, "notes", &profile->notes);
	if (query->target)
		stream_text(out, query->callers ? "callers_of" : "callees_of", query->target);
	stream_count(out, "total_rows", rows->nr_found);
	stream_array(out, "rows");
	for (size_t i = 0; i < rows->count; i++) {
		stream_object(out, NULL);
		row_stream_json(out, fill_cells(&cells, rows, &rows->rows[i]));
		stream_end(out);
	}
	stream_end(out);
}

static void give_records(const void *context, struct record_stream *out)
{
	const struct profile_rows *rows = ((const struct profile_report *)context)->rows;
	auto_row cells = { 0 };

	for (size_t i = 0; i < rows->count; i++)
		row_stream_record(out, fill_cells(&cells, rows, &rows->rows[i]));
}

static void declare_records(const struct profile_query *query, struct document *doc)
{
	auto_row cells = { 0 };

	for (size_t k = 0; k < query->nr_keys; k++)
		strv_add(&doc->record_keys, profile_key_name(query->keys[k]));
	add_figures(&cells, &(struct profile_row){ 0 }, 0, query->self_only);
	row_declare_records(doc, &cells);
}

void profile_stream_stacks(const struct profile_selection *selection, char *const *comms,
			   bool by_symbol, size_t side, struct stack_stream *out)
{
	const struct profile *profile = selection->profile;
	struct named_frame named[1 + PROFILE_MAX_DEPTH];

	for (size_t i = 0; i < profile->nr_entries; i++) {
		const struct profile_entry *entry = &profile->entries[i];
		size_t depth, count = 0;
		const uint32_t *frames = profile_stack(profile, entry->stack, &depth);

		if (!profile_selects(selection, entry))
			continue;
		if (comms)
			named[count++] = (struct named_frame){ comms[entry->comm], FRAME_TASK };
		while (depth--) {
			const struct profile_frame *frame = &profile->frames[frames[depth]];

			named[count++] = (struct named_frame){
				profile_string(profile, by_symbol ? frame->symbol : frame->dso),
				frame->kernel ? FRAME_KERNEL : FRAME_USER
			};
		}
		stream_stack(out, named, count, side, profile_weight(entry));
	}
}

static void give_stacks(const void *context, struct stack_stream *out)
{
	const struct profile_selection *selection =
		&((const struct profile_report *)context)->rows->selection;
	const struct profile_query *query = selection->query;
	char *const *comms =
		profile_query_has_key(query, PROFILE_KEY_COMM) ? selection->comms : NULL;

	if (profile_query_has_key(query, PROFILE_KEY_COMM_NODIGIT))
		comms = selection->folded_comms;
	profile_stream_stacks(selection, comms,
			      profile_query_has_key(query, PROFILE_KEY_SYMBOL) ||
				      !profile_query_has_key(query, PROFILE_KEY_DSO),
			      0, out);
}

static void note_choices(const struct profile_report *report, struct strv *notes)
{
	const struct profile_source *source = report->source;
	const struct profile *profile = &source->profile;
	auto_buf events = { 0 };
	auto_buf series = { 0 };

	for (size_t i = 0; i < profile->nr_events; i++) {
		if (i != report->rows->selection.query->event)
			buf_printf(&events, "%s%s (%" PRIu64 " samples)", events.len ? ", " : "",
				   profile->events[i].name, profile->events[i].samples);
	}
	if (events.len)
		strv_take(notes, xasprintf("Other events, for --event: %s.", events.data));
	for (size_t i = 0; i < source->series_titles.count; i++) {
		if (i + 1 != source->series_number)
			buf_printf(&series, "%s%zu: %s", series.len ? "; " : "", i + 1,
				   source->series_titles.items[i]);
	}
	if (series.len)
		strv_take(notes, xasprintf("Other series, for --series: %s.", series.data));
}

void profile_remarks(const struct profile_report *report, struct strv *remarks)
{
	profile_caveats(&report->source->profile, remarks);
	strv_extend(remarks, &report->source->profile.notes);
	note_choices(report, remarks);
}

static char *describe_samples(const struct profile_report *report)
{
	const struct profile *profile = &report->source->profile;
	struct buf text = { 0 };

	if (!event_name(report))
		return xstrdup("0");
	buf_printf(&text, "%" PRIu64 " of %s",
		   profile->events[report->rows->selection.query->event].samples,
		   event_name(report));
	if (profile->frequency_hz)
		buf_printf(&text, " at %" PRIu64 " Hz", profile->frequency_hz);
	if (profile->duration_ns) {
		auto_free char *duration = number_with_unit((double)profile->duration_ns, "ns");

		buf_printf(&text, " in %s", duration);
	}
	return buf_steal(&text);
}

void profile_add_field(struct document *doc, const char *key, char *text)
{
	document_field(doc, key, "%s", text);
	strv_take(&doc->stacks.captions, xasprintf("%s: %s", key, text));
	free(text);
}

static void add_fields(const struct profile_report *report, struct document *doc)
{
	const struct profile_source *source = report->source;
	const struct profile_rows *rows = report->rows;
	auto_free char *matched = number_percent(share_of(rows->matched_period, rows->period));

	document_field(doc, "Profile", "%s", source->name);
	if (source->profile.command)
		profile_add_field(doc, "Command", xstrdup(source->profile.command));
	if (source->series)
		document_field(doc, "Series", "%s, %zu execution%s",
			       source->series_titles.items[source->series_number - 1],
			       source->nr_merged, source->nr_merged == 1 ? "" : "s added up");
	if (source->profile.kernel_release)
		profile_add_field(doc, "Kernel", xstrdup(source->profile.kernel_release));
	profile_add_field(doc, "Samples", describe_samples(report));
	if (rows->matched_samples != rows->samples)
		document_field(doc, "Matching",
			       "%" PRIu64 " (%s); the shares below are of all samples",
			       rows->matched_samples, matched);
}

static void explain_relation(const struct profile_rows *rows, struct document *doc)
{
	const struct profile_query *query = rows->selection.query;
	auto_free char *children = number_percent(share_of(rows->matched_period, rows->period));
	auto_free char *self = number_percent(share_of(rows->target_self_period, rows->period));

	document_paragraph(
		doc,
		"%s of %s, which has %s with its callees and %s by itself. Children is all that was "
		"sampled during each call; Self is the part in %s itself.",
		query->callers ? "Callers" : "Callees", query->target, children, self,
		query->callers ? query->target : "the callee");
}

static void add_blocks(const struct profile_report *report, struct document *doc)
{
	const struct profile_rows *rows = report->rows;
	const struct profile_selection *selection = &rows->selection;
	const struct profile_query *query = selection->query;
	auto_strv notes = { 0 };

	strv_extend(&notes, &selection->profile->notes);
	if (rows->samples && !query->self_only && profile_deepest_stack(selection->profile) < 2)
		strv_add(&notes, "No sample has a call stack, so children equal self. "
				 "`perf record` needs -g for stacks.");
	if (rows->samples && rows->samples < FEW_SAMPLES)
		strv_add(
			&notes,
			"With so few samples, the shares are rough. Record for longer, or raise the frequency.");
	note_choices(report, &notes);
	for (size_t i = 0; i < notes.count; i++)
		document_note(doc, "%s", notes.items[i]);
	add_fields(report, doc);
	if (query->merge_numbered)
		document_paragraph(
			doc,
			"%zu commands that differ only in digits are grouped, as in %s. Use --sort to list each one.",
			selection->nr_numbered, selection->commonest_kind);
	if (query->target)
		explain_relation(rows, doc);
	else if (rows->matched_samples && !query->self_only)
		document_chart(doc, CHART_FLAME, NULL, "Call stacks%s",
			       rows->matched_samples == rows->samples
				       ? ""
				       : " of the matching samples, which are 100% here");
	if (rows->count < rows->nr_found)
		document_paragraph(doc, "The largest %zu of %zu rows; --limit 0 shows all.",
				   rows->count, rows->nr_found);
	if (!rows->count)
		document_paragraph(doc, "%s",
				   !rows->samples	    ? "There are no samples."
				   : !rows->matched_samples ? "No sample passes the filters."
							    : "No stack shows such a call.");
}

static void add_captions(const struct profile_report *report, struct document *doc)
{
	const struct profile_selection *selection = &report->rows->selection;

	add_fields(report, doc);
	if (selection->query->merge_numbered)
		strv_take(&doc->stacks.captions,
			  xasprintf("%zu commands that differ only in digits are grouped.",
				    selection->nr_numbered));
	strv_extend(&doc->stacks.captions, &selection->profile->notes);
}

struct document *view_profile(const struct profile_report *report, enum document_part part)
{
	auto_free char *title = xasprintf("Profile of %s", report->source->name);
	struct document *doc = document_new(title);

	doc->stream = (struct document_stream){ .context = (void *)report,
						.json = give_json,
						.records = give_records };
	doc->stacks = (struct document_stacks){ .context = (void *)report, .give = give_stacks };
	if (report->rows->count) {
		doc->stream.lines = give_lines;
		doc->stream.piece = give_piece;
		doc->stream.nr_pieces = (report->rows->count + ROWS_IN_PIECE - 1) / ROWS_IN_PIECE;
	}
	profile_caveats(&report->source->profile, &doc->caveats);
	if (part == PART_BLOCKS)
		add_blocks(report, doc);
	else if (part & PART_STACKS)
		add_captions(report, doc);
	else
		declare_records(report->rows->selection.query, doc);
	return doc;
}
