/* From the command line of a command that measures, to a request: its suite, modes and sides. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/here.h"
#include "cli/judge.h"
#include "cli/sweep.h"
#include "runner/bundled.h"
#include "runner/mode.h"
#include "runner/session.h"
#include "runner/stdin.h"
#include "target/target.h"
#include "util/file.h"
#include "util/rng.h"
#include "util/secret.h"
#include "util/text.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-."
#define LONGEST_NAME 100
#define DEFAULT_BOOTS_BUDGET_SECONDS 7200  /* the usual 10 minutes hold too few boots */
#define DEFAULT_REBOOT_TIMEOUT_SECONDS 600 /* a big server's firmware takes minutes */
#define LONGEST_LABEL 200

static struct profiler_limits limits;
static bool keep;

const struct option_group profiler_options = {
	"External profilers",
	(const struct option_spec[]){
		{ "wrap", 0, "[NAME=]CMD",
		  "run the workload under CMD, as a mode; {{out}} is a file to record to",
		  OPT_TEXT(NULL) },
		{ "beside", 0, "[NAME=]CMD",
		  "run CMD alongside until SIGINT, as a mode; {{pid}} is the workload's pid",
		  OPT_TEXT(NULL) },
		{ "report", 0, "CMD", "process the recording of the preceding --wrap or --beside",
		  OPT_TEXT(NULL) },
		{ "max-disk", 0, "SIZE", "what a profiler may write in a sample (default: 4G)",
		  OPT_SIZE(&limits.disk_bytes, ABOVE_ZERO) },
		{ "max-report-memory", 0, "SIZE",
		  "memory limit of --report (default: half of the machine's)",
		  OPT_SIZE(&limits.report_memory_bytes, ABOVE_ZERO) },
		{ "max-report-time", 0, "TIME", "time limit of --report (default: 10m)",
		  OPT_TIME(&limits.report_seconds) },
		{ "keep", 0, NULL, "keep the recordings with the run", OPT_FLAG(&keep) },
		{ 0 },
	},
};

static bool is_option(const struct given_option *option, const char *name)
{
	return text_equal(option->spec->name, name);
}

static bool defines_profiler(const struct option_spec *spec)
{
	return text_is_one_of(spec->name, "wrap beside");
}

static int set_command(json_t *definition, const struct given_option *option, const char *text,
		       struct error *err)
{
	auto_free char *repaired = text_valid_utf8(text, strlen(text));
	auto_strv words = { 0 };

	if (!text_equal(text, repaired)) {
		error_format(err, FAULT_INPUT, "it is not UTF-8; put the command in a script");
	} else if (!text_shell_split(text, &words, err)) {
		if (words.count)
			return json_object_set_new(definition, option->spec->name,
						   json_from_strv(&words));
		error_format(err, FAULT_INPUT, "the command is empty; name a program");
	}
	return error_prefix(err, "--%s '%.200s': ", option->spec->name, option->value);
}

/* Those up to the next profiler are this one's. */
static int add_report(const struct args *args, size_t index, json_t *definition, struct error *err)
{
	while (++index < args->nr_options && !defines_profiler(args->options[index].spec)) {
		const struct given_option *option = &args->options[index];

		if (!is_option(option, "report"))
			continue;
		if (json_object_get(definition, "report"))
			return error_set(
				err, FAULT_INPUT,
				"--report '%.200s': that profiler already has one; put each after its own --wrap or --beside",
				option->value);
		if (set_command(definition, option, option->value, err))
			return -1;
	}
	return 0;
}

/* The program's name, numbered if another mode has it. */
static char *name_after(const char *program, const struct suite *suite, const struct strv *named)
{
	const char *base = path_basename(program);
	auto_free char *stem =
		xasprintf("%s%.*s", isalpha((unsigned char)*base) ? "" : "_", LONGEST_NAME, base);
	char *name;

	for (char *at = stem; *at; at++) {
		if (!strchr(NAME_CHARACTERS, *at))
			*at = '_';
	}
	name = xstrdup(stem);
	for (unsigned int number = 2;
	     mode_find(name) || suite_find_profiler(suite, name) || mode_names_have(named, name);
	     number++) {
		free(name);
		name = xasprintf("%s-%u", stem, number);
	}
	return name;
}

/* `named` has the values of -m. A profiler that one of them names is no mode by itself. */
static int add_profiler(const struct args *args, size_t index, const struct strv *named,
			struct request *request, struct error *err)
{
	const struct given_option *option = &args->options[index];
	const char *key = option->spec->name, *command = option->value;
	auto_json_source source = { .name = xasprintf("--%s '%.200s'", key, command),
				    .root = json_object() };
	size_t name_len = strspn(command, NAME_CHARACTERS);
	auto_free char *name = NULL;

