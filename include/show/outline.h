/*
 * Arranges measurements for a table: those of one case, mode and metric stand together under a
 * heading that says once what they share, and each is labelled with what sets it apart. A case
 * that is not swept has one heading for all of its metrics.
 */
#pragma once

#include "output/document.h"
#include "result/run.h"

struct outline_entry {
	const struct series *series;
	const char *metric; /* NULL if the row is about the whole series */
	enum better better;
	size_t index; /* the caller's own */

	/* From outline_arrange(): */
	char *heading; /* only on the first of a group */
	char *label;
	char *name; /* short, but enough to find the row from outside the table */
};

/* Starts as { 0 }, and borrows what is added. */
struct outline {
	struct outline_entry *entries;
	size_t count;
	size_t room;	    /* for a label, if that is less than usual; else 0 */
	bool names_metrics; /* in every name, though the series declares only one */
};

#define auto_outline CLEANUP(outline_free) struct outline

void outline_add(struct outline *outline, const struct series *series, const char *metric,
		 enum better better, size_t index);
/* Sorts the entries into groups, otherwise keeping their order, and words them. */
void outline_arrange(struct outline *outline);
/* Starts the entry's row, after its heading if it has one. */
void outline_start_row(struct table *table, const struct outline_entry *entry);
void outline_free(struct outline *outline);
