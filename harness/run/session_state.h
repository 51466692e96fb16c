/* A session's inside, shared by its set-up (session.c) and its rounds (rounds.c). */
#pragma once

#include "host/identity.h"
#include "program.h"
#include "run/session.h"
#include "trial.h"

struct session_side {
	struct program *programs; /* one for each case; NULL until the side's first job */
	uint64_t *setup_ns;	  /* for each mode, a running mean of its set-up time */
};

/* Series are numbered case by case, and within a case mode by mode. */
struct session {
	const struct request *request;
	struct knobs *knobs;
	struct noise_probe *noise;
	struct identity identity;
	struct plan plan;
	struct modes modes;
	char **case_skips; /* for each case, why it cannot run here, or NULL */
	char **mode_skips;
	struct session_side *sides;
};

/* Why the series cannot run, or NULL. The caller frees it. */
char *session_skip_reason(const struct session *session, size_t side, size_t plan_case,
			  size_t mode);
struct trial session_trial(const struct session *session, size_t side, size_t plan_case,
			   size_t mode);
int session_warm_up(struct session *session, const struct job *job, struct error *err);
int session_take_rounds(struct session *session, const struct job *job, const struct sink *sink,
			struct error *err);
