/* What the built-in workloads share. Each is a program of its own, and links only the C library. */
#pragma once

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define EXIT_USAGE 2
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

/* Ends every thread at once. Works on the smallest stack, where fprintf(stderr) does not. */
__attribute__((format(printf, 2, 3), noreturn)) static inline void die(int status,
								       const char *format, ...)
{
	char cause[768], line[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	snprintf(line, sizeof(line), "%s: %s\n", program_invocation_short_name, cause);
	fputs(line, stderr);
	_exit(status);
}

static inline void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		die(EXIT_FAILURE, "out of memory for %zu x %zu bytes", count, size);
	return memory;
}

static inline unsigned int parse_count(const char *what, const char *text, unsigned int limit)
{
	unsigned long long value = strtoull(text, NULL, 10);

	if (text[strspn(text, "0123456789")] || value < 1 || value > limit)
		die(EXIT_USAGE, "%s must be a whole number from 1 to %u, not '%s'", what, limit,
		    text);
	return (unsigned int)value;
}

static inline uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* The originals' result lines are cut to a millisecond, so this one goes before them. */
static inline void print_elapsed(FILE *stream, uint64_t elapsed_ns)
{
	fprintf(stream, "Elapsed: %" PRIu64 ".%09" PRIu64 " s\n", elapsed_ns / NS_PER_SECOND,
		elapsed_ns % NS_PER_SECOND);
}
