/* The search of `series`, on seeded noise with planted changes. docs/figures.md quotes it. */
#include <math.h>
#include <stdlib.h>

#include "cmd/series/search.h"
#include "support/synthetic.h"
#include "support/testing.h"

#define NR_PATCHES 20
#define NOISE 0.03
#define MOST_STEPS 400 /* stands in for the budget */

struct outcome_of_series {
	bool blamed[NR_PATCHES + 1];
	size_t nr_samples;
};

/* effects[i] is the log ratio that patch i makes. Rounds drift, and one sample in 50 is wild. */
static struct outcome_of_series simulate(const double *effects, size_t nr_patches, bool every_patch,
					 struct rng *rng)
{
	const struct search_rules rules = { { DEFAULT_MARGIN, .verdicts_only = true },
					    .precision = DEFAULT_MARGIN,
					    .most_steps = 100,
					    .every_patch = every_patch };
	struct run *runs[NR_PATCHES + 1] = { NULL };
	struct outcome_of_series outcome = { 0 };
	struct run_set all = { 0 };
	size_t before = SIZE_MAX;
	struct search search = { 0 };

	for (unsigned int step = 0; step < MOST_STEPS && outcome.nr_samples != before; step++) {
		double level = NOISE * random_normal(rng);

		before = outcome.nr_samples;
		search_free(&search);
		search_make(&search, runs, nr_patches + 1, &rules);
		for (size_t side = 0; side <= nr_patches; side++) {
			level += effects[side];
			if (!search.wanted[side])
				continue;
			if (!runs[side]) {
				runs[side] = synthetic_run(&all, "series");
				runs[side]->campaign.sequential = true;
				synthetic_case(runs[side], "toy");
			}
			synthetic_sample(runs[side]->series,
					 exp(level + NOISE * random_normal(rng) +
					     (rng_next(rng) % 50 ? 0 : 0.5)))
				->round = step;
			outcome.nr_samples++;
		}
	}
	for (size_t i = 0; i < search.nr_spans; i++) {
		const struct span *span = search.spans[i];

		if (span->is_single && span->comparison.nr_rows &&
		    is_finding(span->comparison.rows))
			outcome.blamed[span->last] = true;
	}
	search_free(&search);
	run_set_free(&all);
	return outcome;
}

struct tally {
	double wrong, right; /* shares of series with an innocent blamed, and with all the guilty */
	double samples;	     /* for each series */
};

static struct tally tally(const char *name, size_t nr_patches, size_t nr_guilty, double effect,
			  bool every_patch, unsigned int nr_series)
{
	const char *scale = getenv("KGAUGE_TRIALS_FACTOR");
	struct rng rng = { 16 };
	struct tally sum = { 0 };

	nr_series *= scale ? (unsigned int)strtoul(scale, NULL, 10) : 1;
	for (unsigned int i = 0; i < nr_series; i++) {
		double effects[NR_PATCHES + 1] = { 0 };
		struct outcome_of_series outcome;
		bool wrong = false, right = true;
		size_t order[NR_PATCHES];

		rng_permute(&rng, order, nr_patches);
		for (size_t j = 0; j < nr_guilty; j++)
			effects[order[j] + 1] = log1p(effect);
		outcome = simulate(effects, nr_patches, every_patch, &rng);
		for (size_t j = 1; j <= nr_patches; j++) {
			wrong |= outcome.blamed[j] && effects[j] == 0;
			right &= outcome.blamed[j] || effects[j] == 0;
		}
		sum.wrong += wrong / (double)nr_series;
		sum.right += right / (double)nr_series;
		sum.samples += (double)outcome.nr_samples / nr_series;
	}
	print_message(
		"# %s, %u series: %.1f%% blame an innocent, %.1f%% all the guilty, %.0f samples\n",
		name, nr_series, 100 * sum.wrong, 100 * sum.right, sum.samples);
	assert_true(sum.samples > 0);
	return sum;
}

static void one_patch_of_twenty_is_found_cheaply(void **state)
{
	struct tally search = tally("1 of 20", NR_PATCHES, 1, 0.15, false, 60);
	struct tally each = tally("1 of 20, --every-patch", NR_PATCHES, 1, 0.15, true, 2);

	assert_true(search.wrong <= 0.05);
	assert_true(search.right >= 0.95);
	assert_true(search.samples < each.samples / 4);
}

static void two_patches_are_both_found(void **state)
{
	struct tally two = tally("2 of 20", NR_PATCHES, 2, 0.15, false, 30);

	assert_true(two.wrong <= 0.05);
	assert_true(two.right >= 0.9);
}

static void no_change_blames_nobody(void **state)
{
	assert_true(tally("0 of 20", NR_PATCHES, 0, 0, false, 60).wrong <= 0.05);
	assert_true(tally("0 of 3, --every-patch", 3, 0, 0, true, 40).wrong <= 0.05);
}

static void a_small_change_blames_no_neighbour(void **state)
{
	assert_true(tally("1 of 5, by 5%", 5, 1, 0.05, false, 20).wrong <= 0.05);
}

/* Ten rounds of a baseline and a side, on a day with its own speed. */
static void add_campaign(struct run_set *side, struct run_set *baselines, const char *id,
			 double effect, struct rng *rng)
{
	struct series *ours = synthetic_case(synthetic_run(side, id), "toy");
	struct series *base = synthetic_case(synthetic_run(baselines, id), "toy");
	double day = 0.1 * random_normal(rng);

	for (int round = 0; round < 10; round++) {
		synthetic_sample(base, exp(day + NOISE * random_normal(rng)));
		synthetic_sample(ours, exp(day + effect + NOISE * random_normal(rng)));
	}
}

static double share_of_v2_worse_or_better(double effect)
{
	const unsigned int trials = 1000;
	struct rng rng = { 2 };
	unsigned int found = 0;

	for (unsigned int i = 0; i < trials; i++) {
		struct run_set sides[2] = { 0 }, baselines = { 0 };
		struct compare_options options = { DEFAULT_MARGIN, .baselines = &baselines,
						   .verdicts_only = true };
		struct comparison comparison;
		struct error err;

		add_campaign(&sides[0], &baselines, "first", 0.2, &rng);
		add_campaign(&sides[1], &baselines, "second", 0.2 + effect, &rng);
		assert_int_equal(comparison_make(sides, 2, &options, &comparison, &err), 0);
		assert_null(comparison.rows->provisional);
		found += has_changed(comparison.rows);
		synthetic_free(&comparison, sides, 2);
		run_set_free(&baselines);
	}
	print_message("# v2 against v1, by %g: %.1f%% differ\n", effect, 100.0 * found / trials);
	return (double)found / trials;
}

static void a_common_base_cancels_the_day(void **state)
{
	assert_true(share_of_v2_worse_or_better(0) < 0.065); /* 5%, and two standard errors */
	assert_true(share_of_v2_worse_or_better(0.08) > 0.9);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_patch_of_twenty_is_found_cheaply),
		cmocka_unit_test(two_patches_are_both_found),
		cmocka_unit_test(no_change_blames_nobody),
		cmocka_unit_test(a_common_base_cancels_the_day),
		cmocka_unit_test(a_small_change_blames_no_neighbour),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
