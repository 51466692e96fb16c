/*
 * Which patches of a series made its change. Each side is a build, from the base to the tip, and a
 * span is what lies between two of them. A span that moved is halved, and one that did not is left.
 * All of this follows from the stored runs, so the same code steers, resumes and reports.
 * docs/statistics.md gives the method.
 */
#pragma once

#include "compare/compare.h"
#include "suite/request.h"

enum span_state {
	SPAN_OPEN,  /* it needs more samples */
	SPAN_QUIET, /* it holds little or none of the change */
	SPAN_MOVED,
};

struct span {
	size_t first, last; /* sides */
	enum span_state state;
	bool is_single; /* no side that works lies between them */
	bool is_halved;
	double alpha_share;
	size_t nr_steps; /* that both sides took */
	/* Of those steps alone. Without rows if there are none. */
	struct comparison comparison;
	struct run runs[2], *pointers[2];
	struct run_set sets[2];
};

struct search_rules {
	struct compare_options options;
	double precision;
	/* For the tip against the base, and with `every_patch`, for each patch: */
	size_t least_steps;
	size_t most_steps; /* unless a row seems to have moved */
	bool every_patch;
};

struct search {
	struct span *
		*spans; /* the tip against the base, and then the rest, each before its halves */
	size_t nr_spans;
	bool wanted[SIDES_MAX]; /* in the next step */
	bool broken[SIDES_MAX]; /* it fails where the base and the tip work */
};

/* A side's run is NULL until it has begun. The runs must outlive the search. */
void search_make(struct search *search, struct run *const *runs, size_t nr_sides,
		 const struct search_rules *rules);
void search_free(struct search *search);
/* Its row of the same case and metric, or NULL. */
const struct change *span_find_row(const struct span *span, const struct change *like);
/* Whether only one of its sides gives a score, and the other fails. */
bool fails_on_one_side(const struct change *row);
/* Whether it is `better` or `worse`, or fails on one side. */
bool is_finding(const struct change *row);
