#include <math.h>
#include <stdlib.h>

#include "support/synthetic.h"
#include "support/testing.h"

struct fixture {
	struct run_set set;
	struct run *run;
	struct series *series;
	struct summary summary;
};

static int setup(void **state)
{
	struct fixture *f = xcalloc(1, sizeof(*f));

	f->run = synthetic_run(&f->set, "c");
	f->series = synthetic_case(f->run, "case");
	*state = f;
	return 0;
}

static int teardown(void **state)
{
	struct fixture *f = *state;

	summary_free(&f->summary);
	run_set_free(&f->set);
	free(f);
	return 0;
}

static const struct summary *summarize(struct fixture *f)
{
	summary_free(&f->summary);
	summary_of_series(f->run, f->series, "time", &f->summary);
	return &f->summary;
}

static void add(struct fixture *f, double seconds, const char *noise, double amount)
{
	struct sample *sample = synthetic_sample(f->series, seconds);

	json_set_number(sample->metrics, METRIC_WALL_TIME, seconds);
	json_set_number(sample->noise, noise, amount);
}

static void figures_match_numpy(void **state)
{
	struct fixture *f = *state;
	const struct summary *s;

	f->series = synthetic_values(
		f->run, "b",
		VALUES(10.2, 9.7, 10.9, 10.1, 9.4, 25, 10.4, NAN, 9.9, 10.6, 10, 9.8, 10.3));
	s = summarize(f);
	assert_int_equal(s->n, 12);
	assert_int_equal(s->failed, 1);
	assert_near(s->value, 10.183938025092877, 1e-9);
	assert_near(s->mean, 11.358333333333333, 1e-9);
	assert_near(s->cv, 0.37991369285701937, 1e-9);
	assert_near(s->median, 10.15, 1e-9);
	assert_true(s->min == 9.4 && s->max == 25);
	assert_true(s->low > 9.5 && s->low < s->value && s->high > s->value && s->high < 11);
	assert_int_equal(s->nr_outliers, 1);
	assert_int_equal(s->outliers[0].sample->round, 5);
	assert_contains(s->diagnosis, "noisy (CV 38%); no cause was recorded");
}

static void too_little_gives_a_reason(void **state)
{
	struct fixture *f = *state;

	synthetic_sample(f->series, NAN);
	assert_true(isnan(summarize(f)->value));
	assert_contains(f->summary.reason, "it hung");
	assert_true(run_settled(f->run, 0.01));
	synthetic_sample(f->series, 3);
	assert_near(summarize(f)->value, 3, 0);
	assert_true(isnan(f->summary.low));
	assert_contains(f->summary.reason, "too few samples");
	assert_false(run_settled(f->run, 0.01));
}

static void settles_at_the_precision(void **state)
{
	struct fixture *f = *state;

	f->run->campaign.sequential = true;
	for (int i = 0; i < 20; i++)
		synthetic_sample(f->series, 100 + 0.5 * (i * 7 % 10));
	assert_true(run_settled(f->run, 0.05));
	assert_false(run_settled(f->run, 0.005));
	f->run->campaign.by_boot = true;
	assert_false(run_settled(f->run, 0.05));
}

static void names_steal_time_behind_two_modes(void **state)
{
	struct fixture *f = *state;

	for (int i = 0; i < 15; i++)
		add(f, (i % 3 == 1 ? 1.4 : 1) + 0.004 * (i % 5), "steal_time",
		    i % 3 == 1 ? 0.4 : 0);
	assert_int_equal(summarize(f)->symptom, SYMPTOM_BIMODAL);
	assert_contains(f->summary.diagnosis, "10 samples near 1.008, 5 near 1.408");
	assert_contains(f->summary.diagnosis, "likely cause: the hypervisor");
}

static void names_heat_behind_drift(void **state)
{
	struct fixture *f = *state;

	for (int i = 0; i < 20; i++)
		add(f, pow(1.01, i), "thermal_throttles", i);
	assert_int_equal(summarize(f)->symptom, SYMPTOM_DRIFTING);
	assert_contains(f->summary.diagnosis, "likely cause: the CPU was thermally throttled");
}

static void steady_load_is_only_a_possible_cause(void **state)
{
	struct fixture *f = *state;

	for (int i = 0; i < 10; i++) {
		double seconds = 1 + 0.03 * (i * 7 % 10);

		add(f, seconds, "other_cpu_time", 0.9 * seconds);
	}
	assert_contains(summarize(f)->diagnosis, "possible cause: other processes");
}

static void load_that_was_not_measured_is_unknown(void **state)
{
	struct fixture *f = *state;

	for (int i = 0; i < 10; i++)
		add(f, 1 + 0.1 * (i * 7 % 10), "steal_time", 0);
	assert_contains(summarize(f)->diagnosis, "other load is unknown");
	for (size_t i = 0; i < 10; i++)
		json_set_number(f->series->samples[i].noise, "other_cpu_time", 0);
	assert_contains(summarize(f)->diagnosis, "no steal time, other load or throttling");
	json_set_text(f->run->conditions, "qemu", "7.2");
	assert_contains(summarize(f)->diagnosis, "the host's load is unknown");
	for (size_t i = 0; i < 10; i++) {
		json_set_number(f->series->samples[i].noise, "host_time", 4);
		json_set_number(f->series->samples[i].noise, "host_other_cpu_time", 2.02);
	}
	assert_contains(
		summarize(f)->diagnosis,
		"other processes on the host used CPU time (throughout, about 50% of a CPU)");
}

static void a_stray_tick_is_no_cause(void **state)
{
	struct fixture *f = *state;

	for (int i = 0; i < 9; i++)
		add(f, i == 4 ? 0.004 : 0.002, "other_cpu_time", i == 4 ? 0.01 : 0);
	assert_contains(summarize(f)->diagnosis, "too short");
}

static void rarely_cries_wolf(void **state)
{
	const unsigned int trials = 2000;
	unsigned int diagnosed = 0, covered = 0;
	struct fixture *f = *state;
	struct rng rng = { 1 };

	for (unsigned int trial = 0; trial < trials; trial++) {
		f->series = synthetic_case(f->run, "quiet");
		for (unsigned int i = 0; i < 5 + trial % 26; i++)
			add(f, exp(0.03 * random_normal(&rng)), "other_cpu_time",
			    0.01 * floor(4 * rng_uniform(&rng)));
		diagnosed += summarize(f)->diagnosis != NULL;
		covered += f->summary.low <= 1 && f->summary.high >= 1;
	}
	print_message("quiet series: %.2f%% diagnosed, %.1f%% of intervals cover\n",
		      100.0 * diagnosed / trials, 100.0 * covered / trials);
	assert_true(diagnosed < 0.01 * trials);
	assert_true(covered > 0.94 * trials);
}

int main(void)
{
#define summary_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)
	const struct CMUnitTest tests[] = {
		summary_test(figures_match_numpy),
		summary_test(too_little_gives_a_reason),
		summary_test(settles_at_the_precision),
		summary_test(names_steal_time_behind_two_modes),
		summary_test(names_heat_behind_drift),
		summary_test(steady_load_is_only_a_possible_cause),
		summary_test(a_stray_tick_is_no_cause),
		summary_test(load_that_was_not_measured_is_unknown),
		summary_test(rarely_cries_wolf),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