	if (name_len && command[name_len] == '=') {
		name = xstrndup(command, name_len);
		command += name_len + 1;
	}
	if (set_command(source.root, option, command, err) ||
	    add_report(args, index, source.root, err))
		return -1;
	if (!name)
		name = name_after(
			json_string_value(json_array_get(json_object_get(source.root, key), 0)),
			request->suite, named);
	if (!mode_names_have(named, name))
		strv_add(&request->modes, name);
	return suite_add_profiler(request->suite, name, &source, err);
}

static int read_modes_and_profilers(const struct args *args, struct request *request,
				    struct error *err)
{
	const struct strv *named = &cli_options.modes;
	bool has_profiler = false;

	for (size_t i = 0; i < args->nr_options; i++) {
		const struct given_option *option = &args->options[i];

		has_profiler = has_profiler || defines_profiler(option->spec);
		if (is_option(option, "mode"))
			strv_add(&request->modes, option->value);
		if (defines_profiler(option->spec) && add_profiler(args, i, named, request, err))
			return -1;
		if (is_option(option, "report") && !has_profiler)
			return error_set(err, FAULT_INPUT,
					 "--report '%.200s': put it after its --wrap or --beside",
					 option->value);
	}
	for (size_t i = 0; i < named->count; i++) {
		if (suite_add_shipped_profilers(request->suite, named->items[i], err))
			return -1;
	}
	return 0;
}

static bool collects(const struct request *request, const char *mode)
{
	auto_strv names = { 0 };

	strv_extend(&names, &request->modes);
	for (size_t i = 0; i < request->suite->nr_modes && !request->modes.count; i++)
		strv_add(&names, request->suite->modes[i].name);
	return mode_names_have(&names, mode);
}

static void read_mode_options(const struct args *args, struct request *request)
{
	request->mode_options = json_object();
	for_each_mode(ops) {
		size_t before = json_object_size(request->mode_options);

		args_mode_options(args, ops->options, request->mode_options);
		if (ops->options_imply_mode && json_object_size(request->mode_options) > before &&
		    !collects(request, ops->name))
			strv_add(&request->modes, ops->name);
	}
}

static int read_modes(const struct args *args, struct request *request, struct error *err)
{
	CLEANUP(modes_free) struct modes modes = { 0 };

	request->keep = keep;
	request->limits = limits;
	if (read_modes_and_profilers(args, request, err))
		return -1;
	read_mode_options(args, request);
	/* A misspelt mode is told now, or else --set would be blamed for its parameters. */
	if (modes_resolve(request, &modes, err))
		return -1;
	suite_keep_profilers(request->suite, &request->modes);
	return 0;
}

static int load_suite(const struct cli *cli, struct suite **suite, struct error *err)
{
	const struct args *args = &cli->args;

	if (args->has_command && args->operands.count)
		return error_set(err, FAULT_INPUT,
				 "give a suite ('%s') or a command after --, not both",
				 args->operands.items[0]);
	if (args->command.count)
		return suite_from_command(&args->command, suite, err);
	if (args->operands.count)
		return suite_load(args->operands.items[0], suite, err);
	return error_set(err, FAULT_INPUT,
			 "name a suite, or a command after --, as in `kgauge %s quick`",
			 cli->command->name);
}

/* --warmup and --timeout hold for every case, whatever the file says. */
static void override_cases(const struct args *args, struct suite *suite)
{
	for (size_t i = 0; i < suite->nr_cases; i++) {
		struct suite_case *entry = &suite->cases[i];

		if (args_given(args, &cli_options.warmup)) {
			entry->warmup = cli_options.warmup;
			json_set_int(entry->written, "warmup", entry->warmup);
		}
		if (cli_options.timeout > 0) {
			entry->timeout_seconds = cli_options.timeout;
			json_set_number(entry->written, "timeout", entry->timeout_seconds);
		}
	}
}

static int read_suite(const struct cli *cli, struct request *request, struct error *err)
{
	if (load_suite(cli, &request->suite, err) || read_modes(&cli->args, request, err) ||
	    suite_select(request->suite, &cli_options.only, &cli_options.set, err))
		return -1;
	override_cases(&cli->args, request->suite);
	return 0;
}

static void read_stopping_rule(const struct cli *cli, struct request *request)
{
	const struct args *args = &cli->args;
	bool has_budget = args_given(args, &cli_options.budget);

	request->precision = cli_options.precision;
	request->budget_seconds =
		request->boots && !has_budget ? DEFAULT_BOOTS_BUDGET_SECONDS : cli_options.budget;
	if (args_given(args, &cli_options.margin))
		request->margin = cli_options.margin;
	else
		request->margin = request->precision > 0 ? request->precision : DEFAULT_MARGIN;
	if ((has_budget || cli->command->open_ended) && request->precision == 0)
		request->precision = request->margin > 0 ? request->margin : DEFAULT_MARGIN;
	/* Only an explicit -n or --boots outranks the budget; two are the least for an interval. */
	if (request->precision > 0 && !request->boots)
		request->suite->rounds = 2;
	else if (request->precision > 0 && !args_given(args, &cli_options.boots))
		request->boots = 2;
	if (cli_options.rounds)
		request->suite->rounds = cli_options.rounds;
}

