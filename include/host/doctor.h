/* This machine as a place to measure, for `doctor`. */
#pragma once

#include <stddef.h>

#include "util/error.h"

enum finding_state {
	FINDING_OK,
	FINDING_WARNING,
	FINDING_MISSING
};

struct doctor_finding {
	const char *section;
	char *topic;
	enum finding_state state;
	char *detail; /* what is here */
	char *remedy; /* NULL if there is nothing to do */
};

/* Starts as { 0 }. */
struct doctor {
	const char *section; /* of the findings that are added next */
	struct doctor_finding *findings;
	size_t count;
};

/* Adds the findings about the machine. Changes nothing on it. */
void doctor_check_host(struct doctor *doctor);
/* Adds one finding; the format gives its detail. An ok finding keeps no remedy. */
void doctor_add(struct doctor *doctor, const char *topic, enum finding_state state,
		const char *remedy, const char *format, ...) PRINTF_LIKE(5);
/* The same from an error's text: the cause, then "; ", then the remedy. */
void doctor_add_cause(struct doctor *doctor, const char *topic, enum finding_state state,
		      const char *message);
void doctor_free(struct doctor *doctor);
