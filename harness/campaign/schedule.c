/* What to measure next, and when to stop. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "recorder.h"

struct schedule {
	struct campaign *campaign;
	struct recorder recorder;
	struct sink sink;
	struct session *session;
};

static unsigned int count_rounds_begun(const struct campaign *campaign)
{
	unsigned int count = 0;

	for (size_t side = 0; side < campaign->request.nr_sides; side++) {
		const struct run *run = campaign->runs[side];

		for (size_t i = 0; run && i < run->nr_series; i++) {
			const struct series *series = &run->series[i];
			size_t taken = series_skip_reason(series) ? 0 : series->nr_samples;

			if (taken && series->samples[taken - 1].round >= count)
				count = series->samples[taken - 1].round + 1;
		}
	}
	return count;
}

static int take_rounds(struct schedule *schedule, unsigned int first, unsigned int count,
		       struct error *err)
{
	const struct request *request = &schedule->campaign->request;
	struct job job = { .nr_sides = request->nr_sides,
			   .first_round = first,
			   .nr_rounds = count,
			   .runs = schedule->campaign->runs };

	if (!schedule->session &&
	    session_open(request, NULL, &schedule->sink, &schedule->session, err))
		return -1;
	return session_run(schedule->session, &job, &schedule->sink, err);
}

static bool is_settled(const struct campaign *campaign)
{
	const struct request *request = &campaign->request;
	struct compare_options options = { .margin = request->margin, .verdicts_only = true };
	auto_free struct run_set *sides = campaign_sides(campaign);
	struct comparison comparison;
	struct error why;
	bool settled;

	if (request->nr_sides == 1)
		return run_settled(campaign->runs[0], request->precision);
	/* If the sides share no case, more rounds will not help; the report will say so. */
	if (comparison_make(sides, request->nr_sides, &options, &comparison, &why))
		return true;
	settled = comparison_settled(&comparison, request->precision);
	comparison_free(&comparison);
	return settled;
}

/* Adds rounds, from the one numbered next, until the rows are settled or the budget is spent. */
static int take_until_settled(struct schedule *schedule, unsigned int next, struct error *err)
{
	const struct campaign *campaign = schedule->campaign;
	uint64_t round_ns = 0;

	schedule->recorder.planned_rounds = 0;
	while (next < SUITE_MAX_ROUNDS && (next < SEQUENTIAL_MIN_UNITS || !is_settled(campaign))) {
		/* A look costs more as samples pile up, so it comes after every 2% more of them. */
		unsigned int look_at = next + 1 + next / 50;

		for (; next < look_at; next++) {
			uint64_t begin_ns = clock_now_ns();

			if (begin_ns + round_ns > schedule->recorder.budget_end_ns) {
				auto_free char *budget =
					text_from_seconds(campaign->request.budget_seconds);

				recorder_notice(
					&schedule->recorder,
					"the budget of %s ran out after %u rounds; --budget gives more",
					budget, next);
				return 0;
			}
			if (take_rounds(schedule, next, 1, err))
				return -1;
			round_ns = clock_now_ns() - begin_ns;
		}
	}
	return 0;
}

static int take_all(struct schedule *schedule, struct error *err)
{
	const struct request *request = &schedule->campaign->request;
	unsigned int begun = count_rounds_begun(schedule->campaign);
	unsigned int rounds = begun > request->suite->rounds ? begun : request->suite->rounds;

	schedule->recorder.planned_rounds = rounds;
	if (take_rounds(schedule, 0, rounds, err))
		return -1;
	return request->precision > 0 ? take_until_settled(schedule, rounds, err) : 0;
}

int campaign_run(struct campaign *campaign, const struct observer *observer, struct error *err)
{
	struct schedule schedule = { .campaign = campaign };
	struct error secondary;
	int ret;

	if (request_check(&campaign->request, err))
		return -1;
	recorder_init(&schedule.recorder, campaign, observer);
	schedule.sink = recorder_sink(&schedule.recorder);
	ret = take_all(&schedule, err);
	session_close(schedule.session);
	if (recorder_finish(&schedule.recorder, ret ? err : NULL, ret ? &secondary : err))
		return -1;
	return ret;
}
