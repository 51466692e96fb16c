#include "cli.h"

static int run_show(struct cli *cli, struct error *err)
{
	CLEANUP(run_set_free) struct run_set set = { 0 };

	if (store_select(&cli->store, cli->args.operands.items[0], &set, err))
		return -1;
	return cli_print(cli, view_run(&set), err);
}

const struct command show_command = {
	.name = "show",
	.summary = "show a stored run",
	.usage = "show RUN [OPTIONS]",
	.description =
		"RUN is a run id, a label, a kernel release, a build-id prefix, a path, `last`\n"
		"or `last~N`. A label or kernel stands for all of its runs.",
	.examples = "kgauge show last\nkgauge show base --format csv -o samples.csv",
	.least_operands = 1,
	.most_operands = 1,
	.parts = VIEW_RUN,
	.run = run_show,
};
