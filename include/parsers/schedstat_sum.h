/* Adds deltas up one at a time, in 64 bits, in memory that does not grow with their number. */
#pragma once

#include "parsers/schedstat.h"

/* Starts as { 0 }. */
struct schedstat_sum {
	size_t nr_parts;
	uint64_t elapsed_jiffies;
	bool gate_was_off;		 /* in some part, for some of the time */
	struct schedstat_cpu_sum **cpus; /* by id */
};

void schedstat_sum_add(struct schedstat_sum *sum, const struct schedstat_delta *part);
/*
 * Puts the sums in place of the delta's values, and works out its totals and levels anew. The
 * delta is one of the parts, or spans them all. The domains of a CPU that was absent from a part,
 * or rebuilt in one, become reset; an absent CPU keeps the delta's own CPU values.
 */
int schedstat_sum_apply(const struct schedstat_sum *sum, struct schedstat_delta *delta,
			struct error *err);
void schedstat_sum_free(struct schedstat_sum *sum);
