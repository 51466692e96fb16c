/* kgauge without its DWARF, which is most of it and would travel again after every boot. */
#include <link.h>
#include <string.h>

#include "mirror.h"
#include "util/text.h"

#define NATIVE_CLASS (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32)

static bool holds(const struct buf *file, uint64_t offset, uint64_t size)
{
	return offset <= file->len && size <= file->len - offset;
}

static void align(struct buf *out)
{
	buf_repeat(out, '\0', -out->len % sizeof(void *));
}

/* What is loaded keeps its place, and the symbols stay for profiles. */
static bool copy_sections(const struct buf *file, ElfW(Ehdr) * header, ElfW(Shdr) * sections,
			  struct buf *out)
{
	const uint64_t names = sections[header->e_shstrndx].sh_offset;
	size_t loaded = header->e_phoff + (size_t)header->e_phnum * header->e_phentsize;

	for (const ElfW(Shdr) *at = sections; at < sections + header->e_shnum; at++) {
		if (at->sh_type == SHT_NOBITS)
			continue;
		if (!holds(file, at->sh_offset, at->sh_size) || !holds(file, names, at->sh_name))
			return false;
		if (at->sh_flags & SHF_ALLOC && at->sh_offset + at->sh_size > loaded)
			loaded = at->sh_offset + at->sh_size;
	}
	if (loaded < sizeof(*header) || loaded > file->len)
		return false;
	buf_add(out, file->data, loaded);
	for (ElfW(Shdr) *at = sections; at < sections + header->e_shnum; at++) {
		const uint64_t from = at->sh_offset;

		if (at->sh_type == SHT_NOBITS || from < loaded)
			continue;
		align(out);
		at->sh_offset = out->len;
		if (text_after(file->data + names + at->sh_name, ".debug_"))
			*at = (ElfW(Shdr)){ .sh_type = SHT_NULL };
		buf_add(out, file->data + from, at->sh_size);
	}
	return true;
}

bool strip_debug(const struct buf *file, struct buf *out)
{
	auto_free ElfW(Shdr) *sections = NULL;
	ElfW(Ehdr) header;
	size_t table_bytes;

	if (!holds(file, 0, sizeof(header)))
		return false;
	memcpy(&header, file->data, sizeof(header));
	table_bytes = header.e_shnum * sizeof(*sections);
	if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != NATIVE_CLASS || header.e_shstrndx >= header.e_shnum ||
	    !holds(file, header.e_shoff, table_bytes))
		return false;
	sections = memcpy(xcalloc(1, table_bytes), file->data + header.e_shoff, table_bytes);
	if (!copy_sections(file, &header, sections, out))
		return false;
	align(out);
	header.e_shoff = out->len;
	memcpy(out->data, &header, sizeof(header));
	buf_add(out, sections, table_bytes);
	return true;
}
