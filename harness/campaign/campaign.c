/* Making, finding and freeing a campaign. */
#include "campaign/campaign.h"

#include <stdlib.h>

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
		set.runs[i] = NULL;
	}
	return 0;
}

bool campaign_finished(const struct campaign *campaign)
{
	for (size_t i = 0; i < campaign->request.nr_sides; i++) {
		if (!campaign->runs[i] || campaign->runs[i]->status != RUN_COMPLETE)
			return false;
	}
	return true;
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

	for (size_t i = 0; i < campaign->request.nr_sides; i++)
		sides[i] = (struct run_set){ .name = (char *)run_name(campaign->runs[i]),
					     .runs = &campaign->runs[i],
					     .count = 1 };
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
