/* How rows are paired, estimated and judged. */
#include <math.h>

#include "support/synthetic.h"
#include "support/testing.h"

#define TEN_STEADY 100, 101, 99.2, 100.4, 99.7, 100.9, 99.5, 100.1, 100.6, 99.9
#define STEADY VALUES(TEN_STEADY)
#define FASTER VALUES(90.3, 89.6, 90.8, 90.1, 89.2, 90.5, 89.9, 90.7, 89.4, 90)

static struct run_set sides[2];
static struct comparison result;

static int reset(void **state)
{
	(void)state;
	synthetic_free(&result, sides, 2);
	sides[0] = sides[1] = (struct run_set){ 0 };
	return 0;
}

static const struct change *compare(void)
{
	comparison_free(&result);
	result = synthetic_compare(sides, 2);
	return result.rows;
}

static const struct change *paired(const double *a, size_t nr_a, const double *b, size_t nr_b)
{
	reset(NULL);
	synthetic_values(synthetic_run(&sides[0], "c"), "case", a, nr_a);
	synthetic_values(synthetic_run(&sides[1], "c"), "case", b, nr_b);
	return compare();
}

static void ties_and_constants(void **state)
{
	const struct change *row =
		paired(VALUES(115, 114, 115, 115, 115), VALUES(78.8, 78.8, 78.8, 78.8, 78.8));

	(void)state;
	assert_int_equal(row->verdict, VERDICT_BETTER);
	assert_near(row->change, 78.8 / 114.8 - 1, 0.002);
	assert_true(row->high - row->low > 0.005);
	row = paired(VALUES(78.8, 78.8, 78.8), VALUES(78.8, 78.8, 78.8));
	assert_int_equal(row->verdict, VERDICT_SAME);
	assert_true(row->change == 0 && row->low == 0 && row->high == 0 && row->value == 78.8);
	assert_contains(row->note, "never vary");
	assert_int_equal(paired(VALUES(3, 3), VALUES(4, 4))->verdict, VERDICT_UNDECIDED);
	assert_int_equal(paired(VALUES(3, 4), VALUES(3, 4))->verdict, VERDICT_UNDECIDED);
	/* Trimming leaves only zeros here, but a 1 ms clock cannot vouch for 2% of 3 ms. */
	row = paired(VALUES(3, 3, 3, 3, 3, 3, 3, 3, 3, 3), VALUES(3, 3, 3, 4, 3, 3, 3, 3, 3, 3));
	assert_int_equal(row->verdict, VERDICT_UNDECIDED);
	row = paired(VALUES(5), VALUES(6));
	assert_int_equal(row->verdict, VERDICT_UNDECIDED);
	assert_near(row->change, 0.2, 1e-12);
	assert_contains(row->reason, "too few rounds");
}

static void one_wild_sample_neither_hides_nor_decides(void **state)
{
	const struct change *row =
		paired(VALUES(100, 101, 99, 100.5, 99.6), VALUES(110.2, 110.6, 900, 110, 109.9));

	(void)state;
	assert_int_equal(row->verdict, VERDICT_WORSE);
	assert_near(row->change, 0.1, 0.01);
	assert_near(row->value / row->baseline - 1, row->change, 1e-12);
	assert_int_equal(row->side_summary.nr_outliers, 1);
	row = paired(VALUES(7, 7, 7, 7, 7, 7, 7, 7, 7, 7), VALUES(7, 7, 7, 14, 7, 7, 7, 7, 7, 7));
	assert_int_equal(row->verdict, VERDICT_SAME);
}

/* Rounds at 100 against the level, of which every so many are slow, if that is not 0. */
static const struct change *with_tail(size_t rounds, double level, size_t every, double slow)
{
	reset(NULL);
	for (size_t side = 0; side < 2; side++) {
		struct series *series = synthetic_case(synthetic_run(&sides[side], "c"), "case");

		for (size_t i = 1; i <= rounds; i++)
			synthetic_sample(series, (!side			    ? 100
						  : every && i % every == 0 ? slow
									    : level) +
							 (double)((i * 7 + side * 3) % 11) / 100);
	}
	return compare();
}

