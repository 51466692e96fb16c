#include "cli.h"

static int run_list(struct cli *cli, struct error *err)
{
	CLEANUP(run_set_free) struct run_set set = { 0 };

	if (store_load_all(&cli->store, &set, err))
		return -1;
	return cli_print(cli, view_list(&set), err);
}

const struct command list_command = {
	.name = "list",
	.summary = "list the stored runs, by kernel build",
	.usage = "list [OPTIONS]",
	.description = "Lists the stored runs, by kernel build.",
	.examples = "kgauge list --results /srv/results",
	.parts = VIEW_LIST,
	.run = run_list,
};
