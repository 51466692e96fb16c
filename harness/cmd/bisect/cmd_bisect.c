/* `kgauge bisect`: git picks commits, builds make them, and a campaign measures each step. */
#include <errno.h>
#include <string.h>
#include <time.h>

#include "bisect.h"
#include "cmd.h"
#include "host/lock.h"
#include "parsers/kconfig.h"
#include "runner/session.h"
#include "store/bisects.h"
#include "target/target.h"
#include "util/file.h"
#include "view.h"

static struct {
	const char *good, *bad, *metric;
	struct strv paths;
	bool first_parent;
} given;

static const struct option_group bisect_options = {
	"What to bisect",
	(const struct option_spec[]){
		{ "good", 0, "REV", "a commit from before the change", OPT_TEXT(&given.good) },
		{ "bad", 0, "REV", "a commit from after it", OPT_TEXT(&given.bad) },
		{ "metric", 0, "NAME", "the metric to follow (default: the clearest regression)",
		  OPT_TEXT(&given.metric) },
		{ "margin", 0, "PCT", "look for no change smaller than this", OPT_MARGIN },
		{ "path", 0, "PATH", "test only commits that touch this path",
		  OPT_LIST(&given.paths) },
		{ "first-parent", 0, NULL, "test merges, but not the commits that they bring in",
		  OPT_FLAG(&given.first_parent) },
		{ 0 },
	},
};

static int plan(struct bisect *bisect, struct git *git, struct error *err)
{
	struct range range = { git, bisect };
	const struct bisect_history history = range_history(&range);
	const struct bisect_step *step;

	if (!bisect_open_step(bisect) && bisect_plan(bisect, &history, err))
		return -1;
	step = bisect_open_step(bisect);
	if (step && (range_learn_subject(&range, step->base, err) ||
		     range_learn_subject(&range, step->commit, err)))
		return -1;
	for (size_t i = 0; !step && i < bisect->candidates.count; i++) {
		if (range_learn_subject(&range, bisect->candidates.items[i], err))
			return -1;
	}
	return store_save_bisect(bisect, err);
}

static void tell_step(const struct bisect *bisect, const struct bisect_step *step)
{
	auto_free char *text = describe_bisect_step(bisect, step);

	cli_say("%s", text);
}

static int take_steps(struct bisect *bisect, struct builds *builds, struct store *store,
		      struct error *err)
{
	for (;;) {
		struct bisect_step *step;
		struct error secondary;
		int ret;

		if (plan(bisect, &builds->git, err))
			return -1;
		step = bisect_open_step(bisect);
		if (!step)
			return 0;
		tell_step(bisect, step);
		ret = bisect_take_step(bisect, step, builds, store, err);
		if (store_save_bisect(bisect, ret ? &secondary : err) || ret)
			return -1;
		tell_step(bisect, step);
	}
}

/* All steps have the config that the bisect began with. */
static int settle_config(const struct bisect *bisect, const struct request *request,
			 struct builds *builds, struct error *err)
{
	auto_free char *users = NULL;
	auto_buf config = { 0 };
	int ret;

	if (!bisect->nr_steps) {
		if (builds_choose_config(builds, request, bisect->bad, &users, err))
			return -1;
		return builds->config.len ? store_write_bisect_file(
						    bisect, BISECT_CONFIG_FILE,
						    users && file_is_private(users, bisect->repo),
						    &builds->config, err)
					  : 0;
	}
	ret = store_read_bisect_file(bisect, BISECT_CONFIG_FILE, KCONFIG_MAX_BYTES, &config);
	if (ret && ret != -ENOENT)
		return error_set(err, FAULT_UNABLE, "cannot read %s/" BISECT_CONFIG_FILE ": %s",
				 bisect->directory, file_strerror(-ret));
	builds_set_config(builds, &config);
	return 0;
}

static int claim_and_run(struct bisect *bisect, const struct request *request, struct store *store,
			 struct error *err)
{
	CLEANUP(builds_close) struct builds builds = { 0 };
	struct recipe recipe = recipe_from_json(request->build);
	auto_close int lock_fd = -1;

	if (store_claim_bisect(store, bisect, &lock_fd, err))
		return -1;
	/* Another `resume` may have finished it while we waited. */
	if (bisect->outcome != BISECT_OPEN)
		return 0;
	recipe.repo = bisect->repo;
	recipe.work = bisect->work;
	recipe.command = bisect->build;
	recipe.id = bisect->id;
	if (!builds_open(&builds, &recipe, request->sides, &cli_observer, err) &&
	    !settle_config(bisect, request, &builds, err))
		return take_steps(bisect, &builds, store, err);
	if (!bisect->nr_steps)
		dir_remove_all(bisect->directory);
	return -1;
}

/* Takes the steps that are still missing. After an error, what was done is stored. */
static int carry_on(struct bisect *bisect, struct store *store, struct error *err)
{
	CLEANUP(request_free) struct request request = { 0 };
	int ret;

	/* A run that began during a build would suffer from it, and then lock the bisect out. */
	if (request_from_json(bisect->request, &request, err) ||
	    (target_kind_of(request.sides)->uses_our_cpus && machine_reserve(err)))
		return -1;
	ret = claim_and_run(bisect, &request, store, err);
	machine_unreserve();
	return ret ? -1 : target_restore(&request, cli_observer.notice, err);
}

