/* The far end of a remote target: an ordinary session whose sink is the wire. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <termios.h>
#include <unistd.h>

#include "host/noise.h"
#include "machine/machine.h"
#include "runner/stdin.h"
#include "target/target.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/log.h"
#include "util/paths.h"
#include "util/secret.h"
#include "util/signals.h"
#include "util/text.h"
#include "wire.h"

/* Rare enough to disturb no measurement. */
#define LONGEST_HEARTBEAT_SECONDS 5
#define SETTLED_SECONDS 3 /* in a row; services start in bursts, with pauses between */
#define SETTLED_CPUS 0.1  /* busy, on the whole machine */

struct agent {
	struct wire_reader reader;
	struct request request;
	struct buf config; /* sent to us, for a machine that has none */
	struct session *session;
	struct sink sink;
};

static struct strv debug_lines; /* of -v, until a message takes them along */

static void hold_debug_line(const char *line)
{
	strv_add(&debug_lines, line);
}

static int hung_up(struct error *err)
{
	return error_set(err, FAULT_UNABLE, "agent: the other end is gone");
}

static int send_message(json_t *message, struct error *err)
{
	auto_buf line = { 0 };

	/* Not with a notice or an activity, after which we go on without waiting for an answer. */
	if (debug_lines.count && (!json_get_text(message, "text") || wire_is(message, "error"))) {
		json_object_set_new(message, "debug", json_from_strv(&debug_lines));
		strv_free(&debug_lines);
	}
	wire_encode(message, &line);
	if (fd_write_all(STDOUT_FILENO, line.data, line.len))
		return hung_up(err);
	/* A serial port would otherwise still be interrupting us during the sample. */
	while (tcdrain(STDOUT_FILENO) && errno == EINTR)
		;
	return 0;
}

/* NULL when the input ends or is damaged, or after a stop signal. */
static json_t *receive_message(struct agent *agent)
{
	struct pollfd fds[] = { { .fd = STDIN_FILENO, .events = POLLIN },
				{ .fd = signals_fd(), .events = POLLIN } };
	auto_buf noise = { 0 };
	json_t *message = NULL;
	enum wire_item item;

	while ((item = wire_next(&agent->reader, &message, &noise)) == WIRE_NOTHING_YET) {
		clock_poll_until(fds, ARRAY_SIZE(fds), NO_DEADLINE);
		if (signals_received() ||
		    (fds[0].revents && !wire_fill(&agent->reader, STDIN_FILENO)))
			return NULL;
	}
	return item == WIRE_MESSAGE ? message : NULL;
}

static int send_and_wait(struct agent *agent, json_t *message, struct error *err)
{
	json_auto_t *answer = send_message(message, err) ? NULL : receive_message(agent);

	return wire_is(answer, "stored") ? 0 : hung_up(err);
}

static int on_begin(void *context, size_t side, struct run *description, const char *config_text,
		    struct error *err)
{
	struct agent *agent = context;
	json_t *message = wire_message("begin");

	description->id = xstrdup("");
	json_set_int(message, "side", (json_int_t)side);
	json_object_set_new(message, "run", run_to_json(description));
	run_free(description);
	if (config_text && !text_equal(config_text, agent->config.data))
		json_object_set_new(message, "config", wire_pack(config_text, strlen(config_text)));
	return send_and_wait(agent, message, err);
}

static json_t *about_sample(const char *type, size_t side, size_t series,
			    const struct sample *sample)
{
	json_t *message = wire_message(type);

	json_set_int(message, "side", (json_int_t)side);
	json_set_int(message, "series", (json_int_t)series);
	json_object_set_new(message, "sample", sample_to_json(sample));
	return message;
}

static int on_starting(void *context, size_t side, size_t series, const struct sample *sample,
		       struct error *err)
{
	return send_and_wait(context, about_sample("starting", side, series, sample), err);
}

static int on_sample(void *context, size_t side, size_t series, struct sample *sample,
		     const struct artifacts *artifacts, struct error *err)
{
	json_t *message = about_sample("sample", side, series, sample), *packed = json_object();

	for (size_t i = 0; i < artifacts->count; i++) {
		const struct artifact *artifact = &artifacts->items[i];

		json_object_set_new(packed, artifact->name,
				    wire_pack(artifact->bytes.data, artifact->bytes.len));
	}
	json_object_set_new(message, "artifacts", packed);
	return send_and_wait(context, message, err);
}

/* If it cannot be sent, neither can the next message that matters. */
static void send_text(const char *type, const char *text)
{
	json_t *message = wire_message(type);
	struct error ignored;

	json_set_text(message, "text", text);
	send_message(message, &ignored);
}

static void on_notice(void *context, const char *text)
{
	(void)context;
	send_text("notice", text);
}

/* With nobody left to store the sample, the workload must end now and not at its time-out. */
static void on_tick_or_input(int number)
{
	static const char beat = WIRE_HEARTBEAT;
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLRDHUP };
	int saved = errno;

	if (poll(&input, 1, 0) > 0 || (number == SIGALRM && write(STDOUT_FILENO, &beat, 1) < 0))
		raise(SIGTERM);
	errno = saved;
}

