/* Telling whether a patch changed a program, and not just where its lines are. */
#include <fcntl.h>
#include <gelf.h>

#include "source/builds.h"
#include "util/file.h"
#include "util/text.h"

/* A program is what gets loaded. A module is linked first, so it needs its other sections too. */
static bool decides_behaviour(const GElf_Ehdr *file, const GElf_Shdr *section, const char *name)
{
	if (!name || text_is_one_of(name, ".note.gnu.build-id .notes __bug_table"))
		return !name;
	if (file->e_type != ET_REL)
		return section->sh_flags & SHF_ALLOC;
	return !text_after(name, ".debug") && !text_after(name, ".rela.debug");
}

static bool list_sections(Elf *elf, struct buf *list)
{
	GElf_Ehdr file;
	size_t names;

	if (!gelf_getehdr(elf, &file) || elf_getshdrstrndx(elf, &names))
		return false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const Elf_Data *data = elf_rawdata(section, NULL);
		char hash[SHA256_HEX_SIZE] = "";
		GElf_Shdr header;

		if (!data || !gelf_getshdr(section, &header))
			return false;
		if (!decides_behaviour(&file, &header, elf_strptr(elf, names, header.sh_name)))
			continue;
		if (data->d_buf)
			sha256_hex(data->d_buf, data->d_size, hash);
		buf_printf(list, "%ju %ju %ju %s\n", (uintmax_t)file.e_entry,
			   (uintmax_t)header.sh_addr, (uintmax_t)header.sh_size, hash);
	}
	return list->len > 0;
}

char *file_fingerprint(const char *path)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char hash[SHA256_HEX_SIZE];
	auto_buf sections = { 0 };
	bool is_elf;
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	is_elf = elf && list_sections(elf, &sections);
	elf_end(elf);
	if (is_elf)
		sha256_hex(sections.data, sections.len, hash);
	else if (file_sha256(path, hash))
		return NULL;
	return xstrdup(hash);
}
