/* gzip in memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "util/buf.h"

bool gzip_detect(const void *bytes, size_t len);
void gzip_compress(const void *bytes, size_t len, struct buf *out);
/* The same format, without compressing. */
void gzip_store(const void *bytes, size_t len, struct buf *out);
/* Returns 0, -EBADMSG for damaged or cut-off data, or -EFBIG past limit bytes of output. */
int gzip_expand(const void *bytes, size_t len, size_t limit, struct buf *out);
