#include "runner/session.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "fixture.h"
#include "host/identity.h"
#include "host/kmsg.h"
#include "host/requires.h"
#include "runner/bundled.h"
#include "runner/scripts.h"
#include "runner/stdin.h"
#include "scratch.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/paths.h"
#include "util/rng.h"
#include "util/signals.h"
#include "util/text.h"
#include "watched.h"

/* One series of one side. It gets one turn in each round. */
struct turn {
	size_t side, series;
	struct sample_context context;
	char *skip;	    /* why it cannot run, or NULL */
	uint64_t *setup_ns; /* its side's, for its mode */
	bool warm;
};

struct session_side {
	struct plan plan;	  /* empty unless it has parameters of its own */
	struct program *programs; /* one for each case; NULL until the side's first job */
	struct turn *turns;	  /* case by case, and within a case mode by mode */
	size_t nr_turns;
	struct watched watched;
	uint64_t *setup_ns; /* for each mode, a running mean of its set-up time */
	char *held_warning; /* from the kernel, waiting for the side's next sample; or NULL */
	struct buf held_log;
};

struct session {
	const struct request *request;
	const struct job *job;		       /* the current one */
	size_t members[SIDES_MAX], nr_members; /* its sides */
	const struct sink *sink;
	struct sample_context shared; /* what is the same for every sample */
	struct kmsg_watch *kmsg;
	struct identity identity;
	struct plan plan; /* the first side's; every side has the same cases */
	struct modes modes;
	struct strv case_skips, mode_skips; /* for each, why it cannot run here, or NULL */
	struct session_side *sides;
};

int request_check(const struct request *request, struct error *err)
{
	CLEANUP(modes_free) struct modes modes = { 0 };

	if (modes_resolve(request, &modes, err))
		return -1;
	for (const struct side *side = request->sides; side < request->sides + request->nr_sides;
	     side++) {
		for (size_t i = 0; i < side->knobs.count; i++) {
			auto_free char *name = NULL, *value = NULL;

			if (knob_parse(side->knobs.items[i], &name, &value, err))
				return -1;
		}
	}
	return 0;
}

static int probe_modes(struct session *session, struct error *err)
{
	for (size_t i = 0; i < session->modes.count; i++) {
		const struct mode *mode = &session->modes.items[i];
		auto_buf limits = { 0 };
		bool works = !mode_probe(mode, &limits, err);
		auto_free char *notice = xasprintf("mode %s: %s", mode->name, buf_str(&limits));

		if (!works && (mode->required || err->fault == FAULT_INPUT))
			return error_prefix(err, "-m %s: ", mode->name);
		strv_take(&session->mode_skips, works ? NULL : xstrdup(err->text));
		if (works && limits.len)
			session->sink->notice(session->sink->context, notice);
	}
	return 0;
}

/* Returns whether a case requires modules, which may have been loaded. */
static bool check_requirements(struct session *session)
{
	bool has_modules = false;

	for (size_t i = 0; i < session->plan.nr_cases; i++) {
		const json_t *requires = session->plan.cases[i].requires;
		auto_buf reason = { 0 };
		bool met =
			requires_met(requires, &session->identity, session->shared.knobs, &reason);

		strv_take(&session->case_skips, met ? NULL : buf_steal(&reason));
		has_modules |= json_object_get(requires, "modules") != NULL;
	}
	return has_modules;
}

/* The watch comes first, so that no change after the conditions were read escapes it. */
static void read_machine(struct session *session, const char *fallback_config_text)
{
	settings_close(session->shared.settings);
	session->shared.settings = settings_open();
	identity_free(&session->identity);
	identity_read(&session->identity, fallback_config_text);
}

int session_open(const struct request *request, const char *fallback_config_text,
		 const struct sink *sink, struct session **result, struct error *err)
{
	struct session *session = xcalloc(1, sizeof(*session));

	*session = (struct session){ .request = request, .sink = sink, .kmsg = kmsg_open() };
	session->sides = xcalloc(request->nr_sides, sizeof(*session->sides));
	*result = session;
	if (modes_resolve(request, &session->modes, err) || probe_modes(session, err) ||
	    stdin_locate(request->input, &session->shared.launch.input, err) ||
	    knobs_open(&session->shared.knobs, err))
		return -1;
	scratch_remove_stale();
	read_machine(session, fallback_config_text);
	if (plan_expand_side(request->suite, &request->sides[0].params, session->identity.nr_cpus,
			     &session->plan, err))
		return -1;
	/* Modules that were just loaded are part of the conditions. */
	if (check_requirements(session))
		read_machine(session, fallback_config_text);
	session->shared.noise = noise_open();
	session->shared.crashes = crashes_open();
	return 0;
}

