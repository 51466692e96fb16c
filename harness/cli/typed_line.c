#include "typed_line.h"

#include <ctype.h>
#include <string.h>

#define SPECIAL_IN_DOUBLE_QUOTES "\"$\\`"

static bool is_escape(const char *at, char quote)
{
	return *at == '\\' && (!quote || (quote == '"' && strchr(SPECIAL_IN_DOUBLE_QUOTES, at[1])));
}

void typed_line_read(struct typed_line *line, const char *text, size_t len)
{
	auto_buf word = { 0 };
	bool started = false;

	for (const char *at = text, *end = text + len; at < end; at++) {
		if (!line->quote && isspace((unsigned char)*at)) {
			if (started)
				strv_add(&line->words, buf_str(&word));
			buf_free(&word);
			started = false;
			continue;
		}
		started = true;
		if (is_escape(at, line->quote)) {
			if (at + 1 < end)
				buf_putc(&word, *++at);
		} else if (*at == line->quote) {
			line->quote = 0;
		} else if (!line->quote && (*at == '\'' || *at == '"')) {
			line->quote = *at;
		} else {
			buf_putc(&word, *at);
		}
	}
	strv_add(&line->words, buf_str(&word));
}

void typed_line_free(struct typed_line *line)
{
	strv_free(&line->words);
}

const char *typed_line_last(const struct typed_line *line)
{
	return line->words.items[line->words.count - 1];
}

static bool needs_backslash(char c, char quote)
{
	if (quote)
		return quote == '"' && strchr(SPECIAL_IN_DOUBLE_QUOTES, c);
	return isascii(c) && !isalnum((unsigned char)c) && !strchr("_-+./,:=@%", c);
}

void typed_line_quote(const struct typed_line *line, const char *text, struct buf *out)
{
	for (; *text; text++) {
		/* These two cannot be escaped inside their quotes, so they stand between two pairs.
		 */
		if ((line->quote == '\'' && *text == '\'') ||
		    (line->quote == '"' && *text == '!')) {
			buf_printf(out, "%c\\%c%c", line->quote, *text, line->quote);
			continue;
		}
		if (needs_backslash(*text, line->quote))
			buf_putc(out, '\\');
		buf_putc(out, *text);
	}
}
