/* Kernel releases, as `uname -r` prints them, in the order of their sources. */
#pragma once

#include <stdint.h>

#define RELEASE_VERSION_PARTS 4 /* 2.6.32.71 */
#define RELEASE_SUFFIX_PARTS 10

/* Each member counts only where those before it are equal. */
struct release {
	uint64_t version[RELEASE_VERSION_PARTS];
	uint64_t candidate; /* N of -rcN; UINT64_MAX for a release */
	uint64_t has_suffix;
	uint64_t suffix[RELEASE_SUFFIX_PARTS]; /* its numbers, but not those of `git describe` */
};

/* Any text is a release. One without a version stands before all others. */
struct release release_parse(const char *text);
/* As strcmp(). 0 if the names do not tell which is the later. */
int release_compare(const struct release *a, const struct release *b);
