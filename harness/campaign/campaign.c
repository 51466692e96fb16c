/* Finding a campaign, how it stands, and extending or abandoning it. */
#include "campaign/campaign.h"

#include <stdlib.h>
#include <sys/param.h>

#include "recorder.h"
#include "steps.h"
#include "target/pin.h"
#include "target/target.h"
#include "util/text.h"

void campaign_create(struct campaign *campaign, struct store *store, struct request *request)
{
	*campaign = (struct campaign){ .id = store_new_id(store),
				       .request = *request,
				       .store = store,
				       .runs = xcalloc(request->nr_sides, sizeof(struct run *)) };
	*request = (struct request){ 0 };
}

/* A label may stand for several runs: the newest that is unfinished, or else the newest. */
static int find_campaign_id(struct store *store, const char *name, char **id, struct error *err)
{
	CLEANUP(run_set_free) struct run_set set = { 0 };
	const struct run *chosen;

	if (store_load_campaign(store, name, &set, err) ||
	    (!set.count && store_select(store, name, &set, err)))
		return -1;
	chosen = set.runs[set.count - 1];
	for (size_t i = 0; i < set.count; i++) {
		if (set.runs[i]->status != RUN_COMPLETE)
			chosen = set.runs[i];
	}
	if (!chosen->campaign.id || !chosen->campaign.request)
		return error_set(err, FAULT_INPUT,
				 "run %s does not record how it was made, so it cannot be resumed",
				 chosen->id);
	*id = xstrdup(chosen->campaign.id);
	return 0;
}

/* A kill may have come between telling one run of `resume --more` and telling the next. */
static void learn_extension(struct request *request, const struct run *run)
{
	json_int_t until = json_get_int(run->campaign.request, "more_until", 0);

	if (until <= request->more_until)
		return;
	request->more_until = (unsigned int)until;
	request->more_from = (unsigned int)json_get_int(run->campaign.request, "more_from", 0);
}

int campaign_load(struct campaign *campaign, struct store *store, const char *name,
		  struct error *err)
{
	CLEANUP(run_set_free) struct run_set set = { 0 };

	*campaign = (struct campaign){ .store = store };
	if (find_campaign_id(store, name, &campaign->id, err) ||
	    store_load_campaign(store, campaign->id, &set, err))
		return -1;
	if (!set.count)
		return error_set(err, FAULT_INPUT,
				 "'%s' is not in %s; give its results directory with --results",
				 name, store->root);
	if (request_from_json(set.runs[0]->campaign.request, &campaign->request, err))
		return error_prefix(err, "cannot resume %s: ", campaign->id);
	campaign->runs = xcalloc(campaign->request.nr_sides, sizeof(struct run *));
	for (size_t i = 0; i < set.count; i++) {
		unsigned int side = set.runs[i]->campaign.side;

		if (side >= campaign->request.nr_sides || campaign->runs[side])
			return error_set(err, FAULT_INPUT, "%s is no side of campaign %s",
					 set.runs[i]->directory, campaign->id);
		campaign->runs[side] = set.runs[i];
		learn_extension(&campaign->request, set.runs[i]);
		set.runs[i] = NULL;
	}
	pin_as_begun(&campaign->request, campaign->runs);
	return 0;
}

bool campaign_finished(const struct campaign *campaign)
{
	bool selective = false, has_all = true;

	for (size_t i = 0; i < campaign->request.nr_sides; i++) {
		const struct run *run = campaign->runs[i];

		if (run && run->status != RUN_COMPLETE &&
		    !(run->status == RUN_FAILED && run->reason &&
		      text_after(run->reason, ALL_FAILED)))
			return false;
		has_all &= run != NULL;
		selective |= run && run->campaign.selective;
	}
	return (has_all || selective) && !campaign->more;
}

bool campaign_abandoned(const struct campaign *campaign)
{
	for (size_t i = 0; i < campaign->request.nr_sides; i++) {
		if (campaign->runs[i] && campaign->runs[i]->campaign.abandoned)
			return true;
	}
	return false;
}

bool has_any_score(const struct campaign *campaign)
{
	for (size_t i = 0; i < campaign->request.nr_sides; i++) {
		if (campaign->runs[i] && run_count_samples(campaign->runs[i], SAMPLE_OK))
			return true;
	}
	return false;
}

unsigned int count_steps_begun(const struct campaign *campaign)
{
	unsigned int per_step = rounds_per_step(&campaign->request), rounds = 0;

	for (size_t side = 0; side < campaign->request.nr_sides; side++) {
		const struct run *run = campaign->runs[side];

		for (size_t i = 0; run && i < run->nr_series; i++)
			rounds = MAX(rounds, series_next_round(&run->series[i]));
	}
	return (rounds + per_step - 1) / per_step;
}

int campaign_extend(struct campaign *campaign, unsigned int steps, struct error *err)
{
	struct request *request = &campaign->request;
	unsigned int begun = count_steps_begun(campaign);

	if (!campaign_finished(campaign))
		return error_set(err, FAULT_INPUT,
				 "%s is not finished; resume it without --more first",
				 campaign->id);
	if (!has_any_score(campaign))
		return error_set(
			err, FAULT_INPUT,
			"no sample of %s gave a score, so more would not help; mend the cause, and start again",
			campaign->id);
	if (((uint64_t)begun + steps) * rounds_per_step(request) > SUITE_MAX_ROUNDS)
		return error_set(err, FAULT_INPUT, "--more %u: the limit is %d rounds in all",
				 steps, SUITE_MAX_ROUNDS);
	request->more_from = begun;
	request->more_until = begun + steps;
	campaign->more = steps;
	return 0;
}

int campaign_abandon(struct campaign *campaign, const struct observer *observer, struct error *err)
{
	if (!campaign_finished(campaign) && recorder_abandon(campaign, err))
		return -1;
	return target_restore(&campaign->request, observer->notice, err);
}

bool campaign_begun(const struct campaign *campaign)
{
	for (size_t i = 0; campaign->runs && i < campaign->request.nr_sides; i++) {
		if (campaign->runs[i])
			return true;
	}
	return false;
}

struct run_set *campaign_sides(const struct campaign *campaign)
{
	struct run_set *sides = xcalloc(campaign->request.nr_sides, sizeof(*sides));

	for (size_t i = 0; i < campaign->request.nr_sides; i++) {
		const struct run *run = campaign->runs[i];

		sides[i] = (struct run_set){ .name = run ? (char *)run_name(run)
							 : campaign->request.sides[i].name,
					     .runs = &campaign->runs[i],
					     .count = run != NULL };
	}
	return sides;
}

void campaign_free(struct campaign *campaign)
{
	for (size_t i = 0; campaign->runs && i < campaign->request.nr_sides; i++)
		run_free(campaign->runs[i]);
	free(campaign->runs);
	free(campaign->id);
	request_free(&campaign->request);
	*campaign = (struct campaign){ 0 };
}
