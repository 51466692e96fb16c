/* `kgauge run`: a campaign of one side. */
#include "cli/cli.h"

static const struct option_group run_options = {
	"Naming",
	(const struct option_spec[]){
		{ "label", 0, "TEXT", "name the run, for `show` and `compare`", OPT_LABEL },
		{ 0 },
	},
};

const struct command run_command = {
	.name = "run",
	.summary = "run a suite or a command, and store the result",
	.usage = "run SUITE [OPTIONS]\nrun [OPTIONS] -- COMMAND...",
	.description =
		"Runs a suite and stores the result under the kernel's build id. SUITE is a\n"
		"file, or a shipped suite: quick, sched, sched-full, c-ray, overhead.",
	.examples = "kgauge run quick --label base\n"
		    "kgauge run sched --only hackbench --set groups=8 -m schedstat\n"
		    "kgauge run -n 30 -- ./bench --threads 4",
	.groups = { &run_options, &suite_options, &profiler_options, &side_options,
		    &revision_options, &build_options, &boot_options },
	.most_operands = 1,
	.takes_command = true,
	.measures = true,
	.parts = VIEW_RUN,
	.columns = run_example_columns,
	.run = cli_start_campaign,
};
