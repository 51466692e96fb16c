#include "util/gzip.h"

#include <errno.h>
#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW_BITS (15 + 16) /* the 16 selects the gzip wrapper */
#define STEP ((size_t)1 << 16)

bool gzip_detect(const void *bytes, size_t len)
{
	const unsigned char *magic = bytes;

	return len >= 2 && magic[0] == 0x1f && magic[1] == 0x8b;
}

/* Offers zlib the next piece of input and of output; its counts are only 32 bits wide. */
static void refill(z_stream *stream, size_t input_len, struct buf *out)
{
	size_t left = input_len - stream->total_in;

	stream->avail_in = (uInt)(left < STEP ? left : STEP);
	stream->next_out = (Bytef *)buf_reserve(out, STEP);
	stream->avail_out = STEP;
}

static void deflate_all(const void *bytes, size_t len, int level, struct buf *out)
{
	z_stream stream = { .next_in = bytes };
	int ret;

	if (deflateInit2(&stream, level, Z_DEFLATED, GZIP_WINDOW_BITS, 8, Z_DEFAULT_STRATEGY) !=
	    Z_OK)
		abort(); /* out of memory */
	do {
		refill(&stream, len, out);
		ret = deflate(&stream, len - stream.total_in <= STEP ? Z_FINISH : Z_NO_FLUSH);
		buf_set_len(out, out->len + STEP - stream.avail_out);
	} while (ret == Z_OK);
	deflateEnd(&stream);
}

void gzip_compress(const void *bytes, size_t len, struct buf *out)
{
	deflate_all(bytes, len, Z_BEST_SPEED, out);
}

void gzip_store(const void *bytes, size_t len, struct buf *out)
{
	deflate_all(bytes, len, Z_NO_COMPRESSION, out);
}

int gzip_expand(const void *bytes, size_t len, size_t limit, struct buf *out)
{
	z_stream stream = { .next_in = bytes };
	size_t start = out->len;
	int ret;

	if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
		abort(); /* out of memory */
	do {
		refill(&stream, len, out);
		ret = inflate(&stream, Z_NO_FLUSH);
		buf_set_len(out, out->len + STEP - stream.avail_out);
		/* Files joined by cat are one gzip file. A reset starts total_in again at 0. */
		if (ret == Z_STREAM_END && gzip_detect(stream.next_in, len - stream.total_in)) {
			len -= stream.total_in;
			ret = inflateReset(&stream);
		}
	} while (ret == Z_OK && out->len - start <= limit);
	inflateEnd(&stream);
	if (out->len - start > limit)
		return -EFBIG;
	return ret == Z_STREAM_END ? 0 : -EBADMSG;
}
