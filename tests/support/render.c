#include "support/render.h"

#include "support/testing.h"

char *render(const struct document *doc, const char *format)
{
	struct buf out = { 0 };

	writer_find(format)->write(doc, &out);
	return buf_steal(&out);
}

char *render_page(const struct document *doc)
{
	char *page = render(doc, "text");
	size_t width = 0;

	for (const char *c = page; *c; c++) {
		if (*c == '\n' && width && c[-1] == ' ')
			fail_msg("a line ends in a space:\n%s", page);
		width = *c == '\n' ? 0 : width + ((*c & 0xc0) != 0x80);
		if (width > 80)
			fail_msg("a line is too wide:\n%s", page);
	}
	return page;
}
