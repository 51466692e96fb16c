/* From the names of modes to what they collect. */
#pragma once

#include "collect/collect.h"
#include "model/request.h"

#define MODE_MAX_COLLECTORS 8

struct mode {
	char *name;
	json_t *params;
	const struct collector *collectors[MODE_MAX_COLLECTORS];
	size_t nr_collectors;
	bool required; /* given with -m, so that lacking it is an error and not a skip */
};

/* Starts as { 0 }. */
struct modes {
	struct mode *items;
	size_t count;
};

/* Those given with -m, or else the suite's. Looks at no machine; fails with FAULT_INPUT. */
int modes_resolve(const struct request *request, struct modes *modes, struct error *err);
void modes_free(struct modes *modes);

/* Whether this machine can collect it, as a collector's probe() tells. */
int mode_probe(const struct mode *mode, struct buf *limits, struct error *err);
