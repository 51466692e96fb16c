/* What `run`, `ab` and `resume` share: running a campaign, reporting it, and the exit status. */
#include <stdlib.h>

#include "analysis/overhead.h"
#include "base/text.h"
#include "cli.h"
#include "model/expect.h"

/* What could not be judged must not pass either. */
static bool has_regression(const struct comparison *comparison)
{
	for (size_t i = 0; i < comparison->nr_rows; i++) {
		const struct row *row = &comparison->rows[i];

		if (row->verdict == VERDICT_WORSE || !row->side_summary.n ||
		    row->side_summary.failed > row->base_summary.failed)
			return true;
	}
	return comparison->nr_rows == 0;
}

int cli_compare(const struct run_set *sides, size_t nr_sides, const struct compare_options *options,
		struct comparison *comparison, struct error *err)
{
	for (size_t i = 0; i < nr_sides; i++)
		store_load_configs(&sides[i]);
	if (comparison_make(sides, nr_sides, options, comparison, err))
		return -1;
	if (!cli_attach_function_times(comparison))
		return 0;
	comparison_free(comparison);
	return comparison_make(sides, nr_sides, options, comparison, err);
}

int cli_print_comparison(struct cli *cli, const struct run_set *sides, size_t nr_sides,
			 double margin, struct error *err)
{
	struct compare_options options = { .margin = margin };
	struct comparison comparison;
	int ret;

	if (args_percent(&cli->args, "margin", &options.margin, err) ||
	    cli_compare(sides, nr_sides, &options, &comparison, err))
		return -1;
	if (args_text(&cli->args, "fail-on-regression") && has_regression(&comparison))
		cli->failed = true;
	ret = cli_print(cli, view_compare(&comparison), err);
	comparison_free(&comparison);
	return ret;
}

static bool meets_expectations(const struct run *run, const struct series *series, bool tell)
{
	bool met = true;

	for (size_t i = 0; i < series->expect.count && !series_skip_reason(series); i++) {
		auto_buf why = { 0 };
		enum expect_result result =
			expect_check(series->expect.items[i], run, series, &why);
		auto_free char *title = series_title(series);

		if (result == EXPECT_PASSED || result == EXPECT_OTHER_MODE)
			continue;
		met = false;
		if (tell)
			cli_say("%s: %s: expected %s: %s", run_name(run), title,
				series->expect.items[i], buf_str(&why));
	}
	return met;
}

static bool all_passed(const struct campaign *campaign)
{
	bool passed = true;

	for (size_t side = 0; side < campaign->request.nr_sides; side++) {
		const struct run *run = campaign->runs[side];

		passed &= run_count_failed(run) == 0;
		/* A comparison's CSV has no place for unmet expectations. */
		for (size_t i = 0; i < run->nr_series; i++)
			passed &= meets_expectations(run, &run->series[i],
						     campaign->request.nr_sides > 1);
	}
	return passed;
}

int cli_advise_resume(const struct cli *cli, const char *id, struct error *err)
{
	auto_buf results = { 0 };

	if (args_text(&cli->args, "results")) {
		buf_puts(&results, " --results ");
		text_shell_quote(&results, cli->store.root);
	}
	return error_append(err,
			    "\nEvery finished sample is stored. To carry on: kgauge resume %s%s",
			    id, buf_str(&results));
}

int cli_finish_campaign(struct cli *cli, struct campaign *campaign, struct error *err)
{
	auto_free struct run_set *sides = NULL;

	if (cli_is_dry_run(cli))
		return cli_forecast_campaign(cli, campaign, err);
	if (campaign_finished(campaign))
		cli_say("%s is complete already", campaign->id);
	else if (campaign_run(campaign, &cli_observer, err))
		return campaign_begun(campaign) ? cli_advise_resume(cli, campaign->id, err) : -1;
	cli_clear_progress();
	cli->failed = !all_passed(campaign);
	sides = campaign_sides(campaign);
	if (run_is_overhead(campaign->runs[0]))
		return cli_report_overhead(cli, sides, err);
	if (campaign->request.nr_sides == 1)
		return cli_print(cli, view_run(sides), err);
	return cli_print_comparison(cli, sides, campaign->request.nr_sides,
				    campaign->request.margin, err);
}

int cli_start_campaign(struct cli *cli, struct error *err)
{
	CLEANUP(request_free) struct request request = { 0 };
	CLEANUP(campaign_free) struct campaign campaign = { 0 };

	if (cli_read_request(cli, &request, err))
		return -1;
	campaign_create(&campaign, &cli->store, &request);
	return cli_finish_campaign(cli, &campaign, err);
}
