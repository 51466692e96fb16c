/* Text as editors and shells save it. iconv() would need modules that a bundle lacks. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

void encoding_put_utf8(struct buf *out, uint32_t code_point);
/* Whether it is UTF-16 or UTF-32. Without a byte-order mark, it must start with ASCII. */
bool encoding_is_wide(const char *bytes, size_t len);
/*
 * Adds the text as UTF-8 with LF line endings, and without its byte-order mark or the end-of-file
 * mark of DOS. Bytes of a text that is not wide are not checked.
 */
void encoding_decode(const char *bytes, size_t len, struct buf *out);
/* The same in place. Text that needs no change is not copied. */
void encoding_normalise(struct buf *text);
