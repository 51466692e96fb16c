/* Seeded simulations of whole comparisons. docs/figures.md quotes the rates they print. */
#include <math.h>
#include <stdlib.h>

#include "support/synthetic.h"
#include "support/testing.h"

#define MAX_CASES 20

struct scenario {
	const char *name;
	unsigned int trials, cases, units;
	unsigned int samples_per_boot; /* 0: the units are rounds */
	double cv, drift, boot_cv;     /* drift is the AR(1) coefficient */
	double effect;		       /* on the first case only */
	double doubled;		       /* the share of samples */
	double clock_step;
	bool sequential, separate;
};

struct world {
	const struct scenario *scenario;
	struct rng rng;
	struct run_set sides[2];
	double noise[MAX_CASES];
	double now;
};

static double draw(struct world *world, size_t index, size_t side, double level)
{
	const struct scenario *s = world->scenario;
	double value;

	world->noise[index] = s->drift * world->noise[index] +
			      sqrt(1 - s->drift * s->drift) * random_normal(&world->rng);
	value = level * (1 + s->cv * world->noise[index]);
	if (side == 1 && index == 0)
		value *= 1 + s->effect;
	if (rng_uniform(&world->rng) < s->doubled)
		value *= 2;
	return s->clock_step > 0 ? s->clock_step * round(value / s->clock_step) : value;
}

/* Samples are overwritten from one trial to the next, as making them is most of the cost. */
static void measure(struct world *world, size_t index, size_t side, unsigned int unit)
{
	const struct scenario *s = world->scenario;
	struct series *series = &world->sides[side].runs[0]->series[index];
	double level = s->boot_cv > 0 ? 1 + s->boot_cv * random_normal(&world->rng) : 1;
	size_t count = s->samples_per_boot ? s->samples_per_boot : 1;

	for (size_t at = unit * count; at < (unit + 1) * count; at++) {
		struct sample *sample;

		if (at == series->nr_samples) {
			sample = synthetic_sample(series, 0.5);
			sample->visit = s->samples_per_boot ? unit : 0;
			sample->boot_id = xasprintf("%zu-%u", side, sample->visit);
		}
		sample = &series->samples[at];
		sample->started = ++world->now;
		json_real_set(json_object_get(sample->metrics, "time"),
			      draw(world, index, side, level));
	}
}

static void measure_all(struct world *world)
{
	for (size_t index = 0; index < world->scenario->cases; index++) {
		world->noise[index] = random_normal(&world->rng);
		for (unsigned int unit = 0; unit < world->scenario->units; unit++) {
			size_t first = rng_next(&world->rng) & 1;

			measure(world, index, first, unit);
			measure(world, index, !first, unit);
		}
	}
}

static void show_only(struct world *world, size_t units)
{
	size_t per_unit = world->scenario->samples_per_boot ? world->scenario->samples_per_boot : 1;

	for (size_t side = 0; side < 2; side++) {
		for (size_t index = 0; index < world->scenario->cases; index++)
			world->sides[side].runs[0]->series[index].nr_samples = units * per_unit;
	}
}

/* With an effect: whether it was found. Without: whether anything was. */
static bool look(struct world *world)
{
	const struct compare_options options = { DEFAULT_MARGIN, true };
	struct comparison comparison;
	struct error err;
	bool found = false;

	assert_int_equal(comparison_make(world->sides, 2, &options, &comparison, &err), 0);
	assert_int_equal(comparison.nr_rows, world->scenario->cases);
	for (size_t i = 0; i < comparison.nr_rows; i++) {
		enum verdict verdict = comparison.rows[i].verdict;

		if (world->scenario->effect == 0)
			found |= verdict == VERDICT_BETTER || verdict == VERDICT_WORSE;
		else
			found |= i == 0 && verdict == VERDICT_WORSE;
	}
	comparison_free(&comparison);
	return found;
}

