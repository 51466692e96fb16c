/* The list of commands, and the options that several of them take. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "util/text.h"

#define MOST_BOOTS 1000

const struct command **commands;
struct cli_options cli_options;

static int check_store(const char *value, struct error *err)
{
	return *value ? 0 : error_set(err, FAULT_INPUT, "the directory's name is empty");
}

const struct option_group common_options = {
	"Output",
	(const struct option_spec[]){
		{ "format", 0, "FORMAT", "how to print the report", OPT_TEXT(&cli_options.format),
		  .initial_text = "text" },
		{ "output", 'o', "FILE", "write it to FILE, not to stdout",
		  OPT_TEXT(&cli_options.output) },
		{ "results", 0, "DIR", "the store (default: $KGAUGE_RESULTS, else ./results)",
		  OPT_TEXT(&cli_options.results), .check = check_store },
		{ "verbose", 'v', NULL, "log commands, knobs, boots and decisions to stderr",
		  OPT_FLAG(&cli_options.verbose) },
		{ "help", 'h', NULL, "show this help", OPT_FLAG(&cli_options.help) },
		{ 0 },
	},
};

static const struct option_group column_options = {
	NULL,
	(const struct option_spec[]){
		{ "columns", 0, "LIST", "the table's columns; +LIST adds to the usual ones",
		  OPT_TEXT(&cli_options.columns) },
		{ 0 },
	},
};

const struct option_group suite_options = {
	"What to measure",
	(const struct option_spec[]){
		{ "rounds", 'n', "N", "samples of each case (default: the suite's)",
		  OPT_COUNT(&cli_options.rounds, 1, SUITE_MAX_ROUNDS) },
		{ "mode", 'm', "MODE",
		  "collect extra data, in samples of its own; a+b collects both in the same samples",
		  OPT_LIST(&cli_options.modes) },
		{ "only", 0, "CASE", "run only these cases; a name or a glob",
		  OPT_LIST(&cli_options.only) },
		{ "set", 0, "PARAM=VALUE", "override a parameter; a,b,c runs each value",
		  OPT_LIST(&cli_options.set) },
		{ "warmup", 0, "N", "discarded runs of each case (default: the suite's)",
		  OPT_COUNT(&cli_options.warmup, 0, SUITE_MAX_ROUNDS) },
		{ "timeout", 0, "TIME", "kill a sample that takes longer",
		  OPT_TIME(&cli_options.timeout) },
		{ "precision", 0, "PCT",
		  "add rounds or boots until each result is known to within PCT",
		  OPT_PERCENT(&cli_options.precision, ABOVE_ZERO) },
		{ "budget", 0, "TIME",
		  "stop adding them after this long (default: 10m, or 2h with boots)",
		  OPT_TIME(&cli_options.budget), .initial = 600 },
		{ "dry-run", 0, NULL, "list the plan and its likely duration; run nothing",
		  OPT_FLAG(&cli_options.dry_run) },
		{ "seed", 0, "N", "seed the order within rounds (default: random)",
		  OPT_COUNT(&cli_options.seed, 0, UINT_MAX) },
		{ 0 },
	},
};

const struct option_group boot_options = {
	"Boots",
	(const struct option_spec[]){
		{ "boots", 0, "N", "boots of each side, with -n rounds each",
		  OPT_COUNT(&cli_options.boots, 1, MOST_BOOTS), .initial = 5 },
		{ "boot-timeout", 0, "TIME",
		  "give up on a target that is silent for this long (default: 2m, or 10m for a host that reboots)",
		  OPT_TIME(&cli_options.boot_timeout), .initial = 120 },
		{ "settle", 0, "TIME",
		  "after a reboot, wait up to this long for the host to go idle",
		  OPT_TIME_IN(&cli_options.settle, 0, INFINITY), .initial = 60 },
		{ "yes", 0, NULL, "with --here, go ahead without asking",
		  OPT_FLAG(&cli_options.yes) },
		{ 0 },
	},
};

const struct option_group verdict_options = {
	"Verdicts",
	(const struct option_spec[]){
		{ "margin", 0, "PCT", "a change within PCT counts as the same", OPT_MARGIN },
		{ "metric", 0, "NAME", "judge this metric, be it declared or collected; may repeat",
		  OPT_LIST(&cli_options.metrics) },
		{ "fail-on-regression", 0, NULL, "exit 1 if a row is worse or could not be judged",
		  OPT_FLAG(&cli_options.fail_on_regression) },
		{ "fail-on-undecided", 0, NULL, "also exit 1 if a row is undecided",
		  OPT_FLAG(&cli_options.fail_on_undecided) },
		{ 0 },
	},
};

void commands_register(const struct command *const *table)
{
	size_t count = 0;

	// NOLINTBEGIN(bugprone-sizeof-expression): an array of pointers
	while (*table)
		*array_push(commands, count) = *table++;
	for_each_mode(ops) {
		for (size_t i = 0; ops->commands && ops->commands[i]; i++)
			*array_push(commands, count) = ops->commands[i];
	}
	*array_push(commands, count) = NULL;
	// NOLINTEND(bugprone-sizeof-expression)
}

const struct command *command_find(const char *name)
{
	for (size_t i = 0; commands[i]; i++) {
		if (text_equal(commands[i]->name, name))
			return commands[i];
	}
	return NULL;
}

void commands_list_words(const char *family, struct strv *words)
{
	auto_free char *prefix = family ? xasprintf("%s ", family) : xstrdup("");

	for (size_t i = 0; commands[i]; i++) {
		const char *rest = text_after(commands[i]->name, prefix);
		auto_free char *word = rest ? xstrndup(rest, strcspn(rest, " ")) : NULL;

		if (word && commands[i]->summary)
			strv_add_once(words, word);
	}
}

const char *cli_default_store(void)
{
	const char *set = getenv("KGAUGE_RESULTS");

	return set && *set ? set : "results";
}

void command_groups(const struct command *command, struct command_groups *groups)
{
	size_t nr_of_modes = 0;

	*groups = (struct command_groups){ 0 };
	for (size_t i = 0; command && command->groups[i]; i++) {
		groups->items[groups->count++] = command->groups[i];
		for_each_mode(ops) {
			if (command->groups[i] != &suite_options || !ops->options_imply_mode)
				continue;
			groups->of_modes[nr_of_modes] = (struct option_group){ NULL, ops->options };
			groups->items[groups->count++] = &groups->of_modes[nr_of_modes++];
		}
	}
	groups->items[groups->count++] = &common_options;
	if (command && command->columns)
		groups->items[groups->count++] = &column_options;
}

bool command_lists(const struct command *command, const struct option_spec *spec)
{
	if (!command || !option_group_has(&common_options, spec))
		return true;
	if (spec->to.any == &cli_options.results)
		return !command->without_store;
	return command->parts || spec->type == OPTION_FLAG;
}

int cli_read_merge_rules(const struct strv *texts, struct fold_rules *rules, struct error *err)
{
	for (size_t i = 0; i < texts->count; i++) {
		if (fold_rules_add(rules, texts->items[i], err))
			return error_prefix(err, "--merge: ");
	}
	return 0;
}
