/* Measuring on this machine. A session holds the machine's lock from open to close. */
#pragma once

#include "runner/collect.h"
#include "suite/request.h"

/* A stretch of measuring: some rounds of some sides, interleaved. */
struct job {
	size_t first_side, nr_sides;
	unsigned int first_round, nr_rounds;
	unsigned int visit;
	/*
	 * [side][series]: a string with 'y' for each stored round from first_round on. May end
	 * early. A side that has null here sits the job out.
	 */
	json_t *stored;
};

/* Where a session's results go. An error from a hook ends the job. */
struct sink {
	void *context;
	/*
	 * Once for each side, before anything runs. The description has the host, kernel,
	 * conditions, side options, this boot, and series without samples, but for skipped ones.
	 * The hook takes it over. config_text may be NULL.
	 */
	int (*begin)(void *context, size_t side, struct run *description, const char *config_text,
		     struct error *err);
	/* The hook may move the sample's content elsewhere. */
	int (*sample)(void *context, size_t side, size_t series, struct sample *sample,
		      const struct artifacts *artifacts, struct error *err);
	/* Something that the user should know, such as a mode that works only in part. */
	void (*notice)(void *context, const char *text);
	/* Only from remote targets: what goes on between samples, such as "rebooting box". */
	void (*activity)(void *context, const char *text);
	/*
	 * May be NULL. Before a sample, whose round, visit, position and boot are filled in. In a
	 * job of several sides also before a warm-up, with the sample that it leads to.
	 */
	int (*starting)(void *context, size_t side, size_t series, const struct sample *sample,
			struct error *err);
	/*
	 * Only from remote targets, when the side's boot or connection ends: its log, and what went
	 * wrong, or NULL. The hook adds to the fault where the log is kept.
	 */
	void (*ended)(void *context, size_t side, const char *log_name, const struct buf *log,
		      struct error *fault);
};

struct session;

/* Whatever can be refused without looking at a machine. Fails with FAULT_INPUT. */
int request_check(const struct request *request, struct error *err);

/* Whether the side could execute that program on this machine. Fails with FAULT_INPUT. */
int session_check_command(const char *name, const struct side *side, const char *directory,
			  struct error *err);

/* Describes a side as far as the request tells. Percentages in its params are not resolved. */
struct run *session_describe_unbooted(const struct request *request, size_t side) NEVER_NULL;

struct identity;

/*
 * Why the side would skip the case, as far as this machine tells without a session; else NULL.
 * `here` is NULL for a guest, which has our programs but not our kernel. The caller frees it.
 */
char *session_foresee_skip(const struct suite_point *point, const struct side *side,
			   const char *directory, const struct identity *here);

/*
 * Needs the supervisor (runner/supervisor.h). The request and the sink must outlive the session.
 * fallback_config_text, which may be NULL, stands in for a kernel config that the machine does not
 * have. Close it even after an error.
 */
int session_open(const struct request *request, const char *fallback_config_text,
		 const struct sink *sink, struct session **result, struct error *err);
/* A side's first job checks that its options work here, announces it, and warms it up. */
int session_run(struct session *session, const struct job *job, struct error *err);
/* Accepts NULL. */
void session_close(struct session *session);
