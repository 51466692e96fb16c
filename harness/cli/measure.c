/* What the commands that measure share: running a campaign, reporting it, and the exit status. */
#include "cli/cli.h"
#include "cli/here.h"
#include "result/expect.h"
#include "target/here.h"
#include "util/text.h"

static int print_forecast(struct cli *cli, const struct request *request, struct run *const *begun,
			  const char *note, struct error *err)
{
	struct document *doc;

	if (!writer_fits(cli->writer, VIEW_FORECAST))
		return error_set(err, FAULT_INPUT, "--dry-run has no format '%s'; use text or json",
				 cli->writer->name);
	doc = forecast_report(request, begun, &cli->store, note, err);
	return doc ? cli_print(cli, doc, err) : -1;
}

int cli_forecast_campaign(struct cli *cli, const struct campaign *campaign, struct error *err)
{
	struct request request = campaign->request;

	if (campaign_finished(campaign))
		request.precision = 0;
	return print_forecast(cli, &request, campaign->runs,
			      request.build ? "Build time is not included." : NULL, err);
}

int cli_forecast_ends(struct cli *cli, const struct request *request, const char *const names[2],
		      const char *note, struct error *err)
{
	struct side ends[] = { request->sides[0], request->sides[0] };
	struct request both = *request;

	ends[0].name = (char *)names[0];
	ends[1].name = (char *)names[1];
	both.sides = ends;
	both.nr_sides = ARRAY_SIZE(ends);
	return print_forecast(cli, &both, NULL, note, err);
}

int cli_forecast_bisect(struct cli *cli, const struct request *request, struct error *err)
{
	return cli_forecast_ends(
		cli, request, (const char *[]){ "good", "bad" },
		"This covers the first step, which compares good with bad. Each later step measures one metric, and has its own budget. Build time is not included.",
		err);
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

		if (!run)
			continue;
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

	if (here_awaits_boot())
		return cli_hand_over(cli, id, err);
	if (cli_options.results) {
		buf_puts(&results, " --results ");
		text_shell_quote(&results, cli->store.root);
	}
	return error_append(err,
			    "\nEvery finished sample is stored. To carry on: kgauge resume %s%s",
			    id, buf_str(&results));
}

int cli_finish_campaign(struct cli *cli, struct campaign *campaign, struct error *err)
{
	const struct command *starter = command_find(campaign->request.kind);
	auto_free struct run_set *sides = NULL;

	campaign->steering = starter ? starter->steering : NULL;
	if (cli_options.dry_run)
		return cli_forecast_campaign(cli, campaign, err);
	if (campaign_finished(campaign))
		cli_say("%s is complete already", campaign->id);
	else if (cli_run_campaign(campaign, err))
		return campaign_begun(campaign) ? cli_advise_resume(cli, campaign->id, err) : -1;
	cli_clear_progress();
	cli->failed = !all_passed(campaign);
	sides = campaign_sides(campaign);
	if (starter && starter->report)
		return starter->report(cli, sides, err);
	if (campaign->request.nr_sides == 1)
		return cli_print(cli, view_run(sides), err);
	return cli_print_comparison(cli, sides, campaign->request.nr_sides,
				    campaign->request.margin, err);
}

int cli_start_campaign(struct cli *cli, struct error *err)
{
	CLEANUP(request_free) struct request request = { 0 };
	CLEANUP(campaign_free) struct campaign campaign = { 0 };

	if (cli_read_request(cli, &request, err) ||
	    (request.build && !cli_options.dry_run && cli_build_sides(&request, err)))
		return -1;
	campaign_create(&campaign, &cli->store, &request);
	return cli_finish_campaign(cli, &campaign, err);
}

const struct option_group run_command_options = {
	"With a command",
	(const struct option_spec[]){
		{ "label", 0, "TEXT", "a name for the stored run", OPT_LABEL },
		{ "rounds", 'n', "N", "run it N times",
		  OPT_COUNT(&cli_options.rounds, 1, SUITE_MAX_ROUNDS), .initial = 1 },
		{ "timeout", 0, "TIME", "kill it if it takes longer",
		  OPT_TIME(&cli_options.timeout) },
		{ 0 },
	},
};

static int run_once(struct cli *cli, const char *mode, struct run_set *set, struct error *err)
{
	CLEANUP(request_free) struct request request = { 0 };
	CLEANUP(campaign_free) struct campaign campaign = { 0 };

	if (cli_read_request(cli, &request, err))
		return -1;
	strv_add(&request.modes, mode);
	if (request.boots && !args_given(&cli->args, &cli_options.boots))
		request.boots = 1;
	request.suite->cases[0].warmup = 0;
	json_set_int(request.suite->cases[0].written, "warmup", 0);
	campaign_create(&campaign, &cli->store, &request);
	if (campaign_run(&campaign, &cli_observer, err))
		return -1;
	cli_clear_progress();
	cli->failed = run_count_failed(campaign.runs[0]) > 0;
	return store_select(&cli->store, campaign.runs[0]->id, set, err);
}

int cli_refuse_run_options(const struct cli *cli, struct error *err)
{
	for (size_t i = 0; i < cli->args.nr_options; i++) {
		const struct option_spec *spec = cli->args.options[i].spec;

		if (spec->key || option_group_has(&run_command_options, spec) ||
		    option_group_has(&side_options, spec) || option_group_has(&boot_options, spec))
			return error_set(err, FAULT_INPUT,
					 "--%s is for a command after --; leave it out",
					 spec->name);
	}
	return 0;
}

int cli_select_or_run(struct cli *cli, const char *mode, struct run_set *set, struct error *err)
{
	const struct args *args = &cli->args;

	if (args->has_command && args->operands.count)
		return error_set(err, FAULT_INPUT,
				 "give a run ('%s') or a command after --, not both",
				 args->operands.items[0]);
	if (args->command.count)
		return run_once(cli, mode, set, err);
	if (!args->operands.count)
		return error_set(err, FAULT_INPUT,
				 "name a run, as in `kgauge %s last`, or a command after --",
				 cli->command->name);
	if (cli_refuse_run_options(cli, err))
		return -1;
	return store_select(&cli->store, args->operands.items[0], set, err);
}
