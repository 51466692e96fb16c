/* The text report for a mailing list or a commit message, with how it was measured. */
#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "writers.h"

/* One column of the 72 is kept for the blank that disarms a line. */
#define MAIL_WIDTH 71

/* Whether git, an mbox or a mail client could take it for markup, a header or a trailer. */
static bool could_be_misread(const char *line)
{
	size_t word = strcspn(line, ": \n");

	if (text_after(line, "- ") || strchr(" \n'\"([", *line))
		return false;
	if (!isalnum((unsigned char)*line) || text_after(line, "diff -") ||
	    text_after(line, "From "))
		return true;
	if (text_after(line, "WARNING: ") || text_after(line, "same: "))
		return false; /* our own words, which no tool knows */
	return line[word] == ':' && line[word + 1] != '\n';
}

void write_mail(const struct document *doc, struct buf *out)
{
	auto_buf text = { 0 };

	write_page(doc, MAIL_WIDTH, &text);
	if (doc->method) {
		buf_putc(&text, '\n');
		write_page(doc->method, MAIL_WIDTH, &text);
	}
	for (const char *line = buf_str(&text); *line;) {
		size_t len = strcspn(line, "\n") + 1;

		if (could_be_misread(line))
			buf_putc(out, ' ');
		buf_add(out, line, len);
		line += len;
	}
}
