/*
 * Changing what is stored. Neither function touches what a kgauge is still making, or anything
 * that a symlink inside the store leads to.
 */
#pragma once

#include "store/store.h"

/* What became of one run, or of a bisect's record. */
struct upkeep_entry {
	char *id;
	char *label;  /* as it was; NULL if none */
	char *kernel; /* the release; NULL for a bisect, or if unknown */
	const char *status;
	bool is_bisect;
	bool is_log;	/* of a boot that never became a run; its id is its file's name */
	char *spared;	/* why it was left alone, though selected; else NULL */
	uint64_t bytes; /* of disk space that pruning frees */
};

/* Starts as { 0 }, and must be freed even after an error. */
struct upkeep {
	struct upkeep_entry *entries; /* oldest first */
	size_t count;
	/* If what was asked for was not all done; the entries say why. */
	enum fault shortfall;
};

/*
 * Gives the runs that a name stands for a label, or none if that is NULL. The name is as for
 * store_select(), but its runs need not agree. A refusal comes before any change.
 */
int store_relabel(struct store *store, const char *name, const char *label, struct upkeep *done,
		  struct error *err);

/* A run is selected if it passes every test that is set. With none set, that is every run. */
struct prune_request {
	const struct strv *names; /* of runs, campaigns or bisects; any of them */
	const struct strv *statuses;
	const char *suite;
	double started_before; /* seconds since the epoch; NaN for any time */
	size_t nr_kept;	       /* the newest of those that the names, statuses and suite select */
	bool artifacts_only;
	bool dry_run;
};

/* The runs of a campaign, or of a bisect with its record, go together or not at all. */
int store_prune(struct store *store, const struct prune_request *request, struct upkeep *done,
		struct error *err);
void upkeep_free(struct upkeep *done);
