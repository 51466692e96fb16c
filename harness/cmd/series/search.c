#include "search.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "stats/estimate.h"
#include "util/text.h"

/* These three only steer. A wrong turn costs samples, and no verdict rests on them. */
#define MOVED_ALPHA 0.02
#define LEAST_MOVED_STEPS 3
#define QUIET_SHARE 0.25 /* of its parent's change; two quiet halves then cannot explain that */

#define LEAST_FAILED_STEPS 2 /* one boot may fail by chance */

struct walk {
	struct search *search;
	struct run *const *runs;
	const struct search_rules *rules;
	size_t sides[SIDES_MAX], nr_sides; /* those that are not broken */
};

/* The rows that a span's halves have to account for. */
struct leads {
	const struct change **rows;
	size_t count;
};

static void leads_free(struct leads *leads)
{
	free(leads->rows);
}

static void add_lead(struct leads *leads, const struct change *row)
{
	// NOLINTNEXTLINE(bugprone-sizeof-expression): an array of pointers
	*array_push(leads->rows, leads->count) = row;
}

static unsigned int step_of(const struct run *run, const struct sample *sample)
{
	return run->campaign.by_boot ? sample->visit : sample->round;
}

static bool has_step(const struct run *run, const struct series *series, unsigned int step)
{
	size_t low = 0, high = series->nr_samples;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (step_of(run, &series->samples[middle]) < step)
			low = middle + 1;
		else
			high = middle;
	}
	return low < series->nr_samples && step_of(run, &series->samples[low]) == step;
}

static size_t count_steps(const struct run *run, const struct series *series)
{
	size_t count = 0;

	for (size_t i = 0; i < series->nr_samples && !series_skip_reason(series); i++)
		count += !i ||
			 step_of(run, &series->samples[i]) != step_of(run, &series->samples[i - 1]);
	return count;
}

/*
 * A view of the run with just the steps that the other took too. Failures and slow samples are
 * counted, so neither side may have had more chances. Returns how many steps those are.
 */
static size_t view_shared_steps(struct run *view, const struct run *run, const struct run *other)
{
	size_t most = 0;

	*view = *run;
	view->series = xcalloc(run->nr_series + 1, sizeof(struct series));
	for (size_t i = 0; i < run->nr_series; i++) {
		const struct series *all = &run->series[i], *theirs = run_find_series(other, all);
		bool is_whole = !theirs || series_skip_reason(all) || series_skip_reason(theirs);
		struct series *kept = &view->series[i];

		*kept = *all;
		kept->samples = xcalloc(all->nr_samples + 1, sizeof(struct sample));
		kept->nr_samples = 0;
		for (size_t j = 0; j < all->nr_samples; j++) {
			if (is_whole || has_step(other, theirs, step_of(run, &all->samples[j])))
				kept->samples[kept->nr_samples++] = all->samples[j];
		}
		if (count_steps(run, kept) > most)
			most = count_steps(run, kept);
	}
	return most;
}

/* The tip gets half of the error rate, and the patches share the rest, measured or not. */
static double share_of_errors(const struct walk *walk, bool is_whole)
{
	if (walk->nr_sides == 2)
		return 1;
	return is_whole ? 0.5 : 0.5 / (double)(walk->nr_sides - 1);
}

/* Between two places in walk->sides. */
static struct span *add_span(struct walk *walk, size_t from, size_t to)
{
	struct search *search = walk->search;
	struct span *span = xcalloc(1, sizeof(*span));
	struct run *ends[] = { walk->runs[walk->sides[from]], walk->runs[walk->sides[to]] };
	struct compare_options options = walk->rules->options;
	struct error no_common_case;

	*span = (struct span){ walk->sides[from], walk->sides[to], .is_single = to == from + 1 };
	options.alpha_share = span->alpha_share = share_of_errors(walk, !search->nr_spans);
	// NOLINTNEXTLINE(bugprone-sizeof-expression): an array of pointers
	*array_push(search->spans, search->nr_spans) = span;
	for (size_t i = 0; ends[0] && ends[1] && i < ARRAY_SIZE(ends); i++) {
		span->nr_steps = view_shared_steps(&span->runs[i], ends[i], ends[!i]);
		span->pointers[i] = &span->runs[i];
		span->sets[i] =
			(struct run_set){ (char *)run_name(ends[i]), &span->pointers[i], 1 };
	}
	if (span->nr_steps &&
	    comparison_make(span->sets, 2, &options, &span->comparison, &no_common_case))
		span->comparison = (struct comparison){ 0 };
	return span;
}

