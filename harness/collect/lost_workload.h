/* The kernel takes all events off a task that executes a set-user-ID program. */
#pragma once

#include "model/run.h"
#include "pmu/events.h"

#define LOST_WORKLOAD_REASON                                                                       \
	"the events missed most of the CPU time, as after a set-user-ID program such as sudo; run kgauge as that user"

/* Below this share of a CPU time that is long enough to trust, the events were taken off. */
#define LEAST_FOLLOWED_SHARE 0.1
#define LEAST_TRUSTED_SECONDS 0.2

/* For counters that follow a task. */
static inline bool events_lost_workload(const struct counters *counters,
					const struct sample *sample)
{
	double cpu_seconds =
		sample_metric(sample, "user_time") + sample_metric(sample, "system_time");
	uint64_t enabled_ns = 0;

	for (size_t i = 0; i < counters->count; i++) {
		if (counters->counts[i].enabled_ns > enabled_ns)
			enabled_ns = counters->counts[i].enabled_ns;
	}
	return cpu_seconds > LEAST_TRUSTED_SECONDS &&
	       (double)enabled_ns / 1e9 < cpu_seconds * LEAST_FOLLOWED_SHARE;
}