int cli_check_label(const char *label, struct error *err)
{
	auto_free char *repaired = text_valid_utf8(label, strlen(label));

	if (!*label || strlen(label) > LONGEST_LABEL || !text_equal(label, repaired))
		return error_set(err, FAULT_INPUT, "'%s': a name is 1 to %d bytes of UTF-8", label,
				 LONGEST_LABEL);
	if (text_equal(label, "last") || text_after(label, "last~"))
		return error_set(err, FAULT_INPUT,
				 "'%s' stands for the latest runs; choose another name", label);
	return 0;
}

/* Options before the first --side go to every side. */
static int set_side_options(const struct args *args, struct side *side, struct error *err)
{
	bool applies = true;

	for (size_t i = 0; i < args->nr_options; i++) {
		const struct given_option *option = &args->options[i];

		if (is_option(option, "side"))
			applies = text_equal(option->value, side->name);
		if (applies && option_group_has(&side_options, option->spec) &&
		    side_set_option(side, option->spec->name, option->value, err))
			return -1;
	}
	return 0;
}

static int add_side(const struct args *args, struct request *request, const char *name,
		    struct error *err)
{
	for (size_t i = 0; i < request->nr_sides; i++) {
		if (text_equal(request->sides[i].name, name))
			return error_set(err, FAULT_INPUT,
					 "--side '%s' is given twice; each side needs its own name",
					 name);
	}
	if (request->nr_sides == SIDES_MAX)
		return error_set(err, FAULT_INPUT, "--side '%s': the limit is %d sides", name,
				 SIDES_MAX);
	array_push(request->sides, request->nr_sides)->name = xstrdup_or_null(name);
	return set_side_options(args, &request->sides[request->nr_sides - 1], err);
}

static int read_sides(const struct args *args, struct request *request, struct error *err)
{
	for (size_t i = 0; i < args->nr_options; i++) {
		if (is_option(&args->options[i], "side") &&
		    add_side(args, request, args->options[i].value, err))
			return -1;
	}
	return request->nr_sides ? 0 : add_side(args, request, cli_options.label, err);
}

/* The earlier side from which the last one differs only in its name, or NULL. */
static const struct side *twin_of_last(const struct request *request)
{
	json_auto_t *last = side_to_json(&request->sides[request->nr_sides - 1]);

	json_object_del(last, "name");
	for (size_t i = 0; i + 1 < request->nr_sides; i++) {
		json_auto_t *other = side_to_json(&request->sides[i]);

		json_object_del(other, "name");
		if (json_equal(last, other))
			return &request->sides[i];
	}
	return NULL;
}

/* Nobody expects a side to have a report, a store or a rule for verdicts of its own. */
static bool may_follow_side(const struct option_spec *spec)
{
	const void *to = spec->to.any;

	return option_group_has(&side_options, spec) || option_group_has(&revision_options, spec) ||
	       option_group_has(&boot_options, spec) || option_group_has(&common_options, spec) ||
	       option_group_has(&verdict_options, spec) || to == &cli_options.columns ||
	       to == &cli_options.dry_run || to == &cli_options.precision ||
	       to == &cli_options.budget || to == &cli_options.seed;
}

/* How to compare with and without an option that changes how a sample is taken; else NULL. */
static const char *way_to_compare(const struct option_spec *spec)
{
	if (spec->key || spec->to.any == &cli_options.modes || defines_profiler(spec))
		return "To measure what it costs, use `kgauge overhead`.";
	if (spec->to.any == &cli_options.set || spec->to.any == &cli_options.warmup)
		return "To compare with and without it, use `kgauge run --label` for each, then `kgauge compare`.";
	return NULL;
}

/* An option that looks like one side's but holds for all would give a false `same`. */
static int check_placement(const struct args *args, const struct request *request,
			   struct error *err)
{
	const struct side *twin = twin_of_last(request);
	size_t nr_begun = 0;