static char *find_obstacle(const struct suite_point *point, const struct program *program,
			   const struct side *side, bool runs_here)
{
	const struct strv *server = &point->fixture.server.command;
	char *refusal = NULL;

	if (point->package && (!program->path || (server->count && !program->server_path)))
		return xasprintf("'%s' is not installed; it comes with %s",
				 program->path ? server->items[0] : point->argv.items[0],
				 point->package);
	if (program->wrong_version)
		return xstrdup(program->wrong_version);
	if (point->fixture.sets_policy && side->policy)
		return xasprintf(
			"'%s' sets its own scheduling policy, so --policy would not reach it; use its parameters",
			point->argv.items[0]);
	if (runs_here)
		fixture_wants_private_network(&point->fixture.server, side, &refusal);
	return refusal;
}

char *session_foresee_skip(const struct suite_point *point, const struct side *side,
			   const char *directory, const struct identity *here)
{
	CLEANUP(program_free) struct program program = { 0 };
	auto_buf unmet = { 0 };

	if (here && !requires_met(point->requires, here, NULL, &unmet))
		return buf_steal(&unmet);
	program_locate(&program, point, side, directory);
	return find_obstacle(point, &program, side, here != NULL);
}

static const struct suite_point *point_of(const struct session *session, size_t side, size_t index)
{
	const struct plan *own = &session->sides[side].plan;

	return &(own->nr_cases ? own : &session->plan)->cases[index];
}

/* One for each mode. */
static void add_turns(struct session *session, size_t index, size_t case_index)
{
	struct session_side *side = &session->sides[index];
	struct program *program = &side->programs[case_index];
	struct sample_context context = session->shared;
	auto_free char *obstacle = xstrdup_or_null(session->case_skips.items[case_index]);

	context.point = point_of(session, index, case_index);
	context.side = &session->request->sides[index];
	context.program = program;
	program_locate(program, context.point, context.side, session->request->directory);
	program_check_version(program, context.point);
	context.launch = (struct launch){ .role = "workload",
					  .program = program->executable,
					  .directory = program->directory,
					  .argv = &program->argv,
					  .env = &program->env,
					  .input = session->shared.launch.input,
					  .policy = context.side->policy,
					  .cpus = context.side->cpus };
	if (!obstacle)
		obstacle = find_obstacle(context.point, program, context.side, true);
	for (size_t i = 0; i < session->modes.count; i++) {
		char *skip = xstrdup_or_null(obstacle ? obstacle : session->mode_skips.items[i]);
		struct turn turn = {
			index, side->nr_turns, context, skip, &side->setup_ns[i], false
		};

		turn.context.mode = &session->modes.items[i];
		*array_push(side->turns, side->nr_turns) = turn;
	}
}

static void log_turn(const struct sample_context *context, const char *what)
{
	const char *side = context->side->name;

	log_debug("%s%s%s of %s in mode %s", side ? side : "", side ? ": " : "", what,
		  context->point->name, context->mode->name);
}

/* A dry run finds a refused knob, policy or CPU before any run is stored. */
static int prepare_side(struct session *session, size_t index, struct error *err)
{
	const struct strv *params = &session->request->sides[index].params;
	const char *name = session->request->sides[index].name;
	struct session_side *side = &session->sides[index];

	if (params->count && plan_expand_side(session->request->suite, params,
					      session->identity.nr_cpus, &side->plan, err))
		return -1;
	side->programs = xcalloc(session->plan.nr_cases, sizeof(struct program));
	side->setup_ns = xcalloc(session->modes.count, sizeof(uint64_t));
	for (size_t i = 0; i < session->plan.nr_cases; i++)
		add_turns(session, index, i);
	for (size_t mode = 0; mode < session->modes.count; mode++) {
		struct sample_context context = side->turns[mode].context;

		if (session->mode_skips.items[mode])
			continue;
		/* Twice, since a collector's first start fills caches and so is slower. */
		for (int pass = 0; pass < 2 && (!pass || context.setup_ns); pass++) {
			log_turn(&context, "dry run");
			if (sample_dry_run(&context, err))
				return name ? error_prefix(err, "%s: ", name) : -1;
		}
		side->setup_ns[mode] = context.setup_ns;
	}
	return 0;
}

