/* Calling the user's ssh, and understanding its complaints. */
#include "ssh.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "util/file.h"
#include "util/text.h"

#define QUOTED_LINES 10
/* Above ConnectTimeout, so that ssh can say what is wrong even under a short --boot-timeout. */
#define LEAST_TIMEOUT_SECONDS 30

/* These beat the user's config. None touches authentication or the checking of host keys. */
static const char overrides[] =
	"BatchMode=yes "		     /* nobody is there to answer after the third reboot */
	"ControlMaster=no ControlPath=none " /* a master from before a reboot never answers */
	"RequestTTY=no EscapeChar=none ClearAllForwardings=yes ForwardX11=no PermitLocalCommand=no "
	"LogLevel=INFO"; /* quieter levels hide why a connection ended */

/* Older clients refuse these, so they are given only if `ssh -G` lists them. */
static const struct {
	const char *listed, *option;
} newer_overrides[] = {
	{ "\nremotecommand ", "RemoteCommand=none" },
	{ "\nsessiontype ", "SessionType=default" },
	{ "\nstdinnull ", "StdinNull=no" },
	{ "\nforkafterauthentication ", "ForkAfterAuthentication=no" },
};

/* The first row that matches counts. */
static const struct {
	const char *complaint, *advice;
} diagnoses[] = {
	{ "Could not resolve hostname",
	  "the host name is unknown; check its spelling, or give it a HostName in your ssh config" },
	{ "IDENTIFICATION HAS CHANGED",
	  "its host key has changed; find out why before you correct your known_hosts file" },
	{ "Host key verification failed",
	  "its host key is not known; log in once with ssh to check and accept it" },
	{ "Permission denied (",
	  "it refused your key, and kgauge never asks for a password; install the key with "
	  "ssh-copy-id, or unlock it with ssh-add" },
	{ "Too many authentication failures",
	  "it refused your keys; name the right one with IdentityFile and IdentitiesOnly in your "
	  "ssh config" },
	{ "Connection refused",
	  "it refused the connection; check the port, and that its ssh server runs" },
	{ "No route to host", "there is no route to it; check that it is up and on the network" },
	{ "Network is unreachable", "its network is unreachable; check this machine's connection" },
	{ "timed out", "it does not answer; check that it is up, and look at its console" },
	{ "not responding", "it stopped answering; look at its console for a panic or a hang" },
	{ "bad configuration option", "your ssh config has an error; correct it" },
};

static const char prelude[] =
	"say() { printf '\\n" SSH_MARK " %s %s\\n' \"$1\" \"$2\"; }\n"
	"boot_id=\n"
	"read -r boot_id 2>/dev/null <\"$KGAUGE_SYSROOT/proc/sys/kernel/random/boot_id\"\n";

static void add_options(struct strv *argv, const char *options)
{
	auto_strv words = { 0 };

	strv_split(&words, options, " ");
	for (size_t i = 0; i < words.count; i++) {
		strv_add(argv, "-o");
		strv_add(argv, words.items[i]);
	}
}

static int add_newer_overrides(struct ssh_client *client, struct error *err)
{
	auto_strv argv = { 0 };
	auto_transcript config = { 0 };

	strv_add(&argv, client->argv.items[0]);
	strv_add(&argv, "-G");
	strv_add(&argv, client->destination);
	if (spawn_and_wait(&(struct spawn){ .argv = &argv }, NULL, client->timeout_seconds, &config,
			   err))
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(newer_overrides); i++) {
		if (strstr(buf_str(&config.out), newer_overrides[i].listed))
			add_options(&client->argv, newer_overrides[i].option);
	}
	return 0;
}

int ssh_client_init(struct ssh_client *client, const char *destination, double timeout_seconds,
		    struct error *err)
{
	auto_free char *program = path_find_program("ssh", NULL);

	*client = (struct ssh_client){ .destination = destination,
				       .timeout_seconds =
					       fmax(timeout_seconds, LEAST_TIMEOUT_SECONDS) };
	if (!*destination || *destination == '-')
		return error_set(err, FAULT_INPUT,
				 "--ssh '%s' is no destination; write [USER@]HOST, and put ssh's "
				 "options in your ssh config",
				 destination);
	if (!program)
		return error_set(err, FAULT_UNABLE,
				 "--ssh needs the program ssh, which is not in PATH; install "
				 "OpenSSH's client (openssh-client in Debian)");
	strv_add(&client->argv, program);
	add_options(&client->argv, overrides);
	return add_newer_overrides(client, err);
}

