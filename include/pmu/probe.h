/*
 * Whether performance events work here. libpfm4 goes by the CPU model and so names PMUs that a
 * hypervisor hides: only opening an event and seeing it count proves anything.
 */
#pragma once

#include "host/checkup.h"

enum event_access {
	EVENTS_COUNT,	  /* in user and kernel mode */
	EVENTS_USER_ONLY, /* kernel mode is denied */
	EVENTS_DENIED,
	EVENTS_ABSENT,
	EVENTS_IDLE /* they open, but count nothing */
};

struct event_support {
	enum event_access access;
	char *detail; /* what happened */
	char *remedy; /* NULL for EVENTS_COUNT */
};

struct pmu_probe {
	char *core_pmu; /* as libpfm4 has it, such as "skx (Intel Skylake X)"; NULL if unknown */
	struct event_support software;
	struct event_support hardware;
};

/* Tries an event of each kind on this process. */
void pmu_probe_read(struct pmu_probe *probe);
void pmu_probe_free(struct pmu_probe *probe);
/* Probes, and adds the findings "core PMU", "software events" and "hardware events". */
void pmu_checkup(struct checkup *checkup);
