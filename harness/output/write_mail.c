/* The text report for a mailing list or a commit message, with how it was measured. */
#include <ctype.h>
#include <string.h>

#include "util/text.h"
#include "writers.h"

#define COVER_LINES 25 /* a screen */
#define DETAIL_LINES 6 /* in a cover that is longer in any case */

/* Whether git, an mbox or a mail client could take it for markup, a header or a trailer. */
static bool could_be_misread(const char *line)
{
	size_t word = strcspn(line, ": \n");

	if (text_after(line, "- ") || strchr(" \n'\"([", *line))
		return false;
	if (!isalnum((unsigned char)*line) || text_after(line, "diff -") ||
	    text_after(line, "From "))
		return true;
	if (text_after(line, "WARNING: "))
		return false; /* our own word, which no tool knows */
	return line[word] == ':' && line[word + 1] != '\n';
}

static bool starts_scissors(const char *text)
{
	return text_after(text, ">8") || text_after(text, "8<") || text_after(text, ">%") ||
	       text_after(text, "%<");
}

/*
 * `git am --scissors` drops all before a line that is a third perforation, however indented. Blanks
 * may be nearly half of that third.
 */
static bool could_be_cut_at(const char *line, size_t len)
{
	size_t dashes = 0, scissors = 0;

	for (size_t i = 0; i < len; i++) {
		dashes += line[i] == '-';
		scissors += starts_scissors(line + i);
	}
	return scissors && 6 * (dashes + 2 * scissors) >= len - strspn(line, " ");
}

/* Empty quotes part the scissors, since they change nothing in a command. */
static void put_line(struct buf *out, const char *line, size_t len)
{
	bool cuts = could_be_cut_at(line, len);

	if (could_be_misread(line))
		buf_putc(out, ' ');
	for (size_t i = 0; i < len; i++) {
		buf_putc(out, line[i]);
		if (cuts && starts_scissors(line + i))
			buf_puts(out, "''");
	}
}

static void put_lines(struct buf *out, const struct buf *text)
{
	for (const char *line = buf_str(text); *line;) {
		size_t len = strcspn(line, "\n") + 1;

		put_line(out, line, len);
		line += len;
	}
}

void write_mail(const struct document *doc, struct buf *out)
{
	const struct page page = { .width = MAIL_WIDTH };
	auto_buf text = { 0 };

	write_page(doc, &page, &text);
	if (doc->method) {
		buf_putc(&text, '\n');
		write_page(doc->method, &page, &text);
	}
	put_lines(out, &text);
}

/* Adds the cover with that many of its details, and returns its length in lines. */
static size_t put_cover(const struct document *doc, size_t nr_details, struct buf *text)
{
	struct document cover = *doc->cover;
	size_t count = 0;

	cover.caveats = doc->caveats;
	buf_free(text);
	write_page(&cover, &(struct page){ MAIL_WIDTH, .nr_details = nr_details, .dense = true },
		   text);
	for (size_t i = 0; i < text->len; i++)
		count += text->data[i] == '\n';
	return count;
}

/* Takes out that many empty lines, if it has them, and says whether it did. */
static bool close_up(struct buf *text, size_t count)
{
	struct buf closed = { 0 };

	for (size_t i = 0; i < text->len; i++) {
		if (count && i && text->data[i] == '\n' && text->data[i - 1] == '\n')
			count--;
		else
			buf_putc(&closed, text->data[i]);
	}
	buf_free(count ? &closed : text);
	if (!count)
		*text = closed;
	return !count;
}

/* `resume` learns only from the campaign whether its report has a cover. */
void write_cover(const struct document *doc, struct buf *out)
{
	auto_buf text = { 0 };
	size_t nr_details = 0, least, most;

	if (!doc->cover) {
		write_mail(doc, out);
		return;
	}
	for (size_t i = 0; i < doc->cover->nr_blocks; i++)
		nr_details += doc->cover->blocks[i].is_detail;
	least = put_cover(doc, 0, &text);
	most = least <= COVER_LINES && !doc->cover->may_grow ? COVER_LINES : least + DETAIL_LINES;
	if (least <= COVER_LINES || doc->cover->may_grow || !close_up(&text, least - COVER_LINES)) {
		while (put_cover(doc, nr_details, &text) > most)
			nr_details--;
	}
	put_lines(out, &text);
}
