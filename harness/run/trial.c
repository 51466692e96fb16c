#include "trial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#include "base/clock.h"
#include "base/signals.h"
#include "base/text.h"
#include "capture.h"

struct attempt {
	struct trial *trial;
	struct sample *sample;
	struct collection collections[MODE_MAX_COLLECTORS];
	size_t nr_started;
	struct capture out, err;
	struct ending ending;
	bool timed_out;
};

static double to_seconds(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static int set_side_knobs(const struct trial *trial, struct error *err)
{
	for (size_t i = 0; i < trial->side->knobs.count; i++) {
		auto_free char *name = NULL;
		auto_free char *value = NULL;

		if (knob_parse(trial->side->knobs.items[i], &name, &value, err) ||
		    knobs_set(trial->knobs, name, value, err))
			return -1;
	}
	return 0;
}

static void collector_failed(struct attempt *attempt, size_t index, const struct error *why)
{
	sample_fail(attempt->sample, SAMPLE_FAILED, "mode %s: %s",
		    attempt->trial->mode->collectors[index]->name, why->text);
}

static void start_collectors(struct attempt *attempt, pid_t workload)
{
	const struct mode *mode = attempt->trial->mode;
	struct error why;

	for (size_t i = 0; i < mode->nr_collectors && !sample_failed(attempt->sample); i++) {
		struct collection *collection = &attempt->collections[attempt->nr_started++];

		*collection = (struct collection){ .workload = workload,
						   .params = mode->params,
						   .knobs = attempt->trial->knobs };
		if (mode->collectors[i]->start && mode->collectors[i]->start(collection, &why))
			collector_failed(attempt, i, &why);
	}
}

static void stop_collectors(struct attempt *attempt)
{
	const struct mode *mode = attempt->trial->mode;
	struct error why;

	for (size_t i = attempt->nr_started; i-- > 0;) {
		if (mode->collectors[i]->stop &&
		    mode->collectors[i]->stop(&attempt->collections[i], &why))
			collector_failed(attempt, i, &why);
	}
}

/* Raw data is kept for a failed sample too: it may show why the workload hung. */
static void finish_collectors(struct attempt *attempt, struct artifacts *artifacts)
{
	const struct mode *mode = attempt->trial->mode;
	struct error why;

	for (size_t i = 0; i < attempt->nr_started; i++) {
		if (mode->collectors[i]->finish &&
		    mode->collectors[i]->finish(&attempt->collections[i], attempt->sample,
						artifacts, &why))
			collector_failed(attempt, i, &why);
	}
}

static void attempt_free(struct attempt *attempt)
{
	const struct mode *mode = attempt->trial->mode;

	for (size_t i = 0; i < attempt->nr_started; i++) {
		if (mode->collectors[i]->release)
			mode->collectors[i]->release(&attempt->collections[i]);
	}
	capture_free(&attempt->out);
	capture_free(&attempt->err);
}

/* The timed region. Returns false if the workload is still running. */
static bool sleep_until_it_ends(struct attempt *attempt)
{
	enum {
		OUT,
		ERR,
		ENDED,
		SIGNAL
	};
	double timeout = attempt->trial->plan_case->timeout_seconds;
	uint64_t deadline_ns = timeout > 0 ? clock_deadline(timeout) : NO_DEADLINE;
	struct keeper_fds keeper = keeper_fds();
	struct pollfd fds[] = { [OUT] = { .fd = keeper.out, .events = POLLIN },
				[ERR] = { .fd = keeper.err, .events = POLLIN },
				[ENDED] = { .fd = keeper.ended, .events = POLLIN },
				[SIGNAL] = { .fd = signals_fd(), .events = POLLIN } };

	keeper_release();
	while (!attempt->timed_out && !signals_received()) {
		clock_poll_until(fds, ARRAY_SIZE(fds), deadline_ns);
		if (fds[ENDED].revents)
			return true;
		if (fds[OUT].revents)
			capture_read(&attempt->out, keeper.out);
		if (fds[ERR].revents)
			capture_read(&attempt->err, keeper.err);
		attempt->timed_out = clock_now_ns() >= deadline_ns;
	}
	return false;
}

static int end_workload(struct attempt *attempt, bool running, struct error *err)
{
	struct keeper_fds keeper = keeper_fds();

	if (running)
		keeper_kill();
	if (keeper_reap(&attempt->ending, err))
		return -1;
	while (capture_read(&attempt->out, keeper.out))
		;
	while (capture_read(&attempt->err, keeper.err))
		;
	return 0;
}

static int measure(struct attempt *attempt, uint64_t begin_ns, struct error *err)
{
	const struct trial *trial = attempt->trial;
	const struct rusage *usage = &attempt->ending.usage;
	struct sample *sample = attempt->sample;
	struct timespec now;
	bool ended;

	if (trial->pause_ns) {
		clock_sleep_until(begin_ns + trial->pause_ns);
		json_set_number(sample->noise, "pause_time", clock_seconds_since(begin_ns));
	}
	clock_gettime(CLOCK_REALTIME, &now);
	sample->started = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
	noise_begin(trial->noise);
	ended = sleep_until_it_ends(attempt);
	if (end_workload(attempt, !ended, err))
		return -1;
	stop_collectors(attempt);
	/* A task that the workload did not wait for is missing from its CPU time. */
	noise_end(trial->noise,
		  ended && !attempt->ending.nr_leftover
			  ? to_seconds(usage->ru_utime) + to_seconds(usage->ru_stime)
			  : NAN,
		  sample->noise);
	return 0;
}

/* Everything that happens while knobs are set. */
static int perform(struct attempt *attempt, bool rehearsal, struct error *err)
{
	struct trial *trial = attempt->trial;
	uint64_t begin_ns = clock_now_ns(), setup_begin_ns;
	pid_t workload = 0;

	if (trial->lead_ns)
		clock_sleep_until(begin_ns + trial->lead_ns);
	setup_begin_ns = clock_now_ns();
	if (set_side_knobs(trial, err) || keeper_hold(&trial->launch, &workload, err))
		return -1;
	start_collectors(attempt, workload);
	trial->setup_ns = clock_now_ns() - setup_begin_ns;
	if (rehearsal || sample_failed(attempt->sample))
		return end_workload(attempt, true, err);
	return measure(attempt, begin_ns, err);
}

static int perform_and_restore(struct attempt *attempt, bool rehearsal, struct error *err)
{
	struct knobs *knobs = attempt->trial->knobs;
	size_t mark = knobs_mark(knobs);
	int ret = perform(attempt, rehearsal, err);
	struct error unrestored;

	if (knobs_restore_to(knobs, mark, ret ? &unrestored : err))
		return -1;
	/* A signal that reached the workload too can make it print a good-looking score. */
	return ret ? ret : signals_check(err);
}

static void judge_ending(const struct attempt *attempt)
{
	const struct ending *ending = &attempt->ending;
	const struct trial *trial = attempt->trial;
	auto_free char *said = capture_last_line(&attempt->err);
	const char *colon = *said ? ": " : "";

	if (attempt->timed_out)
		sample_fail(attempt->sample, SAMPLE_TIMEOUT, "timed out after %g s",
			    trial->plan_case->timeout_seconds);
	else if (ending->exec_errno)
		sample_fail(attempt->sample, SAMPLE_FAILED, "cannot run '%s': %s",
			    trial->launch.argv->items[0], strerror(ending->exec_errno));
	else if (WIFSIGNALED(ending->status))
		sample_fail(attempt->sample, SAMPLE_FAILED, "killed by signal %d (%s)%s%s",
			    WTERMSIG(ending->status), strsignal(WTERMSIG(ending->status)), colon,
			    said);
	else if (WEXITSTATUS(ending->status))
		sample_fail(attempt->sample, SAMPLE_FAILED, "exit status %d%s%s",
			    WEXITSTATUS(ending->status), colon, said);
}

static void score(const struct attempt *attempt)
{
	const struct ending *ending = &attempt->ending;
	struct output output = { capture_stream(&attempt->out), capture_stream(&attempt->err) };
	json_t *metrics = attempt->sample->metrics;
	struct error why;

	if (output_read_metrics(&output, &attempt->trial->plan_case->metrics, metrics, &why))
		sample_fail(attempt->sample, SAMPLE_FAILED, "%s", why.text);
	json_set_number(metrics, METRIC_WALL_TIME,
			ns_to_seconds(ending->end_ns - ending->start_ns));
	if (ending->nr_leftover) {
		json_set_text(
			attempt->sample->absent, "resource usage",
			"the workload left processes running, which were killed and not counted");
		return;
	}
	json_set_number(metrics, "user_time", to_seconds(ending->usage.ru_utime));
	json_set_number(metrics, "system_time", to_seconds(ending->usage.ru_stime));
	json_set_int(metrics, "max_rss", (json_int_t)ending->usage.ru_maxrss * 1024);
	json_set_int(metrics, "voluntary_switches", ending->usage.ru_nvcsw);
	json_set_int(metrics, "involuntary_switches", ending->usage.ru_nivcsw);
}

static void conclude(struct attempt *attempt, struct artifacts *artifacts)
{
	if (attempt->ending.start_ns || !sample_failed(attempt->sample)) {
		judge_ending(attempt);
		if (!sample_failed(attempt->sample))
			score(attempt);
		finish_collectors(attempt, artifacts);
	}
	if (sample_failed(attempt->sample))
		json_object_clear(attempt->sample->metrics);
	capture_keep(&attempt->out, "stdout.txt", artifacts);
	capture_keep(&attempt->err, "stderr.txt", artifacts);
}

int trial_run(struct trial *trial, struct sample *sample, struct artifacts *artifacts,
	      struct error *err)
{
	for (;;) {
		struct attempt attempt = { .trial = trial, .sample = sample };
		unsigned int continues = signals_count_continues();
		int ret = perform_and_restore(&attempt, false, err);
		/* While we were stopped, nobody drained the output or kept the time-out. */
		bool again = !ret && signals_count_continues() != continues;

		if (!ret && !again)
			conclude(&attempt, artifacts);
		attempt_free(&attempt);
		if (!again)
			return ret;
		sample_free(sample);
		sample_init(sample);
	}
}

int trial_rehearse(struct trial *trial, struct error *err)
{
	struct sample discarded;
	struct attempt attempt = { .trial = trial, .sample = &discarded };
	int ret;

	sample_init(&discarded);
	ret = perform_and_restore(&attempt, true, err);
	attempt_free(&attempt);
	sample_free(&discarded);
	return ret;
}
