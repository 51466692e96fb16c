/*
 * How a remote target is reached. A transport starts the machine if it must, and then
 * `kgauge agent` there, in the directory where workloads are to start. target.c then talks to the
 * agent over its standard input and output, which must carry all 8 bits.
 */
#pragma once

#include "target/target.h"

struct link {
	int to_agent, from_agent; /* may be one descriptor; the transport owns them */
	int log_fd;		  /* the console, or ssh's stderr; -1 once it has ended */
	struct buf log;		  /* what has been read from it */
	struct buf outbox;	  /* to send; connect() may put in what must precede the agent */
	struct buf preamble;	  /* the lines that came before the agent's first */
	double start_seconds;	  /* the limit on silence until then; connect() may raise it */
	bool greeted;		  /* the agent has spoken */
};

enum link_fault {
	LINK_CLOSED,  /* the agent's output ended */
	LINK_SILENT,  /* nothing came within the time limit */
	LINK_GARBLED, /* a message was cut off or damaged */
	LINK_DOOMED,  /* is_doomed() said so */
};

struct connection {
	const struct request *request;
	const struct side *side;
	const struct sink *sink; /* for notice() and activity() */
	void *state;		 /* the transport's own, NULL at first */
	void *deployment;	 /* the same, for a transport that wraps another */
	char *config_text; /* prepare() may set it: the kernel's config, if the machine lacks it */
	struct link link;
};

struct transport {
	const char *log_name; /* under which the log is kept with the run */
	/* Once, before any side boots: refuses what it can, and builds what it needs. */
	int (*prepare)(struct connection *connection, struct error *err);
	/* Fills in the link's descriptors. It need not wait for the agent. */
	int (*connect)(struct connection *connection, struct error *err);
	/* May be NULL. After the log grew from that offset: is the machine beyond hope? */
	bool (*is_doomed)(const struct buf *log, size_t from);
	/*
	 * Sets FAULT_UNABLE, with the cause and the remedy; target.c adds the log's last lines.
	 * Returns true if the kernel is known to be at fault, so that the sample in progress counts
	 * as failed.
	 */
	bool (*explain)(struct connection *connection, enum link_fault fault, struct error *err);
	/* May be NULL. Corrects and adds to what the agent said of the machine. */
	void (*describe)(const struct connection *connection, struct run *description);
	/* May be NULL. Around each sample: add to it what the machine cannot see itself. */
	void (*sample_begins)(struct connection *connection);
	void (*sample_ended)(struct connection *connection, struct sample *sample);
	/* After every attempt to connect, even a failed one: closes the link, and reaps. */
	void (*disconnect)(struct connection *connection);
	/* After prepare(), even a failed one. */
	void (*release)(struct connection *connection);
};

/* Adds to the log what comes until a gap of that length, or for a few seconds at most. */
void link_drain_log(struct link *link, double gap_seconds);

/* For the table in kinds.c. */
extern const struct transport qemu_transport, ssh_transport, machine_transport, here_transport;
int qemu_count_cpus(const struct side *side, unsigned int *nr_cpus, struct error *err);
void qemu_name_host(json_t *host);
int ssh_reboot(struct connection *connection, struct error *err);
int machine_deploy(struct connection *connection, struct error *err);
int here_deploy(struct connection *connection, struct error *err);
