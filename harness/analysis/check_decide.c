/* The sequential tests of `check`. */
#include <math.h>

#include "check_private.h"
#include "distribution.h"

/* How much likelier one reference must make the result than the other does. */
#define ODDS 500
/* Two-sided, so a result on the limit is called bad, and good, half as often. */
#define LIMIT_ALPHA 0.01
#define MIN_BOOTS 3
/* With an error below this share of the references', more samples change next to nothing. */
#define SPENT_SHARE 0.25

/* The result's distance from a reference, positive towards bad. */
struct distance {
	double size;
	double own_error, own_df;
	double fixed_error, fixed_df; /* the part that no further sample reduces */
};

struct look {
	struct scale scale;
	struct estimate now;
	enum stat_unit unit;
	double towards_bad; /* 1 or -1 */
};

bool check_has_error(const struct readings *readings)
{
	struct scale scale = scale_choose(readings, NULL);
	enum stat_unit unit;

	return isfinite(readings_estimate(readings, &scale, &unit).error);
}

static double total_error(const struct distance *distance)
{
	return hypot(distance->own_error, distance->fixed_error);
}

/* Welch's. */
static double total_df(const struct distance *distance)
{
	double total = total_error(distance);
	double own = total > 0 ? pow(distance->own_error / total, 2) : 0.5;

	return 1 / (own * own / distance->own_df + (1 - own) * (1 - own) / distance->fixed_df);
}

/* How much less likely a gap is than none, as the log of a ratio of t densities. */
static double surprise(double gap, double error, double df)
{
	return gap > 0 ? (df + 1) / 2 * log1p(pow(gap / error, 2) / df) : 0;
}

double check_separation(const struct readings *good, const struct readings *bad, size_t nr_rows,
			bool *usable)
{
	struct scale scale = scale_choose(good, bad);
	enum stat_unit unit;
	struct estimate from = readings_estimate(good, &scale, &unit);
	struct estimate to = readings_estimate(bad, &scale, &unit);
	struct distance apart = { to.center - from.center, to.error, to.df, from.error, from.df };
	double gap = fabs(apart.size), t = gap > 0 ? apart.size / total_error(&apart) : 0;

	/* A result exactly like one reference must be able to rule out the other. */
	*usable = surprise(gap, from.error, from.df) >= log(ODDS) &&
		  surprise(gap, to.error, to.df) >= log(ODDS) &&
		  t_p_value(t, total_df(&apart)) <= LIMIT_ALPHA / (double)nr_rows;
	return t;
}

static struct distance distance_from(const struct readings *reference, const struct look *look)
{
	enum stat_unit unit;
	struct estimate at = readings_estimate(reference, &look->scale, &unit);
	struct distance distance = { (look->now.center - at.center) * look->towards_bad,
				     look->now.error, look->now.df, at.error, at.df };
	double unit_variance = at.error * at.error * at.units;

	/* A few units can agree by luck. Were they like the reference, they would be as noisy. */
	if (unit == look->unit)
		distance.own_error = fmax(look->now.error, sqrt(unit_variance / look->now.units));
	/* One boot or run, however many samples it has, strays as far as the reference's do. */
	if (unit != UNIT_SAMPLE && look->unit == UNIT_SAMPLE &&
	    look->now.error * look->now.error < unit_variance) {
		distance.own_error = 0;
		distance.fixed_error = sqrt(at.error * at.error + unit_variance);
	}
	return distance;
}

static bool is_spent(const struct distance *distance, const struct look *look)
{
	return fmax(look->now.error, distance->own_error) <= SPENT_SHARE * distance->fixed_error;
}

static void conclude(struct check *check, bool bad)
{
	check->verdict = bad ? CHECK_BAD : CHECK_GOOD;
	check->settled = true;
}

/* A result beyond a reference counts as like it. */
static void decide_between(struct check *check, const struct look *look,
			   const struct readings *good_readings,
			   const struct readings *bad_readings)
{
	struct distance good = distance_from(good_readings, look);
	struct distance bad = distance_from(bad_readings, look);
	const struct distance *vaguer = total_error(&good) > total_error(&bad) ? &good : &bad;
	double good_error = total_error(&good), bad_error = total_error(&bad);
	double for_bad = surprise(good.size, good_error, total_df(&good)) -
			 surprise(-bad.size, bad_error, total_df(&bad));
	double nearer_bad = good.size + bad.size;

	if (total_error(vaguer) == 0)
		for_bad = copysign(INFINITY, nearer_bad);
	/* Without the second test, the vaguer reference would attract results near the other. */
	if (fabs(for_bad) >= log(ODDS / look->now.alpha_share) && for_bad * nearer_bad > 0)
		conclude(check, for_bad > 0);
	else if (is_spent(vaguer, look))
		check_give_up(check,
			      "the result lies between the references, and they are too uncertain "
			      "to say which it is like; add samples to both");
}

static double own_half_width(const struct look *look)
{
	return estimate_half_width(&look->now, LIMIT_ALPHA);
}

static void decide_by_limit(struct check *check, double beyond, double half_width)
{
	if (beyond > half_width || beyond <= -half_width)
		conclude(check, beyond > 0);
}

static double scaled(const struct look *look, double value)
{
	return look->scale.relative ? log(value) - log(look->scale.reference) : value;
}

static void decide_by_margin(struct check *check, const struct look *look,
			     const struct readings *good_readings)
{
	struct distance good = distance_from(good_readings, look);
	double beyond = (look->now.center - scaled(look, check->limit)) * look->towards_bad;
	/* The reference is looked at only once, so it needs no allowance for stopping. */
	double fixed = good.fixed_error * t_critical(LIMIT_ALPHA, good.fixed_df);

	decide_by_limit(check, beyond, hypot(own_half_width(look), fixed));
	if (!check->settled && own_half_width(look) <= SPENT_SHARE * fixed)
		check_give_up(check, "the result is nearer to the limit than the reference is "
				     "certain; add samples to it, or choose another --margin");
}

static bool is_precise(const struct look *look, double precision)
{
	return estimate_half_width(&look->now, ALPHA) <
	       precision * (look->scale.relative ? 1 : fabs(look->now.center));
}

void check_decide(struct check *check, const struct readings *now)
{
	struct look look = { .scale = scale_choose(now, NULL),
			     .towards_bad = check->metric.better == BETTER_LOWER ? 1 : -1 };
	auto_readings good = { 0 };
	auto_readings bad = { 0 };

	readings_collect(&good, &check->good.list, check->metric.name);
	readings_collect(&bad, &check->bad.list, check->metric.name);
	if ((good.count && good.sorted[0] <= 0) || (bad.count && bad.sorted[0] <= 0) ||
	    check->limit <= 0)
		look.scale.relative = false;
	look.now = readings_estimate(now, &look.scale, &look.unit);
	look.now.sequential = true;
	if (now->by_boot && look.unit != UNIT_BOOT)
		return;
	if (look.now.units < (now->by_boot ? MIN_BOOTS : SEQUENTIAL_MIN_UNITS))
		return;

	if (bad.count)
		decide_between(check, &look, &good, &bad);
	else if (good.count)
		decide_by_margin(check, &look, &good);
	else
		decide_by_limit(check,
				(look.now.center - scaled(&look, check->limit)) * look.towards_bad,
				own_half_width(&look));
	if (!check->settled && is_precise(&look, check->question.precision))
		check_give_up(check, "the result is known to --precision, and is still neither "
				     "good nor bad; ask for a finer one");
}
