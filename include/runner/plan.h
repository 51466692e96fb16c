/* A plan: a suite's sweeps expanded for one machine. It owns all that it holds. */
#pragma once

#include "suite/suite.h"

struct plan {
	struct suite_point *cases; /* at least one; no two are equal in name and params */
	size_t nr_cases;
};

/*
 * Percentages are of nr_cpus, rounded down, and at least 1; with 0 CPUs they stay as written. A
 * point that then repeats an earlier one is dropped. Fails with FAULT_INPUT and leaves the plan
 * empty.
 */
int plan_expand(const struct suite *suite, unsigned int nr_cpus, struct plan *plan,
		struct error *err);
/* The same for a side that picks one value, as "NAME=VALUE", of some parameters. */
int plan_expand_side(const struct suite *suite, const struct strv *picks, unsigned int nr_cpus,
		     struct plan *plan, struct error *err);
void plan_free(struct plan *plan);
