/* What lies inside a kernel image. Any bytes will do. */
#pragma once

#include "util/buf.h"

#define IMAGE_UNPACKED_MAX_BYTES ((size_t)1 << 30)

bool image_is_arm64(const struct buf *image);
bool image_has_efi_stub(const struct buf *image);
/* Whether it has a signature for Secure Boot; not whether anyone trusts it. */
bool image_is_signed(const struct buf *image);
/* Leaves `out` empty if it cannot. All but gzip and zstd take a program. */
void image_unpack_x86(const struct buf *image, bool runs_programs, struct buf *out);
/* Adds those of an unpacked kernel: its own, and its vDSOs'. */
void image_find_build_ids(const struct buf *vmlinux, struct strv *ids);
