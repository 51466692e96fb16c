#include "cli.h"

static int run_resume(struct cli *cli, struct error *err)
{
	CLEANUP(campaign_free) struct campaign campaign = { 0 };
	double margin;

	if (args_percent(&cli->args, "margin", &margin, err) ||
	    campaign_load(&campaign, &cli->store, cli->args.operands.items[0], err))
		return -1;
	return cli_finish_campaign(cli, &campaign, err);
}

const struct command resume_command = {
	.name = "resume",
	.summary = "carry on an interrupted run, ab or overhead",
	.usage = "resume ID [OPTIONS]",
	.description =
		"Takes the samples that an interrupted `run`, `ab` or `overhead` still lacks, and\n"
		"prints its report. ID is the one that it printed, or any name of one of its\n"
		"runs. This runs the commands that are stored with the run, so resume only runs\n"
		"that you trust.",
	.examples = "kgauge resume last",
	.groups = { &verdict_options },
	.least_operands = 1,
	.most_operands = 1,
	.measures = true,
	.parts = PARTS_BASIC | PART_TESTS,
	.run = run_resume,
};
