/* The ranking of a sweep's values, and the advice to extend a campaign, on simulated runs. */
#include <math.h>

#include "compare/compare.h"
#include "support/synthetic.h"
#include "support/testing.h"

#define NR_VALUES 5
#define ROUNDS 10
#define TRIALS 400

static void add_value(struct run_set *sides, size_t side, double time, double noise,
		      struct rng *rng)
{
	struct run *run = synthetic_run(&sides[side], "one");
	struct series *series = synthetic_case(run, "work");
	auto_free char *point = xasprintf("slice=%zu", side);

	json_set_text(run->side, "sweep", point);
	for (size_t round = 0; round < ROUNDS; round++)
		synthetic_sample(series, time * exp(noise * random_normal(rng)));
}

static void equal_values_are_seldom_told_apart(void **state)
{
	struct rng rng = { 0 };
	size_t told_apart = 0, beyond_verdicts = 0;

	(void)state;
	for (size_t trial = 0; trial < TRIALS; trial++) {
		struct run_set sides[NR_VALUES] = { 0 };
		struct comparison comparison;
		bool all_tied = true, any_verdict = false;

		for (size_t side = 0; side < NR_VALUES; side++)
			add_value(sides, side, 1, 0.1, &rng);
		comparison = synthetic_compare(sides, NR_VALUES);
		for (size_t side = 0; side < NR_VALUES; side++)
			all_tied &= comparison.loads->placings[side] == PLACING_TIED;
		for (size_t i = 0; i < comparison.nr_rows; i++)
			any_verdict |= has_changed(&comparison.rows[i]);
		assert_false(all_tied && any_verdict);
		told_apart += !all_tied;
		beyond_verdicts += !all_tied && !any_verdict;
		synthetic_free(&comparison, sides, NR_VALUES);
	}
	print_message("told apart in %zu of %d, %zu without a verdict\n", told_apart, TRIALS,
		      beyond_verdicts);
	assert_true(beyond_verdicts <= TRIALS / 20);
}

static void a_value_that_fails_is_never_best(void **state)
{
	static const double times[] = { 1, 0.5, 0.8 };
	struct run_set sides[ARRAY_SIZE(times)] = { 0 };
	struct comparison comparison;
	struct rng rng = { 0 };

	(void)state;
	for (size_t side = 0; side < ARRAY_SIZE(times); side++)
		add_value(sides, side, times[side], 0.01, &rng);
	synthetic_sample(sides[1].runs[0]->series, NAN);
	comparison = synthetic_compare(sides, ARRAY_SIZE(sides));
	assert_int_equal(comparison.loads->placings[0], PLACING_WORSE);
	assert_int_equal(comparison.loads->placings[1], PLACING_NONE);
	assert_int_equal(comparison.loads->placings[2], PLACING_BEST);
	synthetic_free(&comparison, sides, ARRAY_SIZE(sides));
}

/* 3% slower, and 8% off in every round. Adds rounds in pairs, which keeps both figures. */
static struct comparison compare_rounds(struct run_set *sides, size_t rounds, bool extended)
{
	for (size_t side = 0; side < 2; side++) {
		struct run *run = synthetic_run(&sides[side], "one");
		struct series *series = synthetic_case(run, "work");

		run->campaign.sequential = run->campaign.extended = extended;
		for (size_t round = 0; round < rounds + rounds % 2; round++)
			synthetic_sample(series, side ? exp(0.03 + (round % 2 ? 0.08 : -0.08)) : 1);
	}
	return synthetic_compare(sides, 2);
}

static void the_advised_extension_decides(void **state)
{
	struct run_set before[2] = { 0 }, after[2] = { 0 };
	struct comparison first = compare_rounds(before, 20, false);
	struct comparison second = compare_rounds(after, 20 + first.rows->more_units, true);

	(void)state;
	assert_int_equal(first.rows->verdict, VERDICT_UNDECIDED);
	assert_int_equal(second.rows->verdict, VERDICT_WORSE);
	synthetic_free(&first, before, 2);
	synthetic_free(&second, after, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_values_are_seldom_told_apart),
		cmocka_unit_test(a_value_that_fails_is_never_best),
		cmocka_unit_test(the_advised_extension_decides),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
