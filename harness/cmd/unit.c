/* `kgauge unit`: what the systemd unit of --here runs. */
#include "cli/cli.h"
#include "target/here.h"
#include "util/text.h"

static int run_unit(struct cli *cli, struct error *err)
{
	if (!here_is_unit())
		return error_set(err, FAULT_INPUT, "only " HERE_UNIT " runs this command");
	if (text_equal(cli->args.operands.items[0], "start"))
		return here_unit_start(err);
	return here_unit_end(cli_observer.notice, err);
}

/* It has no summary, and so is not listed. */
const struct command unit_command = {
	.name = "unit",
	.usage = "unit start|end",
	.description = "Internal: carries a campaign with --here on after each reboot.",
	.examples = "kgauge run quick --here --kernel bzImage",
	.least_operands = 1,
	.most_operands = 1,
	.without_store = true,
	.run = run_unit,
};
