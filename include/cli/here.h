/* The user's end of --here: the question before it, and the hand-over to the unit. */
#pragma once

#include "cli/cli.h"

/* Does nothing unless a side has --here. Fails unless the user agrees to the changes. */
int cli_ask_here(const struct cli *cli, const struct request *request, struct error *err);
/*
 * For a campaign or bisect that here_awaits_boot(). Ends the command: it returns -1, and if all is
 * well the error is FAULT_NONE, with what to tell the user.
 */
int cli_hand_over(const struct cli *cli, const char *id, struct error *err);
