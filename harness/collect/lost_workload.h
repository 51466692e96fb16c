/* The kernel takes all events off a task that executes a set-user-ID program. */
#pragma once

#include "model/run.h"
#include "pmu/events.h"

#define LOST_WORKLOAD_REASON                                                                       \
	"the events missed most of the CPU time, as after a set-user-ID program such as sudo; run kgauge as that user"

/* Whether events that saw only so much of the workload's CPU time must have been taken off. */
bool lost_workload(double seen_seconds, double cpu_seconds);
/* The same, against the sample's user and system time. */
bool clock_lost_workload(uint64_t seen_ns, const struct sample *sample);
/* For counters that follow a task. */
bool events_lost_workload(const struct counters *counters, const struct sample *sample);
