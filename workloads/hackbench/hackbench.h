/* Groups of senders and receivers that pass small messages, as in rt-tests' hackbench. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#include "../workload.h"

enum transport {
	TRANSPORT_SOCKET,
	TRANSPORT_PIPE,
	TRANSPORT_INET
};

struct options {
	unsigned int groups;
	unsigned int fds; /* in each group: channels, receivers and senders */
	unsigned int loops;
	unsigned int message_bytes;
	enum transport transport;
	bool threads;
	bool fifo;
};

static inline size_t count_workers(const struct options *options)
{
	return (size_t)options->groups * options->fds * 2;
}

struct channel {
	int read_fd;
	int write_fd;
};

struct channel channel_open(enum transport transport);
/* Each moves all the bytes, or ends the process. */
void channel_read(int fd, char *bytes, size_t len);
void channel_write(int fd, const char *bytes, size_t len);

struct worker {
	const struct options *options;
	struct channel ready; /* each worker writes a byte to it */
	struct channel wake;  /* all poll it for the one byte that starts the run */
	bool sends;
	const struct channel *channels; /* a sender's whole group, or a receiver's own */
	char *message;
	pthread_t thread;
};

void worker_run(const struct worker *worker);

/* Workers as threads or processes. No process outlives a failure, a signal or its parent. */
void tasks_prepare(const struct options *options);
void tasks_start(struct worker *worker);
/* Call it once all have started. */
void tasks_await_ready(const struct options *options, struct channel ready);
/* Returns only if every worker succeeded. */
void tasks_reap(const struct options *options, struct worker *workers);
void tasks_free(const struct options *options, struct worker *workers);
/* Ends the workers, then the program, with the cause and the text of errno. */
__attribute__((noreturn)) void tasks_abort(const char *cause);
