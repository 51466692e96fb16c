/* What else happened on the machine during a sample. */
#pragma once

#include "base/json.h"

struct noise_probe;

/* Keeps open whichever sources the machine has. */
struct noise_probe *noise_open(void) NEVER_NULL;
void noise_begin(struct noise_probe *probe);
/*
 * Sets the keys of struct sample's noise that the machine tells, for the time since
 * noise_begin(). own_cpu_seconds is the user and system time of the workload and its
 * descendants; if it is NaN, other_cpu_time is left out.
 */
void noise_end(struct noise_probe *probe, double own_cpu_seconds, json_t *noise);
/* Accepts NULL. */
void noise_close(struct noise_probe *probe);
