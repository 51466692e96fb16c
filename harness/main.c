/* The table of commands. Those of the modes come with them, from modes/table.c. */
#include "cli/cli.h"

/* clang-format off */
#define COMMANDS(COMMAND) \
	COMMAND(run) \
	COMMAND(ab) \
	COMMAND(series) \
	COMMAND(overhead) \
	COMMAND(bisect) \
	COMMAND(check) \
	COMMAND(compare) \
	COMMAND(show) \
	COMMAND(list) \
	COMMAND(history) \
	COMMAND(import) \
	COMMAND(label) \
	COMMAND(prune) \
	COMMAND(resume) \
	COMMAND(doctor) \
	COMMAND(bundle) \
	COMMAND(agent) \
	COMMAND(unit)
/* clang-format on */

#define DECLARE(name) extern const struct command name##_command;
#define ADDRESS(name) &name##_command,

COMMANDS(DECLARE)

int main(int argc, char **argv)
{
	static const struct command *const table[] = { COMMANDS(ADDRESS) NULL };

	return cli_main(table, argv + (argc > 0));
}
