/* The report of `doctor`. */
#pragma once

#include "host/doctor.h"
#include "output/writer.h"

#define VIEW_DOCTOR PARTS_BASIC
struct document *view_doctor(const struct doctor_finding *findings, size_t count) NEVER_NULL;
enum finding_state finding_state_named(const char *name);
