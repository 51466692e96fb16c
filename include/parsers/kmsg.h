/* The kernel's log: the records of /dev/kmsg, and which messages tell of a fault. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct kmsg_record {
	bool from_kernel;    /* not written by a program */
	uint64_t time_us;    /* since boot */
	const char *message; /* points into the line; the kernel has escaped what is not ASCII */
};

/* Takes "4,812,5140900,-;text". Refuses anything else, such as a record's " KEY=value" lines. */
bool kmsg_parse_record(const char *line, struct kmsg_record *record);
/* Whether the message opens the report of an oops, WARN, lockup, stall, OOM kill or the like. */
bool kmsg_is_warning(const char *message);
