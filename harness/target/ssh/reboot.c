/* Running a side's --boot command, and waiting for the boot that follows. */
#include "ssh.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/clock.h"
#include "util/log.h"
#include "util/paths.h"
#include "util/signals.h"
#include "util/text.h"

#define FIRST_PAUSE_SECONDS 0.1
#define LONGEST_PAUSE_SECONDS 5.0 /* firewalls and sshd punish clients that knock often */
#define FIRST_SIGNAL_STATUS 129

/* All that the command prints goes to stderr, in order, and apart from our answers. */
static const char boot_script[] = "sh -c \"$1\" >&2; say status $?";

struct reboot {
	const struct ssh_client *client;
	struct connection *connection;
	char *old_boot_id;
	struct transcript command;
};

static void tell(const struct ssh_client *client, const struct sink *sink, const char *doing)
{
	auto_free char *text = xasprintf("%s %s", doing, client->destination);

	if (sink)
		sink->activity(sink->context, text);
}

char *ssh_boot_id(const struct ssh_client *client, struct error *err)
{
	auto_free char *ours = sysroot_read("/proc/sys/kernel/random/boot_id");
	auto_free char *theirs = ssh_expand(client, "$boot_id", err);

	if (!theirs)
		return NULL;
	if (!*theirs)
		error_format(err, FAULT_UNABLE,
			     "'%s' has no /proc/sys/kernel/random/boot_id, so a reboot could "
			     "not be told; mount /proc there",
			     client->destination);
	else if (text_equal(ours, theirs))
		error_format(err, FAULT_INPUT,
			     "'%s' is the machine that kgauge itself runs on, so a reboot would "
			     "end the campaign; run kgauge from another machine",
			     client->destination);
	else
		return xstrdup(theirs);
	return NULL;
}

/* Going down cuts the connection or kills the command, so only an exit of its own is a failure. */
static int run_command(struct reboot *reboot, struct error *err)
{
	const char *command = reboot->connection->side->boot;
	struct buf *log = &reboot->connection->link.log;
	auto_strv arguments = { 0 };
	auto_free char *answer = NULL;
	uint64_t status = 0;

	strv_add(&arguments, command);
	if (ssh_run(reboot->client, boot_script, &arguments, &reboot->command, err))
		return -1;
	buf_printf(log, "$ %s\n", command);
	buf_add(log, buf_str(&reboot->command.err), reboot->command.err.len);
	answer = ssh_answer(&reboot->command.out, "status");
	if (!answer || !text_to_u64(answer, &status) || !status || status >= FIRST_SIGNAL_STATUS)
		return 0;
	error_format(err, FAULT_UNABLE,
		     "--boot '%s' failed on '%s' with exit status %s; it runs there in the "
		     "login directory, with no terminal, so try it with ssh",
		     command, reboot->client->destination, answer);
	return ssh_quote(err, &reboot->command.err);
}

/* last_attempt is NULL if the host answered it, from its old boot. */
static int fail_waiting(const struct reboot *reboot, const struct error *last_attempt,
			struct error *err)
{
	auto_free char *limit =
		text_from_seconds(reboot->connection->request->boot_timeout_seconds);
	const char *host = reboot->client->destination, *command = reboot->connection->side->boot;

	if (last_attempt) {
		error_format(err, FAULT_UNABLE,
			     "'%s' never came back within %s of --boot '%s'; look at its "
			     "console for a panic or a hang, or raise --boot-timeout\n%s",
			     host, limit, command, last_attempt->text);
		err->by_kernel = true;
		return -1;
	}
	if (reboot->command.timed_out)
		error_format(err, FAULT_UNABLE,
			     "'%s' never went down: --boot '%s' was still running after %s; "
			     "make it reboot the host, or raise --boot-timeout",
			     host, command, limit);
	else
		error_format(err, FAULT_UNABLE,
			     "'%s' never went down: %s after --boot '%s' it has the same boot id; "
			     "the command must end by rebooting the host",
			     host, limit, command);
	return ssh_quote(err, &reboot->command.err);
}

/* Any failure to log in may pass: a host that is starting refuses users for a while. */
int ssh_await_boot(const struct ssh_client *client, struct ssh_wait *wait, struct error *err)
{
	uint64_t deadline_ns = clock_deadline(wait->seconds);
	double pause_seconds = FIRST_PAUSE_SECONDS;

	for (;;) {
		auto_free char *boot_id = ssh_expand(client, "$boot_id", &wait->silence);
		uint64_t next_ns = clock_deadline(pause_seconds);

		if (signals_check(err))
			return -1;
		log_debug("ssh %s: boot id %s, was %s", client->destination,
			  boot_id ? boot_id : "unknown (no answer)", wait->old_boot_id);
		wait->answered = boot_id != NULL;
		wait->rebooted = boot_id && *boot_id && !text_equal(boot_id, wait->old_boot_id);
		if (wait->rebooted)
			snprintf(wait->new_boot_id, sizeof(wait->new_boot_id), "%s", boot_id);
		if (wait->rebooted || clock_now_ns() >= deadline_ns ||
		    (wait->answered && wait->expects_silence))
			return 0;
		tell(client, wait->sink, wait->answered ? "shutting down" : "waiting for");
		if (signals_sleep_until(next_ns < deadline_ns ? next_ns : deadline_ns, err))
			return -1;
		pause_seconds = fmin(1.5 * pause_seconds, LONGEST_PAUSE_SECONDS);
	}
}

static int await_new_boot(const struct reboot *reboot, struct error *err)
{
	struct ssh_wait wait = { .old_boot_id = reboot->old_boot_id,
				 .seconds = reboot->connection->request->boot_timeout_seconds,
				 .expects_silence = reboot->command.timed_out,
				 .sink = reboot->connection->sink };

	if (ssh_await_boot(reboot->client, &wait, err))
		return -1;
	return wait.rebooted ? 0 : fail_waiting(reboot, wait.answered ? NULL : &wait.silence, err);
}

int ssh_reboot(struct connection *connection, struct error *err)
{
	struct reboot reboot = { .client = connection->state, .connection = connection };
	bool failed;

	tell(reboot.client, connection->sink, "rebooting");
	reboot.old_boot_id = ssh_boot_id(reboot.client, err);
	failed = !reboot.old_boot_id || run_command(&reboot, err) || await_new_boot(&reboot, err);
	free(reboot.old_boot_id);
	transcript_free(&reboot.command);
	return failed ? -1 : 0;
}
