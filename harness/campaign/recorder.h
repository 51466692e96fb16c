/* The sink of a campaign: it stores what is measured, and tells the observer how far that is. */
#pragma once

#include "campaign/campaign.h"
#include "runner/session.h"

#define ALL_FAILED                                                                                 \
	"every sample failed" /* starts the reason of such a run, if it came to its end */

/* How a stored run stood before this process took it up. */
struct standing {
	bool holds; /* false for a new run, and once its target has had a fault */
	enum run_status status;
	char *reason;
	size_t nr_boots;
	bool sequential, extended;
	json_t *request;
};

struct recorder {
	struct campaign *campaign;
	const struct observer *observer;
	struct sink sink;
	struct run_writer *writers[SIDES_MAX]; /* NULL until the side has begun */
	struct strv told;		       /* no notice is given twice */
	struct strv told_series, told_reasons; /* of failed samples */
	bool has_score;			       /* some sample of the campaign is ok */

	struct standing before[SIDES_MAX];
	bool refused;	     /* new samples could not join some side's run */
	double latest_start; /* of any sample of the campaign */

	unsigned int visit; /* the one in progress */
	uint64_t turn;	    /* the sides being measured */
	uint64_t struck; /* those that a fault would belong to: all, or the one whose sample it cut
			    off */
	size_t latest_side;    /* of the turn's latest sample */
	char *latest_reason;   /* why that failed, or NULL */
	bool turn_ended;       /* the target has told of the end of their boot or connection */
	bool begun[SIDES_MAX]; /* in the side's present boot or connection */

	unsigned int planned_rounds; /* 0 once the data decide when to stop */
	uint64_t budget_end_ns;
	uint64_t first_sample_ns;
	size_t nr_taken; /* by this process */
};

void recorder_init(struct recorder *recorder, struct campaign *campaign,
		   const struct observer *observer);
void recorder_notice(struct recorder *recorder, const char *format, ...) PRINTF_LIKE(2);
/* Takes hold of every stored run now, and tells each of `resume --more`. */
int recorder_claim(struct recorder *recorder, struct error *err);
void recorder_start_turn(struct recorder *recorder, uint64_t sides, unsigned int visit);
/* Gives each side of the turn a run, though its kernel is unknown until it comes up. */
int recorder_reserve(struct recorder *recorder, struct error *err);
/* Stores as failed whatever the struck sides lack of the job. */
int recorder_fail_boot(struct recorder *recorder, const struct job *job, struct error *fault,
		       struct error *err);
/* Marks the stored runs as never to be resumed. */
int recorder_abandon(struct campaign *campaign, struct error *err);
/* Gives each run its final status, after the error that ended the campaign or NULL, and frees. */
int recorder_finish(struct recorder *recorder, const struct error *ended_by, struct error *err);