static void slow_samples_that_recur_are_not_trimmed_away(void **state)
{
	const struct change *row = with_tail(100, 100, 12, 300);
	struct run_set swap;

	(void)state;
	assert_int_equal(row->verdict, VERDICT_WORSE);
	assert_near(row->change, 0.16, 0.001);
	assert_near(row->value, 116.05, 0.01);
	assert_true(row->low > 0 && row->low < 0.1);
	assert_contains(row->tail_note, "8 of 100 samples are slow, against 0 of 100");
	swap = sides[0];
	sides[0] = sides[1];
	sides[1] = swap;
	assert_int_equal(compare()->verdict, VERDICT_BETTER);
	/* Two could be chance, but they rule out `same` and a small gain. */
	assert_int_equal(with_tail(20, 100, 10, 300)->verdict, VERDICT_UNDECIDED);
	assert_int_equal(with_tail(20, 95, 10, 300)->verdict, VERDICT_UNDECIDED);
	assert_int_equal(with_tail(20, 50, 10, 200)->verdict, VERDICT_BETTER);
	assert_int_equal(with_tail(20, 105, 10, 300)->verdict, VERDICT_WORSE);
	assert_near(result.rows->change, 0.05, 0.001);
	assert_int_equal(with_tail(100, 80, 10, 150)->verdict, VERDICT_WORSE);
	assert_contains(result.rows->tail_note, "worse because 10 of 100 samples are slow");
	assert_contains(with_tail(100, 100, 10, 10)->tail_note,
			"some samples are far from the rest");
	/* Samples that miss a gain are no slower than before. */
	assert_int_equal(with_tail(100, 50, 10, 100)->verdict, VERDICT_BETTER);
	assert_int_equal(with_tail(20, 100, 20, 1e6)->verdict, VERDICT_SAME);
}

static void sampling_goes_on_until_a_tail_could_show(void **state)
{
	static const struct {
		size_t rounds, every;
		bool settled;
	} looks[] = { { 6, 0, false },
		      { 6, 5, false },
		      { 20, 0, true },
		      { 20, 20, false },
		      { 60, 60, true } };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(looks); i++) {
		assert_int_equal(with_tail(looks[i].rounds, 100, looks[i].every, 300)->verdict,
				 VERDICT_SAME);
		assert_int_equal(comparison_settled(&result, 0.01), looks[i].settled);
	}
}

static void one_slow_boot_is_no_tail(void **state)
{
	(void)state;
	with_tail(100, 100, 0, 0);
	for (size_t side = 0; side < 2; side++) {
		struct run *run = sides[side].runs[0];

		run->campaign.by_boot = true;
		for (unsigned int i = 0; i < 100; i++) {
			run->series->samples[i].visit = i / 20;
			run->series->samples[i].boot_id = xasprintf("%zu %u", side, i / 20);
			if (side && i < 20)
				json_set_number(run->series->samples[i].metrics, "time", 300);
		}
	}
	assert_int_equal(compare()->verdict, VERDICT_UNDECIDED);
}

static void add_incident(size_t side, size_t sample, const char *kind)
{
	sample_add_incident(&sides[side].runs[0]->series->samples[sample], kind, "a %s", kind);
}

static void incidents_bar_better_and_same(void **state)
{
	(void)state;
	paired(STEADY, FASTER);
	add_incident(1, 3, "leftover");
	assert_int_equal(compare()->verdict, VERDICT_UNDECIDED);
	assert_contains(result.rows->reason, "1 of 10 samples had an incident, against 0 of 10");
	assert_int_equal(result.nr_geomeans, 0);
	add_incident(0, 7, "crash");
	assert_int_equal(compare()->verdict, VERDICT_UNDECIDED);
	add_incident(0, 5, "leftover");
	assert_int_equal(compare()->verdict, VERDICT_BETTER);
	add_incident(0, 9, "sched_ext");
	add_incident(1, 9, "sched_ext");
	assert_int_equal(compare()->verdict, VERDICT_UNDECIDED);
	paired(FASTER, STEADY);
	add_incident(1, 3, "leftover");
	assert_int_equal(compare()->verdict, VERDICT_WORSE);
}

static void steady_slowing_is_no_change(void **state)
{
	struct series *series[2];
	struct rng rng = { 5 };

	(void)state;
	for (size_t side = 0; side < 2; side++)
		series[side] = synthetic_case(synthetic_run(&sides[side], "c"), "case");
	for (int call = 0; call < 40; call += 2) {
		size_t first = rng_next(&rng) & 1;

		synthetic_sample(series[first], pow(1.01, call));
		synthetic_sample(series[!first], pow(1.01, call + 1));
	}
	assert_int_equal(compare()->verdict, VERDICT_SAME);
	assert_int_equal(result.rows->side_summary.symptom, SYMPTOM_DRIFTING);
}

