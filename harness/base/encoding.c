#include "base/encoding.h"

#include <string.h>

#define BYTE_ORDER_MARK 0xfeffU
#define UTF8_MARK "\xef\xbb\xbf"
#define REPLACEMENT_CHARACTER 0xfffdU
#define DOS_END '\x1a'

struct encoding {
	size_t unit; /* bytes */
	bool big_endian;
};

static uint32_t unit_at(const char *bytes, struct encoding encoding)
{
	uint32_t value = 0;

	for (size_t i = 0; i < encoding.unit; i++)
		value = value << 8 |
			(unsigned char)bytes[encoding.big_endian ? i : encoding.unit - 1 - i];
	return value;
}

static bool is_ascii(uint32_t c)
{
	return c && c < 0x80;
}

/* Without a mark it takes two characters, since one stray NUL makes no UTF-16. */
static struct encoding detect(const char *bytes, size_t len)
{
	static const struct encoding wide[] = {
		{ 4, false }, { 4, true }, { 2, false }, { 2, true }
	};

	for (size_t i = 0; i < ARRAY_SIZE(wide); i++) {
		size_t unit = wide[i].unit;
		uint32_t first = len >= unit ? unit_at(bytes, wide[i]) : 0;
		uint32_t second = len >= 2 * unit ? unit_at(bytes + unit, wide[i]) : 0;

		if (first == BYTE_ORDER_MARK || (is_ascii(first) && is_ascii(second)))
			return wide[i];
	}
	return (struct encoding){ 1, false };
}

bool encoding_is_wide(const char *bytes, size_t len)
{
	return detect(bytes, len).unit > 1;
}

void encoding_put_utf8(struct buf *out, uint32_t c)
{
	static const uint32_t lead[] = { 0, 0xc0, 0xe0, 0xf0 };
	unsigned int more = (unsigned int)((c >= 0x80) + (c >= 0x800) + (c >= 0x10000));

	buf_putc(out, (char)(lead[more] | c >> 6 * more));
	while (more--)
		buf_putc(out, (char)(0x80 | (c >> 6 * more & 0x3f)));
}

static size_t mark_length(const char *bytes, size_t len, struct encoding encoding)
{
	if (encoding.unit > 1)
		return unit_at(bytes, encoding) == BYTE_ORDER_MARK ? encoding.unit : 0;
	return len >= 3 && !memcmp(bytes, UTF8_MARK, 3) ? 3 : 0;
}

void encoding_decode(const char *bytes, size_t len, struct buf *out)
{
	struct encoding encoding = detect(bytes, len);
	size_t unit = encoding.unit;

	buf_puts(out, "");
	for (size_t at = mark_length(bytes, len, encoding); at + unit <= len; at += unit) {
		bool last = at + 2 * unit > len;
		uint32_t c = unit_at(bytes + at, encoding);
		uint32_t next = last ? 0 : unit_at(bytes + at + unit, encoding);

		if (last && c == DOS_END)
			break;
		if (c == '\r') {
			if (next != '\n')
				buf_putc(out, '\n');
		} else if (unit == 1) {
			buf_putc(out, (char)c);
		} else if (c >> 10 == 0x36 && next >> 10 == 0x37) { /* a surrogate pair */
			encoding_put_utf8(out, 0x10000 + ((c & 0x3ff) << 10) + (next & 0x3ff));
			at += unit;
		} else {
			encoding_put_utf8(out, c > 0x10ffff ? REPLACEMENT_CHARACTER : c);
		}
	}
}

void encoding_normalise(struct buf *text)
{
	struct encoding encoding = detect(text->data, text->len);
	struct buf decoded = { 0 };

	if (!text->len ||
	    (encoding.unit == 1 && !mark_length(text->data, text->len, encoding) &&
	     !memchr(text->data, '\r', text->len) && text->data[text->len - 1] != DOS_END))
		return;
	encoding_decode(text->data, text->len, &decoded);
	buf_free(text);
	*text = decoded;
}