/* Each "NAME=VALUE" becomes the key PREFIX.NAME. A sched_feat has no value. */
static void describe_assignments(const char *prefix, const struct strv *list, json_t *described)
{
	for (size_t i = 0; i < list->count; i++) {
		const char *text = list->items[i], *equals = strchrnul(text, '=');
		auto_free char *key = xasprintf("%s.%.*s", prefix, (int)(equals - text), text);

		json_set_text(described, key, *equals ? equals + 1 : "set");
	}
}

static void describe_options(const struct side *side, struct run *run)
{
	side_describe(side, run->side);
	describe_assignments("env", &side->env, run->side);
	describe_assignments("knob", &side->knobs, run->side);
	describe_assignments("param", &side->params, run->side);
}

static void describe_words(struct buf *text, const char *what, const struct strv *words)
{
	auto_free char *line = text_shell_join(words);
	auto_free char *home = home_path("%s", "");

	if (!words->count)
		return;
	/* Where kgauge is installed is no part of what it ran. */
	for (char *at = line; (at = strstr(at, home));)
		memmove(at, at + strlen(home), strlen(at + strlen(home)) + 1);
	buf_join(text, "; ", what);
	buf_printf(text, " %s", line);
}

static char *describe_setup(const struct suite_point *point)
{
	const struct fixture_spec *spec = &point->fixture;
	auto_strv env = { 0 };
	auto_buf text = { 0 };

	strv_extend(&env, &point->env);
	strv_sort(&env);
	describe_words(&text, "env", &env);
	for (size_t i = 0; i < spec->setup.count; i++)
		describe_words(&text, "setup", &spec->setup.commands[i]);
	describe_words(&text, "server", &spec->server.command);
	for (size_t i = 0; i < spec->teardown.count; i++)
		describe_words(&text, "teardown", &spec->teardown.commands[i]);
	return xstrdup(text.len ? text.data : "none");
}

static struct series *add_series(struct run *run, const struct suite_point *point,
				 const struct mode *mode)
{
	struct series *series = run_add_series(run, point->name, mode->name);

	json_object_update(series->params, point->params);
	json_object_update(series->mode_params, mode->params);
	for (size_t i = 0; i < point->metrics.count; i++) {
		const struct metric *metric = &point->metrics.items[i].metric;

		series_add_headline(series, metric->name, metric->unit, metric->better);
	}
	if (!point->metrics.count)
		series_add_headline(series, METRIC_WALL_TIME, "s", BETTER_LOWER);
	return series;
}

struct run *session_describe_unbooted(const struct request *request, size_t side)
{
	CLEANUP(modes_free) struct modes modes = { 0 };
	CLEANUP(plan_free) struct plan plan = { 0 };
	struct run *run = run_new_unbooted();
	struct error told_by_a_boot;

	describe_options(&request->sides[side], run);
	if (modes_resolve(request, &modes, &told_by_a_boot) ||
	    plan_expand_side(request->suite, &request->sides[side].params, 0, &plan,
			     &told_by_a_boot))
		return run;
	for (size_t i = 0; i < plan.nr_cases * modes.count; i++)
		add_series(run, &plan.cases[i / modes.count], &modes.items[i % modes.count]);
	return run;
}

static void describe_series(const struct session *session, const struct turn *turn, struct run *run)
{
	const struct suite_point *point = turn->context.point;
	struct watched *watched = &session->sides[turn->side].watched;
	struct series *series = add_series(run, point, turn->context.mode);

	strv_extend(&series->argv, &point->stored_argv);
	strv_extend(&series->expect, &point->expect);
	series->impl = xstrdup_or_null(point->impl);
	series->setup = describe_setup(point);
	series->binary_hash =
		xstrdup_or_null(watched_add(watched, turn->context.program->path, true));
	if (turn->skip) {
		struct sample *sample = series_add_sample(series);

		log_debug("skip %s in mode %s: %s", point->name, series->mode, turn->skip);
		sample->boot_id = xstrdup_or_null(session->identity.boot_id);
		sample_fail(sample, SAMPLE_SKIPPED, "%s", turn->skip);
	}
}

static void describe_file(const char *name, const char *hash, json_t *conditions)
{
	auto_free char *home = home_path("%s", "");
	const char *ours = text_after(name, home);
	auto_free char *key = xasprintf("file.%s", ours ? ours : name);

	if (hash && !json_object_get(conditions, key))
		json_object_set_new(conditions, key, json_sprintf("sha256 %.12s", hash));
}

