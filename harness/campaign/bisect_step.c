#include "bisect_step.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "store/bisects.h"

#define NR_SIDES 2

struct stepping {
	struct bisect *bisect;
	struct bisect_step *step;
	struct builds *builds;
	struct build made[NR_SIDES];
	struct campaign campaign;
	size_t side; /* whose turn it is, or was last */
	bool refused;
	struct error refusal; /* from a look at the data, which cannot fail by itself */
};

static void stepping_free(struct stepping *stepping)
{
	for (size_t side = 0; side < NR_SIDES; side++) {
		stepping->step->build_seconds += stepping->made[side].seconds;
		build_free(&stepping->made[side]);
	}
	campaign_free(&stepping->campaign);
}

static const char *commit_of(const struct stepping *stepping, size_t side)
{
	return side ? stepping->step->commit : stepping->step->base;
}

static bool skip_if_unbuilt(struct stepping *stepping, size_t side)
{
	const struct build *build = &stepping->made[side];

	if (!build->failure)
		return false;
	bisect_step_skip(stepping->step, commit_of(stepping, side), build->failure);
	stepping->step->log = xstrdup_or_null(build->log);
	return true;
}

/* A boot loader that falls back would have us measure some other kernel under the commit's name. */
static bool skip_if_not_booted(struct stepping *stepping)
{
	struct run *const *runs = stepping->campaign.runs;

	for (size_t side = 0; stepping->builds->side->boot && side < NR_SIDES; side++) {
		const char *wanted = stepping->made[side].build_id;
		const char *got = json_get_text(runs[side]->kernel, "build_id");
		auto_free char *reason = NULL;

		if (wanted && got ? text_equal(wanted, got)
				  : !side || !text_equal(json_get_text(runs[0]->kernel, "key"),
							 json_get_text(runs[1]->kernel, "key")))
			continue;
		reason = xasprintf("the host came up as %s, which is not this commit's build: the "
				   "boot loader fell back, or --build did not install it",
				   json_get_text(runs[side]->kernel, "key"));
		bisect_step_skip(stepping->step, commit_of(stepping, side), reason);
		return true;
	}
	return false;
}

static void look(struct stepping *stepping, bool last)
{
	struct run *const *runs = stepping->campaign.runs;

	if (!skip_if_not_booted(stepping))
		stepping->refused = bisect_observe(stepping->bisect, stepping->step, runs[0],
						   runs[1], last, &stepping->refusal) != 0;
}

static bool is_enough(void *context, const struct campaign *campaign)
{
	struct stepping *stepping = context;

	(void)campaign;
	look(stepping, false);
	return stepping->refused || stepping->step->verdict != STEP_OPEN;
}

static int enter(void *context, size_t side, struct error *err)
{
	struct stepping *stepping = context;

	stepping->side = side;
	if (builds_enter(stepping->builds, commit_of(stepping, side), commit_of(stepping, !side),
			 &stepping->made[side], err))
		return -1;
	/* It built before, so the commit is not to blame. */
	if (stepping->made[side].failure)
		return error_set(err, FAULT_UNABLE, "--build failed on a second run: %s",
				 stepping->made[side].failure);
	return 0;
}

static int open_campaign(struct stepping *stepping, struct store *store, struct error *err)
{
	CLEANUP(request_free) struct request request = { 0 };
	struct bisect_step *step = stepping->step;
	struct error never_begun;

	if (step->campaign &&
	    !campaign_load(&stepping->campaign, store, step->campaign, &never_begun))
		return 0;
	campaign_free(&stepping->campaign);
	if (bisect_request(stepping->bisect, step, stepping->builds, stepping->made, &request, err))
		return -1;
	campaign_create(&stepping->campaign, store, &request);
	free(step->campaign);
	step->campaign = xstrdup(stepping->campaign.id);
	return store_save_bisect(stepping->bisect, err);
}

static size_t count_samples(const struct campaign *campaign)
{
	size_t count = 0;

	for (size_t side = 0; side < NR_SIDES; side++) {
		for (size_t i = 0; campaign->runs[side] && i < campaign->runs[side]->nr_series; i++)
			count += campaign->runs[side]->series[i].nr_samples;
	}
	return count;
}

static int measure(struct stepping *stepping, struct error *err)
{
	const struct steering steering = { stepping, is_enough, enter };
	const struct observer *observer = stepping->builds->observer;
	uint64_t begin_ns = clock_now_ns();
	int ret;

	stepping->campaign.steering = &steering;
	ret = campaign_run(&stepping->campaign, observer, err);
	/* A guest gets a second chance, as a busy host can make one boot time out. */
	if (ret && err->by_kernel && stepping->builds->side->kernel) {
		auto_free char *notice = xasprintf("%.*s; trying once more",
						   (int)strcspn(err->text, "\n"), err->text);

		observer->notice(notice);
		ret = campaign_run(&stepping->campaign, observer, err);
	}
	stepping->campaign.steering = NULL;
	stepping->step->seconds += clock_seconds_since(begin_ns);
	if (!ret && !stepping->refused && stepping->step->verdict == STEP_OPEN)
		look(stepping, true);
	if (stepping->refused)
		*err = stepping->refusal;
	return stepping->refused ? -1 : ret;
}

/* The good end worked before, so its failure is the machine's, and skipping would not mend it. */
static int refuse_lost_reference(struct stepping *stepping, struct error *err)
{
	struct bisect_step *step = stepping->step;

	if (step->phase == PHASE_ENDS || !text_equal(step->unusable, stepping->bisect->good))
		return 0;
	step->verdict = STEP_ABANDONED;
	free(step->unusable);
	step->unusable = NULL;
	return error_set(err, FAULT_UNABLE, "the good end %.*s worked before, but now %s",
			 SHORT_COMMIT, step->base, step->reason);
}

/* The builds or the machine may have changed since. Its pairs still count, and a new step follows.
 */
static void abandon(struct stepping *stepping, const struct error *why)
{
	struct bisect_step *step = stepping->step;

	step->verdict = STEP_ABANDONED;
	free(step->reason);
	step->reason = xstrdup(why->text);
}

static int build_and_measure(struct stepping *stepping, struct store *store, struct error *err)
{
	size_t had;

	for (size_t side = 0; side < NR_SIDES; side++) {
		if (builds_make(stepping->builds, commit_of(stepping, side),
				commit_of(stepping, !side), &stepping->made[side], err))
			return -1;
		if (skip_if_unbuilt(stepping, side))
			return 0;
	}
	if (open_campaign(stepping, store, err))
		return -1;
	had = count_samples(&stepping->campaign);
	if (measure(stepping, err) == 0)
		return 0;
	if (err->fault == FAULT_INTERRUPTED || stepping->refused)
		return -1;
	if (err->by_kernel)
		bisect_step_skip(stepping->step, commit_of(stepping, stepping->side), err->text);
	else if (had && had == count_samples(&stepping->campaign))
		abandon(stepping, err);
	else
		return -1;
	return 0;
}

int bisect_take_step(struct bisect *bisect, struct bisect_step *step, struct builds *builds,
		     struct store *store, struct error *err)
{
	CLEANUP(stepping_free)
	struct stepping stepping = { .bisect = bisect, .step = step, .builds = builds };

	if (build_and_measure(&stepping, store, err))
		return -1;
	return refuse_lost_reference(&stepping, err);
}