static void want(struct walk *walk, const struct span *span)
{
	walk->search->wanted[span->first] = walk->search->wanted[span->last] = true;
}

bool fails_on_one_side(const struct change *row)
{
	const struct summary *base = &row->base_summary, *side = &row->side_summary;

	return base->n ? !side->n && side->failed : side->n && base->failed;
}

bool is_finding(const struct change *row)
{
	return has_changed(row) || fails_on_one_side(row);
}

/* How far a row moved, as a log ratio or a share of the baseline, and to within how much. */
struct move {
	double size, error;
};

static struct move move_of(const struct change *row, bool by_means, double alpha)
{
	struct estimate estimate = by_means && row->tail.recurs ? row->tail.means : row->estimate;
	double scale = row->relative ? 1 : fmax(fabs(row->baseline), fabs(row->value));

	estimate.sequential = false;
	if (scale == 0)
		return (struct move){ 0 };
	return (struct move){ fabs(estimate.center) / scale,
			      estimate_half_width(&estimate, alpha) / scale };
}

static bool seems_moved(const struct span *span, const struct change *row, bool by_means,
			double margin)
{
	struct move move = move_of(row, by_means, MOVED_ALPHA);

	if (fails_on_one_side(row))
		return span->nr_steps >= LEAST_FAILED_STEPS;
	return has_changed(row) ||
	       (span->nr_steps >= LEAST_MOVED_STEPS && move.size > fmax(move.error, margin));
}

static double quiet_limit(const struct change *lead, double margin)
{
	return fmax(margin, QUIET_SHARE * move_of(lead, lead->by_means, ALPHA).size);
}

static enum span_state place(const struct span *span, const struct change *row,
			     const struct change *lead, double margin)
{
	struct move move;

	if (!row)
		return span->nr_steps ? SPAN_QUIET : SPAN_OPEN;
	if (fails_on_one_side(lead) || fails_on_one_side(row) || isnan(row->estimate.center)) {
		if (span->nr_steps < LEAST_FAILED_STEPS)
			return SPAN_OPEN;
		return fails_on_one_side(row) ? SPAN_MOVED : SPAN_QUIET;
	}
	if (seems_moved(span, row, lead->by_means, margin))
		return SPAN_MOVED;
	move = move_of(row, lead->by_means, ALPHA);
	if (span->nr_steps < SEQUENTIAL_MIN_UNITS ||
	    (lead->by_means && !change_rules_out_tail(row)))
		return SPAN_OPEN;
	return move.size + move.error <= quiet_limit(lead, margin) || row->verdict == VERDICT_SAME
		       ? SPAN_QUIET
		       : SPAN_OPEN;
}

const struct change *span_find_row(const struct span *span, const struct change *like)
{
	for (size_t i = 0; i < span->comparison.nr_rows; i++) {
		const struct change *row = &span->comparison.rows[i];

		if (series_same_key(row->series, like->series) &&
		    text_equal(row->metric, like->metric))
			return row;
	}
	return NULL;
}

static void halve(struct walk *walk, struct span *span, size_t from, size_t to,
		  const struct leads *leads);

