/* Lines up the sides' series on one host, or on one host a side. */
#pragma once

#include "compare/compare.h"

/* One case, as each side measured it. */
struct match {
	struct series_list *sides; /* empty where a side lacks or skipped it */
	const char **skipped;	   /* for each side: why, or NULL */
	const struct series *series;
	size_t first_row, end_row; /* its rows in the comparison, once there is one */
};

struct lineup {
	const char *host; /* NULL unless the comparison spans several */
	size_t nr_sides;
	struct run_set *runs;  /* borrowed, for each side; it may have none on this host */
	struct match *matches; /* the baseline's cases first */
	size_t nr_matches;
	const struct strv *only; /* the cases to match; NULL for all */
	const char *swept_param; /* cases match whatever their values of it; may be NULL */
};

/* Fills in the matches from the runs. Fails if one side's runs of a case ran different programs. */
int lineup_match(struct lineup *lineup, struct error *err);
void lineup_free(struct lineup *lineup);
/* Whether the side has the case, if only as skipped. */
bool match_has(const struct match *match, size_t side);

/* The series without the swept parameter. The caller owns its params, and no more. */
struct series lineup_key(const struct lineup *lineup, const struct series *series);
/* Adds the metrics to judge, which borrow their strings. `chosen` is NULL for the declared. */
void match_metrics(const struct lineup *lineup, const struct match *match,
		   const struct strv *chosen, struct series *all);
/* Fails if no side has one of the comparison's chosen cases or metrics. */
int check_choices(const struct comparison *comparison, struct error *err);

/* The last part of the name of what the sides sweep, or NULL. The caller frees it. */
char *sweep_of_sides(const struct run_set *sides, size_t nr_sides);
/* The parameter that every side has its own value of, or NULL. */
const char *sweep_param(const struct run_set *sides, size_t nr_sides);
/* Gives the loads their placings, once the rows are judged. */
void sweep_rank(struct comparison *comparison, const struct compare_options *options);

/* Each appends to the comparison. */
void differences_add(struct comparison *comparison, const struct lineup *lineup);
/* Once the rows are judged. */
void explanations_add(struct comparison *comparison, const struct lineup *lineups, size_t count);

void difference_free(struct difference *difference, size_t nr_sides);
void explanation_free(struct explanation *explanation);
/* Whether any of the series has it as a headline metric. */
bool list_declares(const struct series_list *list, const char *metric);