/* A report without it still has the verdict and the steps. */
static bool compare_step(struct cli *cli, const struct bisect_step *step, struct campaign *campaign,
			 struct run_set **sides, struct comparison *comparison)
{
	struct error gone;

	if (!step || !step->campaign || !step->nr_changes ||
	    campaign_load(campaign, &cli->store, step->campaign, &gone) ||
	    campaign->request.nr_sides != 2 || !campaign->runs[0] || !campaign->runs[1])
		return false;
	*sides = campaign_sides(campaign);
	return cli_compare(*sides, 2,
			   &(struct compare_options){ .margin = campaign->request.margin },
			   comparison, &gone) == 0;
}

int cli_report_bisect(struct cli *cli, const struct bisect *bisect, struct error *err)
{
	const struct bisect_step *step = bisect_confirmation(bisect);
	CLEANUP(campaign_free) struct campaign campaign = { 0 };
	auto_free struct run_set *sides = NULL;
	CLEANUP(comparison_free) struct comparison comparison = { 0 };
	bool compared;

	if (!writer_fits(cli->writer, VIEW_BISECT))
		return error_set(err, FAULT_INPUT, "%s is a bisect, which has no format '%s'",
				 bisect->id, cli->writer->name);
	compared = compare_step(cli, step ? step : bisect_ends(bisect), &campaign, &sides,
				&comparison);
	return cli_print_with_caveats(cli, view_bisect(bisect, compared ? &comparison : NULL),
				      PART_JSON | PART_RECORDS, err);
}

int cli_finish_bisect(struct cli *cli, struct bisect *bisect, struct error *err)
{
	if (bisect->outcome != BISECT_OPEN)
		cli_say("%s is complete already", bisect->id);
	else if (carry_on(bisect, &cli->store, err))
		return bisect->nr_steps && err->fault != FAULT_INPUT
			       ? cli_advise_resume(cli, bisect->id, err)
			       : -1;
	if (cli_report_bisect(cli, bisect, err))
		return -1;
	cli->failed = bisect->outcome != BISECT_CONFIRMED;
	return 0;
}

static int run_bisect(struct cli *cli, struct error *err)
{
	CLEANUP(request_free) struct request request = { 0 };
	auto_bisect bisect = { .metric = xstrdup_or_null(given.metric),
			       .first_parent = given.first_parent,
			       .started = (double)time(NULL),
			       .subjects = json_object() };
	CLEANUP(git_close) struct git git = { 0 };
	struct recipe recipe;

	strv_extend(&bisect.paths, &given.paths);
	if (!given.good || !given.bad)
		return error_set(err, FAULT_INPUT,
				 "bisect needs both ends, as in: --good v6.12 --bad HEAD");
	if (cli_read_request(cli, &request, err))
		return -1;
	if (cli_options.dry_run)
		return cli_forecast_bisect(cli, &request, err);
	recipe = recipe_from_json(request.build);
	if (request_check(&request, err) || git_open(&git, recipe.repo, err))
		return -1;
	bisect.id = xstrdup(recipe.id);
	bisect.repo = xstrdup(git.repo);
	bisect.work = xstrdup_or_null(recipe.work);
	bisect.build = xstrdup_or_null(recipe.command);
	bisect.request = request_to_json(&request);
	if (range_resolve_ends(&(struct range){ &git, &bisect }, given.good, given.bad, err))
		return -1;
	cli_say("bisect %s%s", bisect.id,
		bisect.reversed ? "; --good and --bad are swapped, so that good is the older commit"
				: "");
	return cli_finish_bisect(cli, &bisect, err);
}

const struct command bisect_command = {
	.name = "bisect",
	.summary = "find the commit that changed a result, and confirm it",
	.usage = "bisect SUITE --good REV --bad REV [--build CMD] [OPTIONS]\n"
		 "bisect --good REV --bad REV [OPTIONS] -- COMMAND...",
	.description =
		"Builds commits in a checkout of its own, and measures each against the good\n"
		"commit until it is clearly good or bad. Then it confirms the culprit against its\n"
		"parent. Linux is built and booted without --build. With --build, --kernel is a\n"
		"path in the checkout, and without it or --ssh the suite runs there. --budget is\n"
		"for each step. Exits 1 if no culprit is confirmed.",
	.examples = "kgauge bisect sched --only hackbench --repo linux --good v6.12 --bad HEAD\n"
		    "kgauge bisect --good v1.0 --bad main --build make -- ./program input",
	.groups = { &bisect_options, &build_options, &side_options, &boot_options, &suite_options,
		    &profiler_options },
	.most_operands = 1,
	.takes_command = true,
	.measures = true,
	.open_ended = true,
	.builds = true,
	.parts = VIEW_BISECT,
	.columns = bisect_example_columns,
	.run = run_bisect,
};
