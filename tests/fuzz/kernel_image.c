/* A kernel that is to be installed: as a bzImage, and as one that is not packed. */
#include <string.h>

#include "fuzz/fuzz.h"
#include "target/machine/image.h"

bool fuzz_kernel_image(const char *bytes, size_t len)
{
	const struct buf image = { .data = (char *)bytes, .len = len };
	auto_buf vmlinux = { 0 };
	auto_strv ids = { 0 };

	fuzz_require(!image_is_signed(&image) || !memcmp(bytes, "MZ", 2), "signed, but no PE file");
	image_unpack_x86(&image, false, &vmlinux);
	image_find_build_ids(vmlinux.len ? &vmlinux : &image, &ids);
	for (size_t i = 0; i < ids.count; i++)
		fuzz_require(*ids.items[i] &&
				     !ids.items[i][strspn(ids.items[i], "0123456789abcdef")],
			     ids.items[i]);
	return ids.count;
}