// NOLINTNEXTLINE(misc-no-recursion): six levels deep at most
static const struct span *visit(struct walk *walk, size_t from, size_t to,
				const struct leads *leads)
{
	struct span *span = add_span(walk, from, to);
	CLEANUP(leads_free) struct leads moved = { 0 };
	bool is_open = false;

	for (size_t i = 0; i < leads->count; i++) {
		const struct change *row = span_find_row(span, leads->rows[i]);
		enum span_state state =
			place(span, row, leads->rows[i], walk->rules->options.margin);

		if (state == SPAN_MOVED)
			add_lead(&moved, row);
		/* A patch is blamed only on a verdict. */
		is_open |= state == SPAN_OPEN || (state == SPAN_MOVED && span->is_single &&
						  !change_settled(row, walk->rules->precision));
	}
	span->state = moved.count ? SPAN_MOVED : is_open ? SPAN_OPEN : SPAN_QUIET;
	if (is_open)
		want(walk, span);
	if (moved.count && !span->is_single)
		halve(walk, span, from, to, &moved);
	return span;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void halve(struct walk *walk, struct span *span, size_t from, size_t to,
		  const struct leads *leads)
{
	const double margin = walk->rules->options.margin;
	const struct span *lower = visit(walk, from, from + (to - from) / 2, leads);
	const struct span *upper = visit(walk, from + (to - from) / 2, to, leads);

	span->is_halved = true;
	/* If the halves do not add up to the whole, one of the three figures is off. */
	for (size_t i = 0; i < leads->count; i++) {
		const struct change *lead = leads->rows[i];

		if (!fails_on_one_side(lead) &&
		    move_of(lead, lead->by_means, ALPHA).size > 2 * quiet_limit(lead, margin) &&
		    place(lower, span_find_row(lower, lead), lead, margin) == SPAN_QUIET &&
		    place(upper, span_find_row(upper, lead), lead, margin) == SPAN_QUIET) {
			want(walk, lower);
			want(walk, upper);
		}
	}
}

/* For a span that is judged in all its rows. */
static void judge_whole(struct walk *walk, struct span *span, struct leads *findings)
{
	const struct search_rules *rules = walk->rules;
	bool is_open = span->nr_steps < MAX(rules->least_steps, LEAST_FAILED_STEPS);

	for (size_t i = 0; i < span->comparison.nr_rows; i++) {
		const struct change *row = &span->comparison.rows[i];

		if (is_finding(row) && span->nr_steps >= LEAST_FAILED_STEPS)
			add_lead(findings, row);
		is_open |= !change_settled(row, rules->precision) &&
			   (span->nr_steps < rules->most_steps ||
			    seems_moved(span, row, false, rules->options.margin));
	}
	span->state = findings->count ? SPAN_MOVED : is_open ? SPAN_OPEN : SPAN_QUIET;
	if (is_open)
		want(walk, span);
}

static bool has_score(const struct run *run, const struct series *key)
{
	const struct series *series = run ? run_find_series(run, key) : NULL;

	for (size_t i = 0; series && i < series->nr_samples; i++) {
		if (series->samples[i].status == SAMPLE_OK)
			return true;
	}
	return false;
}

static bool is_broken(const struct run *run, const struct run *base, const struct run *tip)
{
	for (size_t i = 0; run && i < run->nr_series; i++) {
		const struct series *series = &run->series[i];

		if (count_steps(run, series) >= LEAST_FAILED_STEPS && !has_score(run, series) &&
		    has_score(base, series) && has_score(tip, series))
			return true;
	}
	return false;
}

void search_make(struct search *search, struct run *const *runs, size_t nr_sides,
		 const struct search_rules *rules)
{
	struct walk walk = { .search = search, .runs = runs, .rules = rules };
	CLEANUP(leads_free) struct leads findings = { 0 };
	struct span *whole;

	*search = (struct search){ 0 };
	for (size_t side = 0; side < nr_sides; side++) {
		search->broken[side] = is_broken(runs[side], runs[0], runs[nr_sides - 1]);
		if (!search->broken[side])
			walk.sides[walk.nr_sides++] = side;
	}
	whole = add_span(&walk, 0, walk.nr_sides - 1);
	judge_whole(&walk, whole, &findings);
	whole->is_halved = rules->every_patch && !whole->is_single;
	for (size_t i = 1; whole->is_halved && i < walk.nr_sides; i++) {
		CLEANUP(leads_free) struct leads unused = { 0 };

		judge_whole(&walk, add_span(&walk, i - 1, i), &unused);
	}
	if (findings.count && !whole->is_single && !whole->is_halved)
		halve(&walk, whole, 0, walk.nr_sides - 1, &findings);
}

void search_free(struct search *search)
{
	for (size_t i = 0; i < search->nr_spans; i++) {
		struct span *span = search->spans[i];

		comparison_free(&span->comparison);
		for (struct run *view = span->runs; view < span->runs + 2; view++) {
			for (size_t j = 0; j < view->nr_series; j++)
				free(view->series[j].samples);
			free(view->series);
		}
		free(span);
	}
	free(search->spans);
}
