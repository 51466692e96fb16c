/*
 * The keeper is a small process that starts every workload and adopts all of its descendants. It
 * exists for two reasons. When kgauge is killed outright, the keeper still ends the workload.
 * And a workload forked from kgauge itself would pay, in its time and its peak memory, for a
 * copy of a heap that grows with every sample.
 */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "base/buf.h"
#include "model/request.h"

/* Call it early, while this process is small. A second call does nothing. */
int keeper_start(struct error *err);
void keeper_stop(void);

struct launch {
	const char *program; /* the path to execute */
	const char *directory;
	const struct strv *argv;
	const struct strv *env;
	const char *policy; /* as in struct side; NULL to inherit */
	const char *cpus;
};

struct ending {
	int status;	     /* from wait() */
	struct rusage usage; /* with its orphans; only the times, switches and ru_maxrss */
	uint64_t start_ns;   /* just before exec; 0 if it never got there */
	uint64_t end_ns;
	int exec_errno;		  /* 0 if exec worked */
	unsigned int nr_leftover; /* descendants that outlived it and were killed */
};

/*
 * Forks the workload and holds it just before exec, with standard input from /dev/null. After
 * success, keeper_reap() must follow. FAULT_UNABLE if its policy, CPUs or directory are refused.
 */
int keeper_hold(const struct launch *launch, pid_t *pid, struct error *err);
void keeper_release(void);
/* Kills the workload and its descendants. */
void keeper_kill(void);
/* Waits until the workload and all of its descendants are gone. */
int keeper_reap(struct ending *ending, struct error *err);

/* For poll(): the workload's two streams, which never block, and one that tells that it ended. */
struct keeper_fds {
	int out, err, ended;
};

struct keeper_fds keeper_fds(void);