/* A script, scene or server that changed under the same name would otherwise pass for an effect. */
static void describe_files(const struct session *session, size_t side, json_t *conditions)
{
	struct watched *watched = &session->sides[side].watched;

	if (session->shared.launch.input && !path_is_kernel_made(session->request->input))
		describe_file(STDIN_NAME, watched_add(watched, session->shared.launch.input, false),
			      conditions);
	for (size_t i = 0; i < session->plan.nr_cases; i++) {
		const struct suite_point *point = point_of(session, side, i);
		const char *server_path = session->sides[side].programs[i].server_path;
		auto_strv files = { 0 };

		strv_extend(&files, &point->files);
		scripts_of_case(point, session->request->directory, &files);
		for (size_t j = 0; j < files.count; j++) {
			auto_free char *path =
				bundled_path(session->request->directory, files.items[j]);

			describe_file(files.items[j], watched_add(watched, path, false),
				      conditions);
		}
		if (server_path)
			describe_file(point->fixture.server.command.items[0],
				      watched_add(watched, server_path, true), conditions);
	}
}

/* Series match by their mode's name, which two different command lines may share. */
static void describe_profilers(const struct session *session, json_t *conditions)
{
	for (size_t i = 0; i < session->modes.count; i++) {
		const struct profiler *profiler = session->modes.items[i].profiler;
		auto_free char *key = NULL, *command = NULL;

		if (!profiler)
			continue;
		key = xasprintf("profiler.%s", profiler->name);
		command =
			strv_join(profiler->wrap.count ? &profiler->wrap : &profiler->beside, " ");
		json_set_text(conditions, key, command);
	}
}

static struct run *describe_side(const struct session *session, size_t side)
{
	struct run *run = run_new();
	json_t *boot = json_object();

	json_object_update(run->host, session->identity.host);
	json_object_update(run->kernel, session->identity.kernel);
	json_object_update(run->conditions, session->identity.conditions);
	describe_files(session, side, run->conditions);
	describe_profilers(session, run->conditions);
	describe_options(&session->request->sides[side], run);
	json_set_text(boot, "boot_id", session->identity.boot_id);
	json_set_int(boot, "visit", session->job->visit);
	json_array_append_new(run->boots, boot);
	for (size_t i = 0; i < session->sides[side].nr_turns; i++)
		describe_series(session, &session->sides[side].turns[i], run);
	return run;
}

/* Keeps an oops or WARN from outside any sample. `when` is a phrase such as "a warm-up". */
static void hold_warning(struct session *session, size_t side, const char *when)
{
	struct session_side *holder = &session->sides[side];
	auto_buf text = { 0 };
	auto_free char *line = kmsg_check(session->kmsg, &text);

	if (line && !holder->held_warning)
		holder->held_warning = xasprintf("during %s: %s", when, line);
	if (text.len && holder->held_log.len < KMSG_MAX_TEXT)
		buf_printf(&holder->held_log, "(during %s)\n%s", when, text.data);
}

/* Gives a sample that has just ended its own kernel warning, and any that its side holds. */
static void attach_warning(struct session *session, size_t side, struct sample *sample,
			   struct artifacts *artifacts)
{
	struct session_side *holder = &session->sides[side];
	auto_free char *held = holder->held_warning;
	auto_buf text = { 0 };
	auto_free char *own = kmsg_check(session->kmsg, &text);

	holder->held_warning = NULL;
	if (held && own)
		sample->kernel_warning = xasprintf("%s; and earlier, %s", own, held);
	else
		sample->kernel_warning = xstrdup_or_null(own ? own : held);
	if (holder->held_log.len || text.len)
		buf_printf(artifacts_add(artifacts, KERNEL_LOG_ARTIFACT), "%s%s%s",
			   buf_str(&holder->held_log),
			   holder->held_log.len && text.len ? "(during the sample)\n" : "",
			   buf_str(&text));
	buf_free(&holder->held_log);
}

/* When a job ends, what is still held has no sample to go with. */
static void tell_held_warnings(struct session *session)
{
	for (size_t side = 0; side < session->request->nr_sides; side++) {
		struct session_side *holder = &session->sides[side];
		auto_free char *held = holder->held_warning;
		auto_free char *notice = NULL;

		if (!held)
			continue;
		notice = xasprintf("a kernel warning has no sample to be stored with; %s", held);
		session->sink->notice(session->sink->context, notice);
		holder->held_warning = NULL;
		buf_free(&holder->held_log);
	}
}

