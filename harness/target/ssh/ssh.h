/* What the parts of the ssh transport share. */
#pragma once

#include "target/transport.h"
#include "util/spawn.h"

/* Scripts answer in lines of "MARK KEY VALUE", which tell their words from a login's chatter. */
#define SSH_MARK "@kgauge-ssh"
#define SSH_STATUS_OWN 255 /* ssh itself failed */

/* It comes first in the transport's state, so a deploy hook finds it at connection->state. */
struct ssh_client {
	const char *destination;
	struct strv argv;	   /* the program, and the options of every call */
	double timeout_seconds;	   /* for one command, or one stall of a transfer */
	const char *agent_boot_id; /* if set, the agent starts in no other boot */
};

/* Time limits for a host that may be going down, and for one that may be overloaded. */
#define SSH_HASTY "ServerAliveInterval=3 ServerAliveCountMax=5 ConnectTimeout=20"
#define SSH_PATIENT "ServerAliveInterval=15 ServerAliveCountMax=8 ConnectTimeout=60"

#define auto_transcript CLEANUP(transcript_free) struct transcript

int ssh_client_init(struct ssh_client *client, const char *destination, double timeout_seconds,
		    struct error *err);
/*
 * Adds the command line that has sh run the script with those arguments, which may be NULL. The
 * script may use $boot_id, and `say KEY VALUE`.
 */
void ssh_command_line(const struct ssh_client *client, const char *time_limits, const char *script,
		      const struct strv *arguments, struct strv *argv);
/* Runs such a script, as spawn_and_wait() does. */
int ssh_run(const struct ssh_client *client, const char *script, const struct strv *arguments,
	    struct transcript *transcript, struct error *err);
/* The same with input, and a time limit of its own. */
int ssh_feed(const struct ssh_client *client, const char *script, const struct strv *arguments,
	     const struct buf *input, double timeout_seconds, struct transcript *transcript,
	     struct error *err);
/* The value that the script said for that key, or NULL. The caller frees it. */
char *ssh_answer(const struct buf *output, const char *key);

/* What a word of the shell's expands to there, or NULL with FAULT_UNABLE. The caller frees it. */
char *ssh_expand(const struct ssh_client *client, const char *word, struct error *err);
/* The same for its boot id. Fails too if the host cannot be rebooted from here. */
char *ssh_boot_id(const struct ssh_client *client, struct error *err);
int ssh_check_architecture(const struct ssh_client *client, struct error *err);
/* A tarball of this program alone, which is made once; NULL after an error. */
const struct buf *ssh_pack_kgauge(struct error *err);
/* Runs a script in which "$kgauge" is a temporary copy of that. Fails if it cannot be copied.
 */
int ssh_run_kgauge(const struct ssh_client *client, const char *script, const struct buf *input,
		   double timeout_seconds, struct transcript *transcript, struct error *err);

struct ssh_wait {
	const char *old_boot_id;
	double seconds;
	bool expects_silence;	 /* so an answer from the old boot ends the wait too */
	const struct sink *sink; /* for activity(); may be NULL */

	bool rebooted;
	char new_boot_id[64]; /* if it has */
	bool answered;	      /* the last attempt; if not, `silence` says why */
	struct error silence;
};

/* Waits for another boot id. Fails only for a stop signal. */
int ssh_await_boot(const struct ssh_client *client, struct ssh_wait *wait, struct error *err);
/* Appends the text's last lines, if it has any. Returns -1. */
int ssh_quote(struct error *err, const struct buf *text);
