#include "capture.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define KEPT_BYTES ((size_t)4 << 20) /* at least, at each end */
#define READ_BYTES ((size_t)64 << 10)

bool capture_read(struct capture *capture, int fd)
{
	static char bytes[READ_BYTES];
	struct buf *tail = &capture->tail;
	ssize_t got = read(fd, bytes, sizeof(bytes));

	if (got <= 0)
		return false;
	buf_add(capture->head.len < KEPT_BYTES ? &capture->head : tail, bytes, (size_t)got);
	if (tail->len >= 2 * KEPT_BYTES) {
		capture->dropped += tail->len - KEPT_BYTES;
		memmove(tail->data, tail->data + tail->len - KEPT_BYTES, KEPT_BYTES);
		buf_set_len(tail, KEPT_BYTES);
	}
	return true;
}

struct output_stream capture_stream(const struct capture *capture)
{
	return (struct output_stream){ .head = capture->head.data,
				       .head_len = capture->head.len,
				       .dropped = capture->dropped,
				       .tail = capture->tail.data,
				       .tail_len = capture->tail.len };
}

char *capture_cause(const struct capture *err, const struct capture *out)
{
	const struct capture *capture = err->head.len || !out ? err : out;
	const struct buf *end = capture->tail.len ? &capture->tail : &capture->head;

	return text_last_lines(end->data, end->len, 1, "");
}

void capture_keep(const struct capture *capture, const char *name, struct artifacts *artifacts)
{
	struct buf *kept;

	if (!capture->head.len)
		return;
	kept = artifacts_add(artifacts, name);
	buf_add(kept, capture->head.data, capture->head.len);
	if (capture->dropped)
		buf_printf(kept, "\n[kgauge dropped %" PRIu64 " bytes here]\n", capture->dropped);
	buf_add(kept, capture->tail.data, capture->tail.len);
}

void capture_free(struct capture *capture)
{
	buf_free(&capture->head);
	buf_free(&capture->tail);
}
