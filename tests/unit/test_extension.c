/* A seeded simulation of `resume --more` with no true change. docs/figures.md quotes its rates. */
#include <math.h>
#include <stdlib.h>

#include "support/synthetic.h"
#include "support/testing.h"

#define TRIALS 300 /* $KGAUGE_TRIALS_FACTOR multiplies them */
#define EXTENSIONS 10
#define MOST_LATER 0.003

struct scenario {
	unsigned int cases, first, more; /* rounds at the first look, and in each extension */
};

static bool finds_a_change(struct run_set *sides, unsigned int rounds, bool extended)
{
	const struct compare_options options = { .margin = DEFAULT_MARGIN, .verdicts_only = true };
	CLEANUP(comparison_free) struct comparison comparison = { 0 };
	struct error err;
	bool found = false;

	for (size_t side = 0; side < 2; side++) {
		struct run *run = sides[side].runs[0];

		run->campaign.sequential = run->campaign.extended = extended;
		for (size_t i = 0; i < run->nr_series; i++)
			run->series[i].nr_samples = rounds;
	}
	assert_int_equal(comparison_make(sides, 2, &options, &comparison, &err), 0);
	for (size_t i = 0; i < comparison.nr_rows; i++)
		found |= has_changed(&comparison.rows[i]);
	return found;
}

static void measure(struct run *run, unsigned int rounds, struct rng *rng)
{
	for (struct series *series = run->series; series < run->series + run->nr_series; series++) {
		for (unsigned int i = 0; i < rounds; i++)
			json_real_set(json_object_get(series->samples[i].metrics, "time"),
				      exp(0.1 * random_normal(rng)));
	}
}

/* The worst user extends until something is found, and then stops. */
static void simulate(const struct scenario *s)
{
	const char *factor = getenv("KGAUGE_TRIALS_FACTOR");
	unsigned int trials = TRIALS * (factor ? (unsigned int)strtoul(factor, NULL, 10) : 1);
	unsigned int most = s->first + EXTENSIONS * s->more, at_once = 0, later = 0;
	struct run_set sides[2] = { 0 };
	struct rng rng = { 2024 };

	for (size_t side = 0; side < 2; side++) {
		struct run *run = synthetic_run(&sides[side], "c");

		for (unsigned int i = 0; i < s->cases; i++) {
			struct series *series = synthetic_case(run, "case");

			json_set_int(series->params, "index", i);
			while (series->nr_samples < most)
				synthetic_sample(series, 0.5);
		}
	}
	for (unsigned int i = 0; i < trials; i++) {
		unsigned int rounds = s->first;

		measure(sides[0].runs[0], most, &rng);
		measure(sides[1].runs[0], most, &rng);
		while (rounds <= most && !finds_a_change(sides, rounds, rounds > s->first))
			rounds += s->more;
		at_once += rounds == s->first;
		later += rounds > s->first && rounds <= most;
	}
	finds_a_change(sides, most, true); /* so that every sample is freed */
	run_set_free(&sides[0]);
	run_set_free(&sides[1]);
	print_message(
		"%5.2f%% at once and %.2f%% later, of %u: %u metrics, %u rounds, then %u at a time\n",
		100.0 * at_once / trials, 100.0 * later / trials, trials, s->cases, s->first,
		s->more);
	/* The first look is the usual one, whose rate test_error_rates.c bounds. */
	assert_true(later <= MOST_LATER * trials + 2.5 * sqrt(MOST_LATER * trials));
}

static void extensions_add_few_false_changes(void **state)
{
	static const struct scenario scenarios[] = {
		{ 1, 3, 2 }, { 1, 5, 5 }, { 1, 10, 10 }, { 4, 5, 2 }
	};

	for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++)
		simulate(&scenarios[i]);
}

static void an_extension_spends_a_fifth_of_the_error_rate(void **state)
{
	struct run_set sides[2] = { 0 };
	struct run *base = synthetic_run(&sides[0], "c"), *side = synthetic_run(&sides[1], "c");
	struct comparison comparison;
	const struct change *row;

	synthetic_case(base, "case");
	synthetic_case(side, "case");
	for (int i = 0; i < 20; i++) {
		synthetic_sample(base->series, 1);
		synthetic_sample(side->series, exp(0.01 * i));
	}
	base->campaign.sequential = base->campaign.extended = true;
	comparison = synthetic_compare(sides, 2);
	row = comparison.rows;
	/* Trimming leaves 15 degrees of freedom, for which docs/statistics.md gives t = 4.55 at 1%.
	 */
	assert_near((log1p(row->high) - row->estimate.center) / row->estimate.error, 4.55, 0.01);
	synthetic_free(&comparison, sides, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(extensions_add_few_false_changes),
		cmocka_unit_test(an_extension_spends_a_fifth_of_the_error_rate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
