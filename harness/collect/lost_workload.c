#include "lost_workload.h"

#include "base/clock.h"

#define LEAST_FOLLOWED_SHARE 0.1
#define LEAST_TRUSTED_SECONDS 0.2

bool lost_workload(double seen_seconds, double cpu_seconds)
{
	return cpu_seconds > LEAST_TRUSTED_SECONDS &&
	       seen_seconds < cpu_seconds * LEAST_FOLLOWED_SHARE;
}

bool clock_lost_workload(uint64_t seen_ns, const struct sample *sample)
{
	return lost_workload(ns_to_seconds(seen_ns), sample_metric(sample, "user_time") +
							     sample_metric(sample, "system_time"));
}

bool events_lost_workload(const struct counters *counters, const struct sample *sample)
{
	uint64_t enabled_ns = 0;

	for (size_t i = 0; i < counters->count; i++) {
		if (counters->counts[i].enabled_ns > enabled_ns)
			enabled_ns = counters->counts[i].enabled_ns;
	}
	return clock_lost_workload(enabled_ns, sample);
}