static void watch_connection(double silence_limit_seconds)
{
	struct sigaction action = { .sa_handler = on_tick_or_input, .sa_flags = SA_RESTART };
	long period_us = lround(1e6 * fmin(silence_limit_seconds / 4, LONGEST_HEARTBEAT_SECONDS));
	struct timeval period = { period_us / 1000000, period_us % 1000000 };

	sigaction(SIGALRM, &action, NULL);
	sigaction(SIGIO, &action, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
	if (!isatty(STDIN_FILENO) && fcntl(STDIN_FILENO, F_SETOWN, getpid()) == 0)
		fcntl(STDIN_FILENO, F_SETFL, fcntl(STDIN_FILENO, F_GETFL) | O_ASYNC);
}

static void use_raw_terminal(void)
{
	struct termios mode;

	if (tcgetattr(STDIN_FILENO, &mode))
		return;
	cfmakeraw(&mode);
	cfsetspeed(&mode, B115200);
	mode.c_cflag |= CLOCAL;
	tcsetattr(STDIN_FILENO, TCSANOW, &mode);
}

/* Services keep starting for a while after sshd answers. */
static int settle(double most_seconds, struct error *err)
{
	struct noise_probe *probe = noise_open();
	uint64_t deadline_ns = clock_deadline(most_seconds);
	unsigned int quiet_seconds = 0;
	int ret = 0;

	send_text("activity", "waiting for the machine to settle");
	while (!ret && quiet_seconds < SETTLED_SECONDS && clock_now_ns() < deadline_ns) {
		json_auto_t *noise = json_object();

		noise_begin(probe);
		ret = signals_sleep_until(clock_deadline(1), err);
		noise_end(probe, 0, noise);
		quiet_seconds = json_get_number(noise, "other_cpu_time") > SETTLED_CPUS
					? 0
					: quiet_seconds + 1;
	}
	noise_close(probe);
	if (!ret && !quiet_seconds)
		send_text(
			"notice",
			"the host was still busy after its boot when measuring began; --settle waits longer");
	return ret;
}

static int accept_request(struct agent *agent, const json_t *message, struct error *err)
{
	struct request *request = &agent->request;

	if (!wire_is(message, "request"))
		return error_set(
			err, FAULT_INPUT,
			"agent: no request came; kgauge itself runs this command on a target");
	if (request_from_json(json_object_get(message, "request"), request, err))
		return -1;
	/* For the modes that record command lines. */
	secret_learn_json(json_object_get(message, "request"));
	log_sink = json_get_bool(message, "verbose") ? hold_debug_line : NULL;
	free(request->directory);
	request->directory = path_absolute(".");
	if (request->input && !path_is_kernel_made(request->input)) {
		free(request->input);
		request->input = home_path(STDIN_NAME);
	}
	watch_connection(request->boot_timeout_seconds);
	if (json_object_get(message, "config"))
		wire_unpack(json_object_get(message, "config"), &agent->config);
	if (json_get_bool(message, "settle") && request->settle_seconds > 0 &&
	    settle(request->settle_seconds, err))
		return -1;
	return session_open(request, agent->config.data, &agent->sink, &agent->session, err);
}

/* The rest of the input is the step's payload. */
static int serve_machine(struct agent *agent, const json_t *message, struct error *err)
{
	json_auto_t *reply = json_object();
	struct buf *payload = &agent->reader.pending;
	json_t *answer;

	log_sink = json_get_bool(message, "verbose") ? hold_debug_line : NULL;
	if (fd_read_all(STDIN_FILENO, SIZE_MAX / 2, payload))
		return hung_up(err);
	if (machine_serve(json_object_get(message, "call"), payload, reply, err))
		return -1;
	answer = wire_message("answer");
	json_object_set(answer, "reply", reply);
	return send_message(answer, err);
}

static int serve(struct agent *agent, struct error *err)
{
	json_t *hello = wire_message("hello");
	json_auto_t *request = NULL;

	json_set_text(hello, "version", KGAUGE_VERSION);
	if (send_message(hello, err))
		return -1;
	request = receive_message(agent);
	if (wire_is(request, "machine"))
		return serve_machine(agent, request, err);
	if (accept_request(agent, request, err))
		return -1;
	for (;;) {
		json_auto_t *message = receive_message(agent);
		struct job job;

		if (!message || wire_is(message, "bye"))
			return 0;
		if (!wire_to_job(message, &agent->request, &job))
			return error_set(err, FAULT_UNABLE, "agent: a message is no job");
		if (session_run(agent->session, &job, err) ||
		    send_message(wire_message("done"), err))
			return -1;
	}
}

int agent_serve(struct error *err)
{
	struct agent agent = { .reader.is_raw = true,
			       .sink = { .context = &agent,
					 .begin = on_begin,
					 .starting = on_starting,
					 .sample = on_sample,
					 .notice = on_notice } };
	struct error ignored;
	json_t *last;
	int ret;

	use_raw_terminal();
	ret = serve(&agent, err);
	/* Before the last word, after which the other end may reboot us or start another agent. */
	session_close(agent.session);
	last = wire_message(ret ? "error" : "bye");
	if (ret) {
		json_set_int(last, "fault", err->fault);
		json_set_text(last, "text", err->text);
	}
	send_message(last, &ignored);
	request_free(&agent.request);
	buf_free(&agent.config);
	buf_free(&agent.reader.pending);
	return ret;
}