/* Of each case: every side of the job, in every mode. */
static size_t count_turns(const struct session *session)
{
	return session->nr_members * session->modes.count;
}

static struct turn *turn_at(const struct session *session, size_t case_index, size_t index)
{
	size_t nr_modes = session->modes.count, side = session->members[index / nr_modes];

	return &session->sides[side].turns[case_index * nr_modes + index % nr_modes];
}

/* Whether it can run, and has no stored sample of that round. */
static bool is_due(const struct job *job, const struct turn *turn, unsigned int round)
{
	const json_t *marks = json_array_get(json_array_get(job->stored, turn->side), turn->series);
	size_t at = round - job->first_round;

	return !turn->skip &&
	       (at >= json_string_length(marks) || json_string_value(marks)[at] != 'y');
}

/* Whether any of the job's rounds is due, and then the first. */
static bool find_due_round(const struct job *job, const struct turn *turn, unsigned int *round)
{
	for (*round = job->first_round; *round - job->first_round < job->nr_rounds; ++*round) {
		if (is_due(job, turn, *round))
			return true;
	}
	return false;
}

/* So that a set-up that is a little slower than usual still ends within the pause. */
static uint64_t with_slack_ns(uint64_t setup_ns)
{
	return setup_ns + setup_ns / 4 + NS_PER_MS;
}

/*
 * How long a CPU has idled decides its frequency, its sleep state and what its caches hold. So
 * every turn waits as long as the slowest set-up takes, and a little more.
 */
static uint64_t common_pause_ns(const struct session *session)
{
	uint64_t slowest_ns = 0;

	for (size_t i = 0; i < count_turns(session); i++)
		slowest_ns = MAX(slowest_ns, *turn_at(session, 0, i)->setup_ns);
	return count_turns(session) > 1 ? with_slack_ns(slowest_ns) : 0;
}

static int take_turn(struct session *session, const struct turn *turn, uint64_t pause_ns,
		     struct sample *sample, struct artifacts *artifacts, struct error *err)
{
	struct sample_context context = turn->context;

	context.pause_ns = pause_ns;
	context.lead_ns = pause_ns - MIN(pause_ns, with_slack_ns(*turn->setup_ns));
	if (signals_check(err) || watched_check(&session->sides[turn->side].watched, err) ||
	    sample_take(&context, sample, artifacts, err))
		return -1;
	/* A running mean, so that one slow set-up does not lengthen every pause much. */
	if (context.setup_ns)
		*turn->setup_ns = (3 * *turn->setup_ns + context.setup_ns) / 4;
	return 0;
}

/* Stops at the first failure: the rounds will show it, and time-outs are slow to repeat. */
static int warm_up(struct session *session, const struct turn *turn, struct error *err)
{
	for (unsigned int i = 0; i < turn->context.point->warmup; i++) {
		CLEANUP(artifacts_free) struct artifacts artifacts = { 0 };
		CLEANUP(sample_free) struct sample sample;
		int ret;

		log_turn(&turn->context, "warm-up");
		sample_init(&sample);
		ret = take_turn(session, turn, 0, &sample, &artifacts, err);
		hold_warning(session, turn->side, "a warm-up");
		if (ret || sample_failed(&sample))
			return ret;
	}
	return 0;
}

static void place_sample(const struct session *session, unsigned int round, size_t position,
			 struct sample *sample)
{
	sample->round = round;
	sample->visit = session->job->visit;
	sample->position = (unsigned int)position;
	free(sample->boot_id);
	sample->boot_id = xstrdup_or_null(session->identity.boot_id);
}

/* Every side in every mode once, in seeded random order. */
static int take_case(struct session *session, size_t case_index, unsigned int round,
		     struct error *err)
{
	/* The order depends on nothing that was measured, so a resumed run keeps it. */
	struct rng seeder = { session->request->seed ^ ((uint64_t)round << 32 | case_index) };
	struct rng rng = { rng_next(&seeder) };
	auto_free size_t *order = xcalloc(count_turns(session), sizeof(size_t));
	uint64_t pause_ns = common_pause_ns(session);
	const struct sink *sink = session->sink;