/*
 * The login shell reads the command first. Even between single quotes, csh acts on "!" and on
 * newlines, and fish on backslashes. So all doubtful bytes travel as printf's octal escapes.
 */
static char *for_any_shell(const char *script)
{
	struct buf command = { 0 };

	buf_puts(&command, "exec sh -c 'eval \"$(printf \"$0\")\"' '");
	for (const unsigned char *c = (const unsigned char *)script; *c; c++) {
		if (*c < ' ' || *c > '~' || strchr("'\\!%", *c))
			buf_printf(&command, "\\%03o", *c);
		else
			buf_putc(&command, (char)*c);
	}
	buf_putc(&command, '\'');
	return buf_steal(&command);
}

void ssh_command_line(const struct ssh_client *client, const char *time_limits, const char *script,
		      const struct strv *arguments, struct strv *argv)
{
	auto_free char *words = arguments ? text_shell_join(arguments) : xstrdup("");
	auto_free char *whole = xasprintf("set -- %s\n%s%s", words, prelude, script);

	strv_extend(argv, &client->argv);
	add_options(argv, time_limits);
	strv_add(argv, client->destination);
	strv_take(argv, for_any_shell(whole));
}

int ssh_feed(const struct ssh_client *client, const char *script, const struct strv *arguments,
	     const struct buf *input, double timeout_seconds, struct transcript *transcript,
	     struct error *err)
{
	auto_strv argv = { 0 };

	ssh_command_line(client, input ? SSH_PATIENT : SSH_HASTY, script, arguments, &argv);
	return spawn_and_wait(&(struct spawn){ .argv = &argv }, input, timeout_seconds, transcript,
			      err);
}

int ssh_run(const struct ssh_client *client, const char *script, const struct strv *arguments,
	    struct transcript *transcript, struct error *err)
{
	return ssh_feed(client, script, arguments, NULL, client->timeout_seconds, transcript, err);
}

char *ssh_answer(const struct buf *output, const char *key)
{
	auto_free char *start = xasprintf("\n" SSH_MARK " %s ", key);
	const char *found = memmem(buf_str(output), output->len, start, strlen(start));
	const char *value = found ? found + strlen(start) : NULL;
	const char *end = value ? strchr(value, '\n') : NULL;

	return end ? xstrndup(value, (size_t)(end - value)) : NULL;
}

int ssh_quote(struct error *err, const struct buf *text)
{
	auto_free char *lines = text_last_lines(buf_str(text), text->len, QUOTED_LINES, "  | ");

	if (!*lines)
		return -1;
	text_trim(lines);
	return error_append(err, "\n%s", lines);
}

static int fail_unreached(const struct ssh_client *client, const struct transcript *attempt,
			  struct error *err)
{
	const char *advice = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(diagnoses) && !advice; i++) {
		if (strstr(buf_str(&attempt->err), diagnoses[i].complaint))
			advice = diagnoses[i].advice;
	}
	if (!advice && attempt->timed_out)
		advice = "the login stayed silent; look at its console, or raise --boot-timeout";
	else if (!advice && WEXITSTATUS(attempt->status) == SSH_STATUS_OWN)
		advice = "the connection failed; check that you can log in with ssh";
	else if (!advice)
		advice = "the login did not run our command; the account needs a shell that can "
			 "start sh, and no forced command";
	error_format(err, FAULT_UNABLE, "cannot reach '%s': %s", client->destination, advice);
	return ssh_quote(err, attempt->err.len ? &attempt->err : &attempt->out);
}

char *ssh_expand(const struct ssh_client *client, const char *word, struct error *err)
{
	auto_free char *script = xasprintf("say value \"%s\"", word);
	auto_transcript attempt = { 0 };
	char *value;

	if (ssh_run(client, script, NULL, &attempt, err))
		return NULL;
	value = ssh_answer(&attempt.out, "value");
	if (!value)
		fail_unreached(client, &attempt, err);
	return value;
}
