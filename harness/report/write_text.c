/* Plain text that fits a terminal and a mail. Long text wraps; nothing is cut off. */
#include <stdlib.h>

#include "base/text.h"
#include "colour.h"
#include "line.h"
#include "writers.h"

#define PAGE_WIDTH 80
#define GAP 2		 /* between columns, and each step of indentation */
#define NARROWEST_WRAP 8 /* a column is squeezed below this only as a last resort */
#define WIDEST_KEY 24
#define COMMAND_WIDTH 70 /* with its backslash, a line fits a mail */

static size_t larger(size_t a, size_t b)
{
	return a > b ? a : b;
}

static void end_line(struct buf *out)
{
	while (out->len && out->data[out->len - 1] == ' ')
		buf_set_len(out, out->len - 1);
	buf_putc(out, '\n');
}

static size_t text_width(const char *text)
{
	auto_free char *clean = line_clean(text);

	return line_width(clean);
}

static void wrap(const char *text, size_t width, struct strv *lines)
{
	auto_free char *clean = line_clean(text);

	line_wrap(clean, width, lines);
}

/* The lead stands before the first line, and the others hang under that line's text. */
static void put_wrapped(struct buf *out, size_t indent, const char *lead, const char *text)
{
	size_t hang = indent + line_width(lead);
	auto_strv lines = { 0 };

	wrap(text, PAGE_WIDTH - hang, &lines);
	for (size_t i = 0; i < lines.count; i++) {
		buf_repeat(out, ' ', i ? hang : indent);
		buf_printf(out, "%s%s", i ? "" : lead, lines.items[i]);
		end_line(out);
	}
}

static void put_fields(struct buf *out, const struct table *fields)
{
	size_t key_width = 0;

	for (size_t i = 0; i < fields->nr_rows; i++) {
		size_t width = text_width(fields->rows[i].cells.items[0]);

		if (width <= WIDEST_KEY)
			key_width = larger(key_width, width);
	}
	for (size_t i = 0; i < fields->nr_rows; i++) {
		char *const *cells = fields->rows[i].cells.items;
		auto_free char *key = line_clean(cells[0]);
		auto_buf lead = { 0 };

		if (line_width(key) > key_width)
			put_wrapped(out, 0, "", key);
		else
			buf_puts(&lead, key);
		buf_repeat(&lead, ' ', key_width + GAP - line_width(buf_str(&lead)));
		put_wrapped(out, 0, buf_str(&lead), cells[1]);
	}
}

struct layout {
	const struct table *table;
	size_t *widths; /* 0 for a column without content, which is left out */
	size_t indent;	/* of rows that stand under a group */
	bool colour;
};

static const char *cell_at(const struct strv *cells, size_t column)
{
	return column < cells->count ? cells->items[column] : "";
}

static size_t layout_width(const struct layout *layout)
{
	size_t total = layout->indent + layout->widths[0];

	for (size_t i = 1; i < layout->table->nr_columns; i++)
		total += layout->widths[i] ? GAP + layout->widths[i] : 0;
	return total;
}

static void measure_columns(struct layout *layout)
{
	const struct table *table = layout->table;

	for (size_t r = 0; r < table->nr_rows; r++) {
		const struct table_line *row = &table->rows[r];

		if (row->is_group) {
			layout->indent = GAP;
			continue;
		}
		for (size_t i = 0; i < table->nr_columns; i++)
			layout->widths[i] =
				larger(layout->widths[i], text_width(cell_at(&row->cells, i)));
	}
	for (size_t i = 0; i < table->nr_columns; i++) {
		if (layout->widths[i])
			layout->widths[i] =
				larger(layout->widths[i], text_width(table->columns[i].title));
	}
}

/* Narrows the widest columns until the table fits. */
static void squeeze(struct layout *layout, size_t narrowest, bool any_column)
{
	const struct table *table = layout->table;

	while (layout_width(layout) > PAGE_WIDTH) {
		size_t *widest = &narrowest;

		for (size_t i = 0; i < table->nr_columns; i++) {
			if (layout->widths[i] > *widest &&
			    (any_column || table->columns[i].align == ALIGN_LEFT))
				widest = &layout->widths[i];
		}
		if (widest == &narrowest)
			return;
		*widest = *widest > PAGE_WIDTH ? PAGE_WIDTH : *widest - 1;
	}
}

static void put_cell(struct buf *out, const char *line, size_t width, enum align align, bool colour)
{
	size_t used = line_width(line), padding = larger(width, used) - used;

	buf_repeat(out, ' ', align == ALIGN_RIGHT ? padding : 0);
	if (colour)
		colour_put(out, line);
	else
		buf_puts(out, line);
	buf_repeat(out, ' ', GAP + (align == ALIGN_RIGHT ? 0 : padding));
}

