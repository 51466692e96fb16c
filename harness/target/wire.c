#include "wire.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "util/gzip.h"
#include "util/text.h"

#define MARK "@kgauge "
#define CHECKSUM_CHARS 9 /* eight hex digits and a space */
#define MESSAGE_LIMIT ((size_t)1 << 30)
#define READ_BYTES ((size_t)64 << 10)

static const char base64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

json_t *wire_message(const char *type)
{
	return json_pack("{s:s}", "type", type);
}

bool wire_is(const json_t *message, const char *type)
{
	return text_equal(json_get_text(message, "type"), type);
}

static void format_checksum(const char *bytes, size_t len, char checksum[CHECKSUM_CHARS + 1])
{
	snprintf(checksum, CHECKSUM_CHARS + 1, "%08x ",
		 (unsigned int)crc32_z(0, (const Bytef *)bytes, len));
}

void wire_encode(json_t *message, struct buf *out)
{
	char checksum[CHECKSUM_CHARS + 1];
	auto_buf line = { 0 };

	json_print(message, true, &line);
	json_decref(message);
	format_checksum(line.data, line.len - 1, checksum);
	buf_printf(out, MARK "%s", checksum);
	buf_add(out, line.data, line.len);
}

bool wire_fill(struct wire_reader *reader, int fd)
{
	char *fresh = buf_reserve(&reader->pending, READ_BYTES);
	ssize_t got = read(fd, fresh, READ_BYTES);
	size_t kept = 0;

	if (got <= 0)
		return got < 0 && (errno == EINTR || errno == EAGAIN);
	for (ssize_t i = 0; i < got; i++) {
		if (reader->is_raw || fresh[i] != WIRE_HEARTBEAT)
			fresh[kept++] = fresh[i];
	}
	buf_set_len(&reader->pending, reader->pending.len + kept);
	return true;
}

static enum wire_item decode_line(const char *line, size_t len, json_t **message, struct buf *noise)
{
	const char *mark = memmem(line, len, MARK, strlen(MARK)), *body;
	char checksum[CHECKSUM_CHARS + 1];
	size_t body_len;

	if (!mark) {
		buf_add(noise, line, len + 1);
		return WIRE_NOISE;
	}
	if ((size_t)(line + len - mark) <= strlen(MARK) + CHECKSUM_CHARS)
		return WIRE_DAMAGED;
	body = mark + strlen(MARK) + CHECKSUM_CHARS;
	body_len = (size_t)(line + len - body);
	format_checksum(body, body_len, checksum);
	if (memcmp(checksum, body - CHECKSUM_CHARS, CHECKSUM_CHARS) != 0)
		return WIRE_DAMAGED;
	*message = json_loadb(body, body_len, 0, NULL);
	return *message ? WIRE_MESSAGE : WIRE_DAMAGED;
}

enum wire_item wire_next(struct wire_reader *reader, json_t **message, struct buf *noise)
{
	struct buf *pending = &reader->pending;
	const char *newline =
		memchr(buf_str(pending) + reader->scanned, '\n', pending->len - reader->scanned);
	enum wire_item item;
	size_t len;

	if (!newline) {
		reader->scanned = pending->len;
		return pending->len > MESSAGE_LIMIT ? WIRE_DAMAGED : WIRE_NOTHING_YET;
	}
	len = (size_t)(newline - pending->data);
	item = decode_line(pending->data, len, message, noise);
	memmove(pending->data, newline + 1, pending->len - len - 1);
	buf_set_len(pending, pending->len - len - 1);
	reader->scanned = 0;
	return item;
}

json_t *wire_pack(const char *bytes, size_t len)
{
	auto_buf packed = { 0 };
	auto_buf text = { 0 };
	unsigned int bits = 0, nr_bits = 0;

	gzip_compress(bytes, len, &packed);
	for (size_t i = 0; i < packed.len; i++) {
		bits = bits << 8 | (unsigned char)packed.data[i];
		for (nr_bits += 8; nr_bits >= 6; nr_bits -= 6)
			buf_putc(&text, base64[bits >> (nr_bits - 6) & 63]);
	}
	if (nr_bits)
		buf_putc(&text, base64[bits << (6 - nr_bits) & 63]);
	return json_stringn(text.data, text.len);
}

bool wire_unpack(const json_t *packed, struct buf *out)
{
	auto_buf bytes = { 0 };
	unsigned int bits = 0, nr_bits = 0;

	for (const char *c = json_string_value(packed); c && *c; c++) {
		const char *digit = strchr(base64, *c);

		if (!digit)
			return false;
		bits = bits << 6 | (unsigned int)(digit - base64);
		nr_bits += 6;
		if (nr_bits >= 8) {
			nr_bits -= 8;
			buf_putc(&bytes, (char)(bits >> nr_bits));
		}
	}
	return gzip_expand(bytes.data, bytes.len, MESSAGE_LIMIT, out) == 0;
}

json_t *wire_from_job(const struct job *job)
{
	json_t *message = wire_message("job");

	json_set_int(message, "first_side", (json_int_t)job->first_side);
	json_set_int(message, "nr_sides", (json_int_t)job->nr_sides);
	json_set_int(message, "first_round", job->first_round);
	json_set_int(message, "nr_rounds", job->nr_rounds);
	json_set_int(message, "visit", job->visit);
	json_object_set(message, "stored", job->stored);
	return message;
}

bool wire_to_job(const json_t *message, const struct request *request, struct job *job)
{
	*job = (struct job){ .first_side = (size_t)json_get_int(message, "first_side", 0),
			     .nr_sides = (size_t)json_get_int(message, "nr_sides", 0),
			     .first_round = (unsigned int)json_get_int(message, "first_round", 0),
			     .nr_rounds = (unsigned int)json_get_int(message, "nr_rounds", 0),
			     .visit = (unsigned int)json_get_int(message, "visit", 0),
			     .stored = json_object_get(message, "stored") };
	return wire_is(message, "job") && job->nr_sides && job->first_side < request->nr_sides &&
	       job->nr_sides <= request->nr_sides - job->first_side;
}
