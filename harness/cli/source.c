/* Sides from git. */
#include "cli/cli.h"

const struct option_group build_options = { "Builds", (const struct option_spec[]){ { 0 } } };
const struct option_group revision_options = { NULL, (const struct option_spec[]){ { 0 } } };

int cli_read_sources(const struct cli *cli, struct request *request, struct error *err)
{
	(void)cli, (void)request, (void)err;
	return 0;
}