static void put_cells(struct buf *out, const struct layout *layout, const struct strv *cells)
{
	const struct table *table = layout->table;
	struct strv *lines = xcalloc(table->nr_columns, sizeof(*lines));
	size_t height = 0;

	for (size_t i = 0; i < table->nr_columns; i++) {
		if (layout->widths[i])
			wrap(cell_at(cells, i), layout->widths[i], &lines[i]);
		height = larger(height, lines[i].count);
	}
	for (size_t line = 0; line < height; line++) {
		buf_repeat(out, ' ', layout->indent);
		for (size_t i = 0; i < table->nr_columns; i++) {
			if (layout->widths[i])
				put_cell(out, cell_at(&lines[i], line), layout->widths[i],
					 table->columns[i].align,
					 layout->colour &&
						 text_equal(table->columns[i].title, "verdict"));
		}
		end_line(out);
	}
	for (size_t i = 0; i < table->nr_columns; i++)
		strv_free(&lines[i]);
	free(lines);
}

static void put_titles(struct buf *out, const struct layout *layout)
{
	auto_strv titles = { 0 };
	bool any = false;

	for (size_t i = 0; i < layout->table->nr_columns; i++) {
		strv_add(&titles, layout->table->columns[i].title);
		any = any || *layout->table->columns[i].title;
	}
	if (any)
		put_cells(out, layout, &titles);
}

static void put_table(struct buf *out, const struct table *table, bool colour)
{
	auto_free size_t *widths = xcalloc(table->nr_columns, sizeof(*widths));
	struct layout layout = { .table = table, .widths = widths, .colour = colour };

	measure_columns(&layout);
	squeeze(&layout, NARROWEST_WRAP, false);
	squeeze(&layout, 2, true);
	put_titles(out, &layout);
	for (size_t r = 0; r < table->nr_rows; r++) {
		const struct table_line *row = &table->rows[r];

		if (row->is_group)
			put_wrapped(out, 0, "", row->cells.items[0]);
		else
			put_cells(out, &layout, &row->cells);
		for (size_t i = 0; i < row->notes.count; i++)
			put_wrapped(out, layout.indent + GAP, "- ", row->notes.items[i]);
	}
}

/* Up to the next option that is not inside quotes. */
static size_t measure_phrase(const char *text)
{
	bool quoted = false;
	size_t len = 0;

	for (; text[len] && (quoted || !len || text[len] != ' ' || text[len + 1] != '-'); len++) {
		if (text[len] == '\'')
			quoted = !quoted;
		else if (text[len] == '\\' && !quoted && text[len + 1])
			len++;
	}
	return len;
}

static void put_command(struct buf *out, const char *raw)
{
	auto_free char *clean = line_clean(raw);
	size_t column = GAP;

	buf_repeat(out, ' ', GAP);
	for (const char *at = clean; *at;) {
		size_t len = measure_phrase(at);

		if (at != clean && column + len > COMMAND_WIDTH) {
			buf_puts(out, " \\\n   ");
			column = GAP + 1;
		}
		buf_add(out, at, len);
		column += len;
		at += len;
	}
	buf_putc(out, '\n');
}

static void put_block(struct buf *out, const struct block *block, bool colour)
{
	auto_free char *heading = NULL;

	switch (block->kind) {
	case BLOCK_HEADING:
		heading = xasprintf("%s:", block->text);
		put_wrapped(out, 0, "", heading);
		break;
	case BLOCK_PARAGRAPH:
		put_wrapped(out, 0, "", block->text);
		break;
	case BLOCK_NOTE:
		put_wrapped(out, 0, "- ", block->text);
		break;
	case BLOCK_COMMAND:
		put_command(out, block->text);
		break;
	case BLOCK_FIELDS:
		put_fields(out, block->table);
		break;
	case BLOCK_TABLE:
		put_table(out, block->table, colour);
		break;
	}
}

static bool belong_together(const struct block *previous, const struct block *block)
{
	if (previous->kind == BLOCK_HEADING)
		return block->kind != BLOCK_HEADING;
	return previous->kind == BLOCK_NOTE && block->kind == BLOCK_NOTE;
}

struct line_stream {
	const struct document *doc;
	struct buf *text;
};

void stream_line(struct line_stream *out, const char *line)
{
	buf_puts(out->text, line);
	end_line(out->text);
	write_drain(out->doc, out->text);
}

void write_text(const struct document *doc, struct buf *out)
{
	const struct block *previous = NULL;

	for (size_t i = 0; i < doc->caveats.count; i++) {
		auto_buf warning = { 0 };

		put_wrapped(&warning, 0, "WARNING: ", doc->caveats.items[i]);
		if (doc->colour)
			colour_put(out, buf_str(&warning));
		else
			buf_puts(out, buf_str(&warning));
		buf_putc(out, '\n');
	}
	for (size_t i = 0; i < doc->nr_blocks; i++) {
		const struct block *block = &doc->blocks[i];

		if (block->kind == BLOCK_TABLE && !block->table->nr_rows)
			continue;
		if (previous && !belong_together(previous, block))
			buf_putc(out, '\n');
		put_block(out, block, doc->colour);
		previous = block;
	}
	if (doc->stream.lines) {
		buf_putc(out, '\n');
		doc->stream.lines(doc->stream.context, &(struct line_stream){ doc, out });
	} else {
		write_pieces(doc, out, write_text);
	}
}