static void failures_bar_better_and_same(void **state)
{
	const struct change *row =
		paired(STEADY, VALUES(90, NAN, 91, 89, NAN, 90, 91, NAN, 89, 90));

	(void)state;
	assert_int_equal(row->verdict, VERDICT_UNDECIDED);
	assert_contains(row->reason, "3 of 10 samples failed, against 0 of 10");
	assert_false(comparison_settled(&result, 0));
	assert_int_equal(result.nr_geomeans, 0);
	paired(STEADY, VALUES(90, NAN, NAN, NAN, NAN, 90, NAN, NAN, 89, 90));
	assert_true(comparison_settled(&result, 0));
	assert_int_equal(paired(FASTER, VALUES(100, NAN, 101, 99, 100))->verdict, VERDICT_WORSE);
	row = paired(STEADY, VALUES(NAN, NAN));
	assert_true(isnan(row->value) && isnan(row->change) && row->baseline > 99);
	assert_contains(row->reason, "it hung");
}

static void zero_gives_a_delta(void **state)
{
	const struct change *row = paired(VALUES(0, -1.5, 1.2, 0.3), VALUES(10, 8.4, 11.5, 10.1));

	(void)state;
	assert_true(!row->relative && isnan(row->change));
	assert_near(row->delta, 10, 1e-9);
	assert_true(row->low < 10 && row->high > 10);
	assert_int_equal(row->verdict, VERDICT_WORSE);
	assert_int_equal(paired(VALUES(0, 0, 0), VALUES(0, 0, 0))->verdict, VERDICT_SAME);
}

static void undecided_says_how_many_more(void **state)
{
	/*
	 * The differences have mean 0.05 and deviation 0.06. An extension needs p < 0.01, and the
	 * confidence sequence gives 0.0122 at 25 rounds and 0.0095 at 26.
	 */
	const struct change *row =
		paired(VALUES(1, 1, 1), VALUES(exp(-0.01), exp(0.05), exp(0.11)));

	(void)state;
	assert_int_equal(row->verdict, VERDICT_UNDECIDED);
	assert_int_equal(row->more_units, 23);
	assert_false(comparison_settled(&result, 1));
	paired(VALUES(TEN_STEADY, TEN_STEADY), VALUES(90, 110, 95, 106, 99, 103, 92, 108, 97, 101,
						      90, 110, 95, 106, 99, 103, 92, 108, 97, 101));
	assert_false(comparison_settled(&result, 0.01));
	assert_true(comparison_settled(&result, 0.1));
}

/* Each letter is one run of side A or B in a boot of its own, in that order in time. */
static const struct change *by_hand(const char *order, bool one_boot)
{
	reset(NULL);
	for (size_t i = 0; order[i]; i++) {
		struct run *run = synthetic_run(&sides[order[i] == 'B'], NULL);
		struct series *series = synthetic_case(run, "case");

		for (size_t s = 0; s < 4; s++) {
			struct sample *sample = synthetic_sample(
				series, (order[i] == 'B' ? 120 : 100) + (double)(i + s) / 8);

			sample->boot_id = xasprintf("%zu", one_boot ? 0 : i);
			sample->started = (double)(1 + 10 * i + s);
		}
	}
	return compare();
}

static void separate_runs_are_provisional_unless_mixed(void **state)
{
	const struct change *row = by_hand("ABBAAB", false);

	(void)state;
	assert_true(row->stat_unit == UNIT_BOOT && row->nr_units == 3 && !row->provisional);
	assert_int_equal(row->verdict, VERDICT_WORSE);
	assert_true(row->base_summary.cv_between_boots > row->base_summary.cv_within_boots);
	assert_contains(by_hand("AAABBB", false)->provisional, "boots were not mixed");
	assert_contains(by_hand("ABA", false)->provisional, "only one boot");
	row = by_hand("ABAB", true);
	assert_true(row->stat_unit == UNIT_RUN && !row->provisional);
	row = by_hand("AB", true);
	assert_true(row->stat_unit == UNIT_SAMPLE && row->provisional);
}

static void campaigns_pair_within_themselves(void **state)
{
	const struct change *row;

	(void)state;
	synthetic_values(synthetic_run(&sides[0], "one"), "case", VALUES(10, 20, 30));
	synthetic_values(synthetic_run(&sides[0], "two"), "case", VALUES(400, 500));
	synthetic_values(synthetic_run(&sides[0], "alone"), "case", VALUES(1, 2));
	synthetic_values(synthetic_run(&sides[1], "two"), "case", VALUES(440, 550));
	synthetic_values(synthetic_run(&sides[1], "one"), "case", VALUES(11, 22, 33));
	row = compare();
	assert_true(row->paired && row->nr_units == 5 && row->base_summary.n == 5);
	assert_near(row->change, 0.1, 1e-9);
	assert_contains(row->note, "1 run left out for not being interleaved");
}

static void one_visit_settles_nothing(void **state)
{
	(void)state;
	paired(FASTER, STEADY);
	assert_true(comparison_settled(&result, 0));
	sides[0].runs[0]->campaign.by_boot = sides[1].runs[0]->campaign.by_boot = true;
	assert_non_null(compare()->provisional);
	assert_false(comparison_settled(&result, 1));
}

