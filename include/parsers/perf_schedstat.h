/* The files of `perf sched stats record`, turned back into two texts of /proc/schedstat. */
#pragma once

#include "parsers/perf_file.h"

/*
 * Reads an open file to its end, and appends to both texts. Where the domains' masks are unknown
 * the texts have only CPU lines, and the file gains a warning. Errors do not name the file.
 */
int perf_schedstat_read(struct perf_file *file, struct buf *before, struct buf *after,
			struct error *err);
