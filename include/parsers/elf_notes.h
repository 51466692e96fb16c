/* A sequence of ELF notes in this machine's byte order, as in /sys/kernel/notes. */
#pragma once

#include <stddef.h>

#define BUILD_ID_MAX_BYTES 64

/* The GNU build id in lower-case hex, for the caller to free; NULL if no whole one is there. */
char *elf_notes_build_id(const void *bytes, size_t len);