	rng_permute(&rng, order, count_turns(session));
	for (size_t position = 0; position < count_turns(session); position++) {
		const struct turn *turn = turn_at(session, case_index, order[position]);
		CLEANUP(artifacts_free) struct artifacts artifacts = { 0 };
		CLEANUP(sample_free) struct sample sample = { 0 };

		if (!is_due(session->job, turn, round))
			continue;
		log_turn(&turn->context, "sample");
		sample_init(&sample);
		place_sample(session, round, position, &sample);
		if ((sink->starting &&
		     sink->starting(sink->context, turn->side, turn->series, &sample, err)) ||
		    take_turn(session, turn, pause_ns, &sample, &artifacts, err)) {
			hold_warning(session, turn->side, "a sample that was cut off");
			return -1;
		}
		/* Again, since a sample that had to start over was cleared. */
		place_sample(session, round, position, &sample);
		attach_warning(session, turn->side, &sample, &artifacts);
		if (sink->sample(sink->context, turn->side, turn->series, &sample, &artifacts, err))
			return -1;
	}
	return 0;
}

/* Those that are new to this session. All are checked before any is announced. */
static int begin_sides(struct session *session, struct error *err)
{
	size_t fresh[SIDES_MAX], count = 0;

	for (size_t i = 0; i < session->nr_members; i++) {
		if (!session->sides[session->members[i]].programs)
			fresh[count++] = session->members[i];
	}
	for (size_t i = 0; i < count; i++) {
		int ret = prepare_side(session, fresh[i], err);

		hold_warning(session, fresh[i], "set-up");
		if (ret)
			return -1;
	}
	for (size_t i = 0; i < count; i++) {
		if (session->sink->begin(session->sink->context, fresh[i],
					 describe_side(session, fresh[i]),
					 session->identity.config_text, err))
			return -1;
	}
	return 0;
}

/* If the kernel dies in a warm-up, this tells which of several sides killed it. */
static int announce_warm_up(const struct session *session, const struct turn *turn,
			    unsigned int round, struct error *err)
{
	CLEANUP(sample_free) struct sample sample = { 0 };
	const struct sink *sink = session->sink;

	if (!sink->starting || session->nr_members == 1 || !turn->context.point->warmup)
		return 0;
	sample_init(&sample);
	place_sample(session, round, 0, &sample);
	return sink->starting(sink->context, turn->side, turn->series, &sample, err);
}

static int warm_up_all(struct session *session, struct error *err)
{
	for (size_t case_index = 0; case_index < session->plan.nr_cases; case_index++) {
		for (size_t i = 0; i < count_turns(session); i++) {
			struct turn *turn = turn_at(session, case_index, i);
			unsigned int round;

			if (turn->warm || !find_due_round(session->job, turn, &round))
				continue;
			turn->warm = true;
			if (announce_warm_up(session, turn, round, err) ||
			    warm_up(session, turn, err))
				return -1;
		}
	}
	return 0;
}

int session_run(struct session *session, const struct job *job, struct error *err)
{
	int ret;

	session->job = job;
	session->nr_members = 0;
	for (size_t side = job->first_side; side < job->first_side + job->nr_sides; side++) {
		if (!json_is_null(json_array_get(job->stored, side)))
			session->members[session->nr_members++] = side;
	}
	ret = begin_sides(session, err) ? -1 : warm_up_all(session, err);
	for (unsigned int i = 0; i < job->nr_rounds && !ret; i++) {
		for (size_t case_index = 0; case_index < session->plan.nr_cases && !ret;
		     case_index++)
			ret = take_case(session, case_index, job->first_round + i, err);
	}
	tell_held_warnings(session);
	return ret;
}

static void session_side_free(struct session_side *side, size_t nr_cases)
{
	for (size_t i = 0; side->programs && i < nr_cases; i++)
		program_free(&side->programs[i]);
	for (size_t i = 0; i < side->nr_turns; i++)
		free(side->turns[i].skip);
	plan_free(&side->plan);
	free(side->programs);
	free(side->turns);
	watched_free(&side->watched);
	free(side->setup_ns);
	free(side->held_warning);
	buf_free(&side->held_log);
}

void session_close(struct session *session)
{
	if (!session)
		return;
	for (size_t i = 0; i < session->request->nr_sides; i++)
		session_side_free(&session->sides[i], session->plan.nr_cases);
	free(session->sides);
	strv_free(&session->case_skips);
	strv_free(&session->mode_skips);
	plan_free(&session->plan);
	modes_free(&session->modes);
	identity_free(&session->identity);
	kmsg_close(session->kmsg);
	noise_close(session->shared.noise);
	settings_close(session->shared.settings);
	crashes_close(session->shared.crashes);
	knobs_close(session->shared.knobs);
	free(session);
}
