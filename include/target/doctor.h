/* What this machine has for reaching guests and other hosts, for `doctor`. */
#pragma once

#include "host/doctor.h"
#include "util/json.h"

/* Boots nothing and connects nowhere. */
void doctor_check_targets(struct doctor *doctor);
/* What `kgauge doctor` says on that host, as JSON; NULL after an error. */
json_t *doctor_ask_host(const char *destination, struct error *err);
/* Whether and how that host could boot a test kernel. Changes nothing there. */
void doctor_check_test_boots(struct doctor *doctor, const char *destination);
/* The same for this machine, with --here. */
void doctor_check_here(struct doctor *doctor);
