/*
 * Wake-up latency under load. A worker queues itself with its dispatcher and sleeps. The dispatcher
 * notes the time and wakes it. The worker then serves one request, and queues itself again.
 */
#pragma once

#include <stdbool.h>

#include "../workload.h"
#include "histogram.h"

#define NS_PER_US UINT64_C(1000)

struct options {
	unsigned int nr_dispatchers;
	unsigned int nr_workers; /* of each dispatcher */
	unsigned int seconds;
	unsigned int least_requests; /* the run goes on until there were this many */
	unsigned int footprint_kib;
	unsigned int nr_products;
	unsigned int sleep_us;
	bool locks;
	unsigned int late_every, late_us; /* both 0 unless the measurement is being checked */
};

struct results {
	struct histogram wakeups, requests;
	uint64_t elapsed_ns;
};

/* threads.c */
void run_threads(const struct options *options, struct results *results);

/* request.c */

/* One worker's data: three square matrices. */
struct matrices {
	size_t side;
	uint64_t *cells;
};

void matrices_init(struct matrices *matrices, unsigned int footprint_kib);
void request_serve(const struct options *options, const struct matrices *matrices);
void sleep_us(unsigned int us);