/* Stopping at the first finding is the rule that makes the most false ones. */
static bool trial(struct world *world)
{
	const struct scenario *s = world->scenario;
	bool found = false;

	measure_all(world);
	for (size_t units = s->sequential ? SEQUENTIAL_MIN_UNITS : s->units;
	     units <= s->units && !found; units++) {
		show_only(world, units);
		found = look(world);
	}
	show_only(world, s->units);
	return found;
}

/* $KGAUGE_TRIALS_FACTOR multiplies the trials, for figures with less sampling error. */
static unsigned int count_trials(const struct scenario *scenario)
{
	const char *factor = getenv("KGAUGE_TRIALS_FACTOR");

	return scenario->trials * (factor ? (unsigned int)strtoul(factor, NULL, 10) : 1);
}

static double rate_of(const struct scenario *scenario)
{
	struct world world = { .scenario = scenario, .rng = { 2024 } };
	unsigned int found = 0, trials = count_trials(scenario);

	for (size_t side = 0; side < 2; side++) {
		struct run *run =
			synthetic_run(&world.sides[side], scenario->separate ? NULL : "c");

		run->campaign.sequential = scenario->sequential;
		run->campaign.by_boot = scenario->samples_per_boot && !scenario->separate;
		for (unsigned int i = 0; i < scenario->cases; i++)
			json_set_int(synthetic_case(run, "case")->params, "index", i);
	}
	for (unsigned int i = 0; i < trials; i++)
		found += trial(&world);
	run_set_free(&world.sides[0]);
	run_set_free(&world.sides[1]);
	print_message("%5.1f%% of %5u  %s\n", 100.0 * found / trials, trials, scenario->name);
	return (double)found / trials;
}

static void equal_sides_rarely_differ(void **state)
{
	static const struct scenario scenarios[] = {
		{ "20 metrics, drift", 1000, 20, 20, .cv = 0.1, .drift = 0.75 },
		{ "20 metrics, drift, stopping early", 200, 20, 20, .cv = 0.1, .drift = 0.75,
		  .sequential = true },
		{ "1 metric, stopping early within 100 rounds", 150, 1, 100, .cv = 0.1,
		  .drift = 0.75, .sequential = true },
		{ "4 metrics, 5 rounds", 1000, 4, 5, .cv = 0.1 },
		{ "4 metrics, 10 rounds", 1000, 4, 10, .cv = 0.1 },
		{ "coarse clock, 5 rounds", 1000, 4, 5, .cv = 0.1, .clock_step = 0.28 },
		{ "coarse clock, 20 rounds", 500, 4, 20, .cv = 0.1, .clock_step = 0.25 },
		{ "3 boots that vary", 1000, 1, 3, 10, .cv = 0.01, .boot_cv = 0.05 },
		{ "5 boots that vary", 1000, 1, 5, 10, .cv = 0.01, .boot_cv = 0.05 },
		{ "5 boots that vary, unpaired", 1000, 1, 5, 10, .cv = 0.01, .boot_cv = 0.05,
		  .separate = true },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++) {
		double sampling_error = sqrt(0.05 * 0.95 / count_trials(&scenarios[i]));

		assert_true(rate_of(&scenarios[i]) <= 0.05 + 2.5 * sampling_error);
	}
}

static void a_real_change_is_found(void **state)
{
	static const struct {
		double least;
		struct scenario scenario;
	} goals[] = {
		{ 0.85, { "5% in 3% noise", 1000, 20, 20, .cv = 0.03, .effect = 0.05 } },
		{ 0.65,
		  { "the same, 2% doubled", 1000, 20, 20, .cv = 0.03, .effect = 0.05,
		    .doubled = 0.02 } },
		{ 0.85,
		  { "the same, stopping early within 40 rounds", 30, 20, 40, .cv = 0.03,
		    .effect = 0.05, .sequential = true } },
		{ 0.85,
		  { "10% over 5 boots that vary by 2%", 500, 1, 5, 10, .cv = 0.03, .boot_cv = 0.02,
		    .effect = 0.1 } },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(goals); i++)
		assert_true(rate_of(&goals[i].scenario) >= goals[i].least);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_sides_rarely_differ),
		cmocka_unit_test(a_real_change_is_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
