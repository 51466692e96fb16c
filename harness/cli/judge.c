/* Comparing runs for a command: the report, and the gate. */
#include "cli/cli.h"

#define MOST_OBJECTIONS 5 /* on stderr; the report has them all */

static void apply_gate(struct cli *cli, const struct comparison *comparison)
{
	bool undecided_fails = cli_options.fail_on_undecided;
	auto_strv objections = { 0 };

	if (undecided_fails || cli_options.fail_on_regression)
		comparison_gate(comparison, undecided_fails, &objections);
	for (size_t i = 0; i < objections.count && i < MOST_OBJECTIONS; i++)
		cli_say("the gate fails: %s", objections.items[i]);
	if (objections.count > MOST_OBJECTIONS)
		cli_say("the gate fails for %zu more", objections.count - MOST_OBJECTIONS);
	cli->failed |= objections.count > 0;
}

int cli_compare(const struct run_set *sides, size_t nr_sides, const struct compare_options *options,
		struct comparison *comparison, struct error *err)
{
	bool again = false;

	for (size_t i = 0; i < nr_sides; i++) {
		store_load_configs(&sides[i]);
		store_load_stderr(&sides[i]);
	}
	if (comparison_make(sides, nr_sides, options, comparison, err))
		return -1;
	for_each_mode(ops)
		again |= ops->explain && ops->explain(comparison);
	if (!again)
		return 0;
	comparison_free(comparison);
	return comparison_make(sides, nr_sides, options, comparison, err);
}

int cli_print_comparison(struct cli *cli, const struct run_set *sides, size_t nr_sides,
			 double margin, struct error *err)
{
	CLEANUP(run_set_free) struct run_set earlier = { 0 };
	struct compare_options options = { .margin = margin, .earlier = &earlier };
	struct comparison comparison;
	int ret;

	store_load_earlier(&cli->store, sides, nr_sides, &earlier);
	if (args_given(&cli->args, &cli_options.margin))
		options.margin = cli_options.margin;
	if (cli_compare(sides, nr_sides, &options, &comparison, err))
		return -1;
	ret = cli_print(cli, view_compare(&comparison), err);
	apply_gate(cli, &comparison);
	comparison_free(&comparison);
	return ret;
}