	for (size_t i = 0; i < args->nr_options; i++) {
		const struct option_spec *spec = args->options[i].spec;
		const char *way = way_to_compare(spec);

		if (text_equal(spec->name, "side")) {
			nr_begun++;
			continue;
		}
		if (!nr_begun || may_follow_side(spec))
			continue;
		if (nr_begun < request->nr_sides)
			return error_set(
				err, FAULT_INPUT,
				"--%s holds for every side, not only for '%s'; put it before the first --side%s%s",
				spec->name, request->sides[nr_begun - 1].name, way ? ".\n" : "",
				way ? way : "");
		if (twin && way)
			return error_set(
				err, FAULT_INPUT,
				"--%s holds for every side, so '%s' and '%s' would differ in nothing; if that is meant, put it before the first --side.\n%s",
				spec->name, twin->name, request->sides[nr_begun - 1].name, way);
	}
	return 0;
}

/* The suite that a bundle was made for starts among the files that came with it. */
static char *start_directory(const struct args *args)
{
	const char *suite = args->operands.count ? args->operands.items[0] : NULL;
	bool is_shipped = suite && (!file_exists(suite) || dir_exists(suite));
	char *bundled = is_shipped ? bundled_suite_directory(suite) : NULL;

	return bundled ? bundled : getcwd(NULL, 0);
}

static int check_side(const struct cli *cli, const struct request *request, const struct side *side,
		      struct error *err)
{
	const struct target_kind *kind = target_kind_of(side);
	const struct strv *words = &cli->args.command;

	if (target_check_side(side, err))
		return -1;
	for (size_t i = 0; i < request->nr_sides && !kind->boots; i++) {
		const struct side *other = &request->sides[i];

		if (target_kind_of(other)->reboots_host && target_same_machine(side, other))
			return error_set(
				err, FAULT_INPUT,
				"it has no --%s, so it would run on whichever kernel '%s' left on %s; give it one too",
				other->boot ? "boot" : "kernel", other->name,
				side->ssh ? side->ssh : "this machine");
	}
	if (!kind->is_local || !words->count || strstr(words->items[0], "{{") ||
	    cli->command->builds || request->build)
		return 0;
	return session_check_command(words->items[0], side, request->directory, err);
}

static int read_boots(const struct args *args, struct request *request, struct error *err)
{
	const char *boots = args_given(args, &cli_options.boots);

	request->boot_timeout_seconds = cli_options.boot_timeout;
	request->settle_seconds = cli_options.settle;
	for (size_t i = 0; i < request->nr_sides; i++) {
		const struct target_kind *kind = target_kind_of(&request->sides[i]);

		if (kind->boots)
			request->boots = cli_options.boots;
		if (kind->reboots_host && !args_given(args, &cli_options.boot_timeout))
			request->boot_timeout_seconds = DEFAULT_REBOOT_TIMEOUT_SECONDS;
	}
	if (boots && !request->boots)
		return error_set(err, FAULT_INPUT,
				 "--boots needs something to boot: --kernel, or --ssh with --boot");
	for (const struct given_option *given = args->options;
	     boots && given < args->options + args->nr_options; given++) {
		if (given->spec->to.any == &cli_options.boots && !text_equal(given->value, boots))
			return error_set(
				err, FAULT_INPUT,
				"--boots %s and --boots %s: the sides take turns, so all boot equally often",
				given->value, boots);
	}
	return 0;
}

/* A suite says what it reads, so our input is left to whoever called us. */
static int read_input(const struct cli *cli, struct request *request, struct error *err)
{
	if (!cli->args.command.count || cli_options.dry_run)
		return 0;
	if (stdin_choose(&request->input, err))
		return -1;
	if (stdin_is_idle())
		cli_say("nothing came on standard input, so the command gets none; `< /dev/null` saves the wait");
	return 0;
}

int cli_read_request(const struct cli *cli, struct request *request, struct error *err)
{
	json_auto_t *stored = NULL;

	request->kind = xstrdup(cli->command->name);
	request->command = xstrdup(cli->command_line);
	strv_extend(&request->metrics, &cli_options.metrics);
	request->directory = start_directory(&cli->args);
	if (!request->directory)
		return error_set(err, FAULT_UNABLE, "the current directory is gone; cd to another");
	if (read_suite(cli, request, err) || cli_check_metrics(request, err) ||
	    read_sides(&cli->args, request, err) || cli_read_sources(cli, request, err) ||
	    check_placement(&cli->args, request, err) || sweep_sides(request, err))
		return -1;
	for (size_t i = 0; i < request->nr_sides; i++) {
		if (check_side(cli, request, &request->sides[i], err))
			return request->nr_sides > 1
				       ? error_prefix(err, "--side %s: ", request->sides[i].name)
				       : -1;
	}
	if (read_boots(&cli->args, request, err) || cli_check_overwrite_of_request(request, err) ||
	    read_input(cli, request, err))
		return -1;
	read_stopping_rule(cli, request);
	request->seed = args_given(&cli->args, &cli_options.seed) ? cli_options.seed
								  : (uint32_t)rng_entropy();
	stored = request_to_json(request);
	secret_learn_json(stored);
	return cli_ask_here(cli, request, err);
}
