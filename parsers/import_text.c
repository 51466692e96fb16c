/* Text as spreadsheets save it: Latin-1 too, and a workbook is told from text. */
#include <string.h>

#include "base/encoding.h"
#include "base/text.h"
#include "import_private.h"

#define BYTE_ORDER_MARK 0xfeff

enum encoding {
	UTF_8,
	UTF_16_LITTLE,
	UTF_16_BIG
};

bool import_word_in(const char *word, const char *words)
{
	size_t len = strlen(word);

	while (*words) {
		size_t size = strcspn(words, " ");

		if (size == len && strncasecmp(words, word, len) == 0)
			return true;
		words += size + (words[size] == ' ');
	}
	return false;
}

static enum encoding detect_encoding(const unsigned char *in, size_t len)
{
	if (len >= 2 && ((in[0] == 0xff && in[1] == 0xfe) || (in[0] && !in[1])))
		return UTF_16_LITTLE;
	if (len >= 2 && ((in[0] == 0xfe && in[1] == 0xff) || (!in[0] && in[1])))
		return UTF_16_BIG;
	return UTF_8;
}

static uint32_t unit_at(const unsigned char *in, enum encoding encoding)
{
	return encoding == UTF_16_BIG ? (uint32_t)in[0] << 8 | in[1] : (uint32_t)in[1] << 8 | in[0];
}

/* Like text_utf8_next(). */
static size_t utf16_next(const unsigned char *in, size_t len, enum encoding encoding, uint32_t *c)
{
	if (len < 2)
		return 0;
	*c = unit_at(in, encoding);
	if (*c < 0xd800 || *c >= 0xe000)
		return 2;
	if (*c >= 0xdc00 || len < 4 || (unit_at(in + 2, encoding) & 0xfc00) != 0xdc00)
		return 0;
	*c = 0x10000 + ((*c & 0x3ff) << 10 | (unit_at(in + 2, encoding) & 0x3ff));
	return 4;
}

static int refuse_binary(struct importer *importer, const char *bytes, size_t len)
{
	if (len >= 4 && (!memcmp(bytes, "PK\3\4", 4) || !memcmp(bytes, "\xd0\xcf\x11\xe0", 4)))
		return import_fail(importer,
				   "it is a workbook or an archive; save the sheet as CSV");
	if (len >= 2 && !memcmp(bytes, "\x1f\x8b", 2))
		return import_fail(importer,
				   "it is compressed; pipe it through zcat, and import -");
	return import_fail(importer, "it is not text in UTF-8, UTF-16 or Latin-1, or it is cut "
				     "short; save it as UTF-8");
}

int import_decode(struct importer *importer, const char *bytes, size_t len, struct buf *text)
{
	const unsigned char *in = (const unsigned char *)bytes;
	enum encoding encoding = detect_encoding(in, len);
	bool latin = false;
	uint32_t previous = 0;

	for (size_t at = 0; at < len;) {
		uint32_t c = in[at];
		size_t size = encoding == UTF_8 ? text_utf8_next(bytes + at, len - at, &c)
						: utf16_next(in + at, len - at, encoding, &c);

		if (!c || (!size && encoding != UTF_8))
			return refuse_binary(importer, bytes, len);
		latin = latin || !size;
		if (c != BYTE_ORDER_MARK && (c != '\n' || previous != '\r'))
			encoding_put_utf8(text, c == '\r' ? '\n' : c);
		previous = c;
		at += size ? size : 1;
	}
	if (latin)
		strv_add(importer->notes, "bytes that are not UTF-8 were read as Latin-1");
	return 0;
}
