/*
 * Running tools such as QEMU, ssh and git. Workloads go through runner/supervisor.h instead. A
 * child is killed when kgauge dies, however that happens.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "util/buf.h"

#define SPAWN_MAX_FDS 6

struct spawn {
	const struct strv *argv; /* a bare argv[0] is looked up in PATH */
	const char *directory;	 /* NULL for ours */
	const struct strv *env;	 /* "NAME=VALUE", added to ours; may be NULL */
	/* fds[N] becomes its descriptor N. 0 means /dev/null for the first three, else none. */
	int fds[SPAWN_MAX_FDS];
	/* Stay in our process group, so as to ask for a password. Ctrl-C then reaches it too. */
	bool uses_terminal;
};

struct child {
	pid_t pid;     /* 0 before it starts and once it is reaped */
	char name[32]; /* for the debug log */
	bool leads_group;
	int status; /* from wait(), once it is reaped */
};

/* Fails with FAULT_UNABLE if the program cannot be executed. */
int child_start(const struct spawn *spawn, struct child *child, struct error *err);
/* Reaps it if it ends by the deadline; 0 only looks. Returns whether it is gone. */
bool child_wait(struct child *child, uint64_t deadline_ns);
/* Sends SIGTERM, and SIGKILL after the grace, to its whole group if it has one. Reaps it. */
void child_stop(struct child *child, double grace_seconds);
/* "exit status 3" or "signal 11 (Segmentation fault)". */
char *child_describe_status(int status) NEVER_NULL;

/* Starts as { 0 }. Of each stream, the last 16 MiB or more are kept. */
struct transcript {
	struct buf out, err;
	int status;
	bool timed_out; /* it was killed */
};

/*
 * Runs a tool to its end, feeding it the input, which may be NULL. The first three fds are ignored.
 * A bad status or a time-out (0: none) is no error; a stop signal is.
 */
int spawn_and_wait(const struct spawn *spawn, const struct buf *input, double timeout_seconds,
		   struct transcript *transcript, struct error *err);
void transcript_free(struct transcript *transcript);