static void a_run_against_itself_and_its_modes(void **state)
{
	const struct compare_options options = { .margin = DEFAULT_MARGIN };
	struct run *run = synthetic_run(&sides[0], NULL);
	struct series_ref refs[2];
	struct change row;

	(void)state;
	synthetic_values(run, "case", FASTER);
	synthetic_values(run, "other", STEADY);
	result = synthetic_compare((struct run_set[]){ sides[0], sides[0] }, 2);
	assert_int_equal(result.rows->verdict, VERDICT_SAME);
	assert_contains(result.rows->provisional, "same run");
	assert_int_equal(result.nr_differences, 0);

	refs[0] = (struct series_ref){ run, &run->series[0] };
	refs[1] = (struct series_ref){ run, &run->series[1] };
	change_measure(&row, &(struct series_list){ &refs[0], 1 },
		       &(struct series_list){ &refs[1], 1 }, run->series->headline, &options);
	changes_judge(&row, 1, &options);
	assert_true(row.verdict == VERDICT_WORSE && row.stat_unit == UNIT_ROUND &&
		    !row.provisional);
	change_free(&row);
}

static void fill_family(uint64_t seed, double unit, bool reversed)
{
	reset(NULL);
	for (size_t side = 0; side < 2; side++) {
		struct run *run = synthetic_run(&sides[side], "c");

		for (size_t i = 0; i < 8; i++) {
			size_t index = reversed ? 7 - i : i;
			struct series *series = synthetic_case(run, "case");
			struct rng rng = { seed * 100 + index * 2 + side };
			double level = unit * (1 + 0.01 * (double)(side * index));

			json_set_int(series->params, "index", (json_int_t)index);
			for (size_t round = 0; round < 4 + seed % 12; round++)
				synthetic_sample(series, level * exp(0.02 * random_normal(&rng)));
		}
	}
}

static void verdicts_follow_intervals_in_any_unit_and_order(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 60; seed++) {
		struct change first[8];

		fill_family(seed, 1, false);
		compare();
		for (size_t i = 0; i < 8; i++)
			first[i] = result.rows[i];
		fill_family(seed, 1e9, true);
		compare();
		for (size_t i = 0; i < 8; i++) {
			const struct change *row = &result.rows[7 - i];
			bool inside = row->low >= -0.02 && row->high <= 0.02;

			assert_int_equal(row->verdict, first[i].verdict);
			assert_near(row->low, first[i].low, 1e-9);
			assert_int_equal(row->verdict == VERDICT_SAME, inside);
			assert_int_equal(row->verdict == VERDICT_WORSE, !inside && row->low > 0);
		}
	}
}

static void holm_steps_down_and_stops(void **state)
{
	/* With this many degrees of freedom, the p-values are 0.04, 0.01, 0.03 and 0.015. */
	const double t[] = { 2.054, 2.576, 2.170, 2.432 };
	const struct compare_options options = { 0 };
	struct change rows[4];

	(void)state;
	for (size_t i = 0; i < 4; i++)
		rows[i] = (struct change){ .better = BETTER_LOWER,
					   .estimate = { t[i], 1, 1e5, 1e5, 1, false } };
	changes_judge(rows, 4, &options);
	for (size_t i = 0; i < 4; i++)
		assert_int_equal(rows[i].verdict, i % 2 ? VERDICT_WORSE : VERDICT_UNDECIDED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(ties_and_constants, reset),
		cmocka_unit_test_teardown(one_wild_sample_neither_hides_nor_decides, reset),
		cmocka_unit_test_teardown(slow_samples_that_recur_are_not_trimmed_away, reset),
		cmocka_unit_test_teardown(sampling_goes_on_until_a_tail_could_show, reset),
		cmocka_unit_test_teardown(one_slow_boot_is_no_tail, reset),
		cmocka_unit_test_teardown(incidents_bar_better_and_same, reset),
		cmocka_unit_test_teardown(steady_slowing_is_no_change, reset),
		cmocka_unit_test_teardown(failures_bar_better_and_same, reset),
		cmocka_unit_test_teardown(zero_gives_a_delta, reset),
		cmocka_unit_test_teardown(undecided_says_how_many_more, reset),
		cmocka_unit_test_teardown(separate_runs_are_provisional_unless_mixed, reset),
		cmocka_unit_test_teardown(campaigns_pair_within_themselves, reset),
		cmocka_unit_test_teardown(one_visit_settles_nothing, reset),
		cmocka_unit_test_teardown(a_run_against_itself_and_its_modes, reset),
		cmocka_unit_test_teardown(verdicts_follow_intervals_in_any_unit_and_order, reset),
		cmocka_unit_test(holm_steps_down_and_stops),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
