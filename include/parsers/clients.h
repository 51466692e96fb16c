/* The score of a workload, which may be several clients whose lines kg-clients has numbered. */
#pragma once

#include "parsers/output.h"

/*
 * As output_read_metrics(), and fails too unless some line matches `confirm`, which may be NULL.
 * With nr_clients above 0, each client must pass, and each spec says how their values combine.
 */
int clients_read_metrics(const struct output *output, unsigned int nr_clients,
			 const struct metric_specs *specs, const char *confirm, json_t *metrics,
			 json_t *units, struct error *err);
/* As output_cause_of_failure(). Where kg-clients names a client that failed, it is that one's. */
char *clients_cause_of_failure(const struct output *output) NEVER_NULL;
