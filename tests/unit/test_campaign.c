/* Campaigns whose steering chooses the sides of each step. */
#include <stdlib.h>
#include <string.h>

#include "campaign/campaign.h"
#include "runner/supervisor.h"
#include "support/testing.h"
#include "util/text.h"

static const char *const *script; /* for each step, the names of its sides; NULL ends it */
static int turns_left;		  /* until an interruption; negative for none */
static int nr_turns;

static void say_nothing(const char *text)
{
}

static void show_nothing(const struct progress *progress)
{
}

static const struct observer silent = { say_nothing, show_nothing };

static void follow_script(const struct campaign *campaign, bool *wanted)
{
	unsigned int step = 0;
	const char *names = "";

	for (size_t i = 0; i < campaign->request.nr_sides; i++) {
		const struct run *run = campaign->runs[i];

		if (run && series_next_round(run->series) > step)
			step = series_next_round(run->series);
	}
	for (unsigned int i = 0; i <= step && names; i++)
		names = script[i];
	for (names = names ? names : campaign->more ? "ad" : ""; *names; names++)
		wanted[*names - 'a'] = true;
}

static int enter(void *context, size_t side, struct error *err)
{
	nr_turns++;
	return turns_left-- ? 0 : error_set(err, FAULT_INTERRUPTED, "interrupted");
}

static const struct steering steering = { .choose = follow_script, .enter = enter };

/* Sides c and d have one commit. Side e would be refused if it were ever opened. */
static void create(struct campaign *campaign, struct store *store, int budget_seconds)
{
	json_auto_t *json = json_loads(
		"{\"kind\": \"ab\", \"command\": \"\", \"directory\": \"/\", \"margin\": 0, \"precision\": 0,"
		" \"suite\": {\"name\": \"test\", \"warmup\": 0, \"cases\": [{\"command\": [\"true\"]}]},"
		" \"sides\": [{\"name\": \"a\", \"commit\": \"1\"}, {\"name\": \"b\", \"commit\": \"2\"},"
		" {\"name\": \"c\", \"commit\": \"3\"}, {\"name\": \"d\", \"commit\": \"3\"},"
		" {\"name\": \"e\", \"kernel\": \"absent\"}]}",
		0, NULL);
	struct request request = { 0 };
	struct error err;

	json_set_int(json, "budget", budget_seconds);
	setenv("KGAUGE_STATE", scratch_path("state"), 1);
	*store = (struct store){ .root = scratch_path("results") };
	if (supervisor_start(&err) || request_from_json(json, &request, &err))
		fail_msg("%s", err.text);
	campaign_create(campaign, store, &request);
	turns_left = -1;
	nr_turns = 0;
}

/* Afterwards the campaign is as a new process would find it. */
static int run_and_reload(struct campaign *campaign)
{
	auto_free char *id = xstrdup(campaign->id);
	struct store *store = campaign->store;
	struct error err;
	int ret;

	campaign->steering = &steering;
	ret = campaign_run(campaign, &silent, &err);
	if (ret && err.fault != FAULT_INTERRUPTED)
		fail_msg("%s", err.text);
	campaign_free(campaign);
	assert_int_equal(campaign_load(campaign, store, id, &err), 0);
	assert_int_equal(campaign_finished(campaign), !ret);
	return ret;
}

static void expect_rounds(const struct campaign *campaign, const char *expected)
{
	auto_free struct run_set *sides = campaign_sides(campaign);
	auto_buf text = { 0 };

	for (size_t i = 0; i < campaign->request.nr_sides; i++) {
		buf_join(&text, " ", sides[i].name);
		for (size_t j = 0; sides[i].count && j < sides[i].runs[0]->series->nr_samples; j++)
			buf_printf(&text, "%u", sides[i].runs[0]->series->samples[j].round);
	}
	assert_string_equal(text.data, expected);
}

static void only_chosen_sides_are_measured(void **state)
{
	CLEANUP(campaign_free) struct campaign campaign = { 0 };
	struct store store;

	script = (const char *const[]){ "ab", "acd", "bc", NULL };
	create(&campaign, &store, 600);
	assert_int_equal(run_and_reload(&campaign), 0);
	expect_rounds(&campaign, "a01 b02 c12 d1 e");
	assert_null(campaign.runs[4]);
	assert_int_equal(nr_turns, 6);
	script = NULL;
}

static void a_step_that_was_cut_off_is_finished(void **state)
{
	CLEANUP(campaign_free) struct campaign campaign = { 0 };
	struct store store;

	script = (const char *const[]){ "ab", "abc", "bc", NULL };
	create(&campaign, &store, 600);
	do
		turns_left = 1;
	while (run_and_reload(&campaign));
	expect_rounds(&campaign, "a01 b012 c12 d e");
	script = NULL;
}

static void the_budget_leaves_two_steps_and_more_ignores_it(void **state)
{
	CLEANUP(campaign_free) struct campaign campaign = { 0 };
	struct store store;
	struct error err;

	script = (const char *const[]){ "ab", "ab", "ab", NULL };
	create(&campaign, &store, 0);
	assert_int_equal(run_and_reload(&campaign), 0);
	expect_rounds(&campaign, "a01 b01 c d e");
	assert_int_equal(campaign_extend(&campaign, 3, &err), 0);
	turns_left = 0;
	while (run_and_reload(&campaign))
		turns_left = 1;
	expect_rounds(&campaign, "a01234 b012 c d34 e");
	script = NULL;
}

static int stop_supervisors(void **state)
{
	supervisor_stop();
	return scratch_teardown(state);
}

#define campaign_test(test) cmocka_unit_test_setup_teardown(test, scratch_setup, stop_supervisors)

int main(void)
{
	const struct CMUnitTest tests[] = {
		campaign_test(only_chosen_sides_are_measured),
		campaign_test(a_step_that_was_cut_off_is_finished),
		campaign_test(the_budget_leaves_two_steps_and_more_ignores_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
