#include "image.h"

#include <endian.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>
#include <zstd.h>

#include "parsers/elf_notes.h"
#include "util/file.h"
#include "util/gzip.h"
#include "util/spawn.h"

#define UNPACK_TIMEOUT_SECONDS 120
#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"

/* Documentation/arch/x86/boot.rst, arch/arm64/booting.rst, and the PE format. */
enum {
	SECTOR_BYTES = 512,
	X86_SETUP_SECTS = 0x1f1,
	X86_PAYLOAD_OFFSET = 0x248,
	X86_PAYLOAD_LENGTH = 0x24c,
	ARM64_MAGIC = 0x38,
	PE_HEADER_POINTER = 0x3c,
	PE_NR_DIRECTORIES = 132, /* from the PE header */
	PE_CERTIFICATE_SIZE = 172,
	PE_CERTIFICATE_DIRECTORY = 4,
};

/* For the compressions that kgauge has no library for. */
static const struct {
	const char *magic, *command;
} unpackers[] = {
	{ "\xfd\x37zXZ", "xz -dc >&3" }, { "\x02\x21\x4c\x18", "lz4 -dc >&3" },
	{ "\x5d", "lzma -dc >&3" },	 { "BZh", "bzip2 -dc >&3" },
	{ "\x89LZO", "lzop -dc >&3" },
};

static bool has_at(const struct buf *bytes, size_t offset, const char *magic)
{
	return bytes->len >= offset + strlen(magic) &&
	       !memcmp(bytes->data + offset, magic, strlen(magic));
}

/* 0 past the end. */
static size_t le32_at(const struct buf *bytes, size_t offset)
{
	uint32_t value = 0;

	if (offset + sizeof(value) <= bytes->len)
		memcpy(&value, bytes->data + offset, sizeof(value));
	return le32toh(value);
}

bool image_is_arm64(const struct buf *image)
{
	return has_at(image, ARM64_MAGIC, "ARMd");
}

bool image_has_efi_stub(const struct buf *image)
{
	return has_at(image, 0, "MZ") && has_at(image, le32_at(image, PE_HEADER_POINTER), "PE");
}

bool image_is_signed(const struct buf *image)
{
	size_t header = le32_at(image, PE_HEADER_POINTER);

	return image_has_efi_stub(image) &&
	       le32_at(image, header + PE_NR_DIRECTORIES) > PE_CERTIFICATE_DIRECTORY &&
	       le32_at(image, header + PE_CERTIFICATE_SIZE);
}

/* Through a file, since a transcript keeps only the end of a long output. */
static void unpack_with(const char *command, const struct buf *packed, struct buf *out)
{
	CLEANUP(transcript_free) struct transcript said = { 0 };
	auto_close int fd = memfd_create("vmlinux", MFD_CLOEXEC);
	auto_strv argv = { 0 };
	struct error ignored;

	strv_split(&argv, "sh -c", " ");
	strv_add(&argv, command);
	if (fd >= 0 &&
	    !spawn_and_wait(&(struct spawn){ .argv = &argv, .fds[3] = fd }, packed,
			    UNPACK_TIMEOUT_SECONDS, &said, &ignored) &&
	    !said.status && !lseek(fd, 0, SEEK_SET))
		fd_read_all(fd, IMAGE_UNPACKED_MAX_BYTES, out);
}

/* The payload ends with its unpacked size, which only gzip counts as its own. */
void image_unpack_x86(const struct buf *image, bool runs_programs, struct buf *out)
{
	size_t start = ((le32_at(image, X86_SETUP_SECTS) & 0xff) + 1) * SECTOR_BYTES +
		       le32_at(image, X86_PAYLOAD_OFFSET);
	size_t len = le32_at(image, X86_PAYLOAD_LENGTH), size;
	struct buf packed;

	if (len <= sizeof(uint32_t) || start + len > image->len)
		return;
	packed = (struct buf){ .data = image->data + start, .len = len - sizeof(uint32_t) };
	size = le32_at(image, start + packed.len);
	if (gzip_detect(packed.data, len) &&
	    gzip_expand(packed.data, len, IMAGE_UNPACKED_MAX_BYTES, out))
		buf_free(out);
	if (has_at(&packed, 0, ZSTD_MAGIC) && size && size <= IMAGE_UNPACKED_MAX_BYTES &&
	    ZSTD_decompress(buf_reserve(out, size), size, packed.data, packed.len) == size)
		buf_set_len(out, size);
	for (size_t i = 0; runs_programs && i < ARRAY_SIZE(unpackers); i++) {
		if (has_at(&packed, 0, unpackers[i].magic))
			unpack_with(unpackers[i].command, &packed, out);
	}
}

/* An arm64 image has no ELF headers to lead to the notes, so they are found by their own. */
void image_find_build_ids(const struct buf *vmlinux, struct strv *ids)
{
	static const char type_and_name[] = "\3\0\0\0GNU";
	const size_t sizes = 2 * sizeof(uint32_t), longest = 2 * sizes + BUILD_ID_MAX_BYTES;

	for (size_t at = sizes; at < vmlinux->len; at++) {
		const char *found = memmem(vmlinux->data + at, vmlinux->len - at, type_and_name,
					   sizeof(type_and_name));
		char *id;

		if (!found)
			return;
		at = (size_t)(found - vmlinux->data);
		id = elf_notes_build_id(found - sizes, MIN(vmlinux->len - at + sizes, longest));
		if (id)
			strv_take(ids, id);
	}
}
