/* What a mode spends on itself, apart from its effect on the workload. */
#include "overhead_cost.h"

#include <stdlib.h>

const char *const cost_metrics[NR_COSTS] = {
	[COST_STARTUP_TIME] = "cost.startup_time",
	[COST_FINISH_TIME] = "cost.finish_time",
	[COST_CPU_TIME] = "cost.cpu_time",
	[COST_MAX_RSS] = "cost.max_rss",
	[COST_BYTES] = "cost.bytes",
	[COST_BYTES_PER_SECOND] = "cost.bytes_per_second",
	[COST_LOST] = "cost.lost",
	[COST_MULTIPLEXED] = "cost.multiplexed",
	[COST_REPORT_TIME] = "cost.report_time",
	[COST_REPORT_MAX_RSS] = "cost.report_max_rss",
};

/* Each sample's bytes over its own time, so that the interval covers the variation of both. */
static void summarise_rate(const struct run *run, const struct series *series,
			   struct summary *summary)
{
	const char *bytes = cost_metrics[COST_BYTES];
	auto_free struct sample *samples = xcalloc(series->nr_samples + 1, sizeof(*samples));
	struct series rates = *series;

	rates.samples = samples;
	for (size_t i = 0; i < series->nr_samples; i++) {
		const struct sample *sample = &series->samples[i];

		samples[i] = *sample;
		samples[i].metrics = json_object();
		json_set_number(samples[i].metrics, bytes,
				sample_metric(sample, bytes) /
					sample_metric(sample, METRIC_WALL_TIME));
	}
	summary_of_series(run, &rates, bytes, summary);
	for (size_t i = 0; i < summary->nr_outliers; i++)
		summary->outliers[i].sample =
			&series->samples[summary->outliers[i].sample - samples];
	for (size_t i = 0; i < series->nr_samples; i++)
		json_decref(samples[i].metrics);
}

void overhead_summarise_costs(const struct run *run, struct overhead_mode *mode)
{
	for (size_t i = 0; i < NR_COSTS; i++) {
		struct summary *summary = &mode->costs[i];

		if (mode->reason) {
			summary_of_list(&(struct series_list){ 0 }, cost_metrics[i], summary);
			free(summary->reason);
			summary->reason = xstrdup(mode->reason);
		} else if (i == COST_BYTES_PER_SECOND) {
			summarise_rate(run, mode->series, summary);
		} else {
			summary_of_series(run, mode->series, cost_metrics[i], summary);
		}
	}
}
