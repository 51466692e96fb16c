/* Reports of campaigns whose sides took turns by boot. With SHOW_VIEWS set, they are printed. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compare/view.h"
#include "show/views.h"
#include "support/render.h"
#include "support/synthetic.h"
#include "support/testing.h"

/* Each boot has samples at 99%, 100% and 101% of its level: 1% within boots. */
static struct run *add_side(struct run_set *set, const char *name, const double *levels,
			    size_t nr_boots)
{
	struct series *series;
	struct run *run;

	set->name = xstrdup(name);
	run = synthetic_run(set, "campaign");
	run->label = xstrdup(name);
	run->status = RUN_COMPLETE;
	run->campaign.by_boot = true;
	series = synthetic_case(run, "hackbench");
	for (unsigned int visit = 0; visit < nr_boots; visit++) {
		json_array_append_new(run->boots, json_object());
		for (int step = -1; step <= 1; step++) {
			struct sample *sample =
				synthetic_sample(series, levels[visit] * (1 + 0.01 * step));

			sample->visit = visit;
			sample->boot_id = xasprintf("%s-%u", name, visit);
		}
	}
	return run;
}

/* Frees the document. Runs of white space become one space. */
static char *words_of(struct document *doc, const char *format)
{
	auto_free char *page = strcmp(format, "text") == 0 ? render_page(doc) : render(doc, format);
	auto_strv words = { 0 };

	if (getenv("SHOW_VIEWS"))
		puts(page);
	document_free(doc);
	strv_split(&words, page, " \n");
	return strv_join(&words, " ");
}

static void boots_and_spread_are_shown(void **state)
{
	struct run_set sides[2] = { 0 };
	struct comparison comparison;
	auto_free char *compared = NULL;
	auto_free char *shown = NULL;

	(void)state;
	add_side(&sides[0], "base", VALUES(0.96, 1, 1.04));
	add_side(&sides[1], "patched", VALUES(1.188, 1.1, 1.012));
	comparison = synthetic_compare(sides, 2);
	compared = words_of(view_compare(&comparison), "text");
	assert_contains(compared, "baseline value change 95% interval verdict");
	assert_contains(compared, "] undecided");
	assert_contains(compared, "The intervals are computed from 3 boots per side");
	assert_contains(compared, "more boots would settle");
	assert_contains(compared, "base: n within between patched: n within between");
	assert_contains(compared, "9 1.0% 4.0% 9 1.0% 8.0%");
	shown = words_of(view_run(&sides[1]), "text");
	assert_contains(shown, "9 samples ok in 3 boots");
	assert_contains(shown, "boots n within between");
	assert_contains(shown, "] 3 9 1.0% 8.0%");
	synthetic_free(&comparison, sides, 2);
}

static void one_boot_asks_for_more_boots(void **state)
{
	struct run_set sides[2] = { 0 };
	struct comparison comparison;
	auto_free char *compared = NULL;
	auto_free char *shown = NULL;

	(void)state;
	add_side(&sides[0], "base", VALUES(1));
	add_side(&sides[1], "patched", VALUES(1.01));
	comparison = synthetic_compare(sides, 2);
	compared = words_of(view_compare(&comparison), "text");
	assert_contains(compared, "undecided*");
	assert_contains(compared, "--boots 2 or more");
	assert_null(strstr(compared, "would settle"));
	shown = words_of(view_run(&sides[1]), "text");
	assert_contains(shown, "leave out variation between boots");
	synthetic_free(&comparison, sides, 2);
}

static void incidents_are_in_every_format(void **state)
{
	static const char *const formats[] = { "text", "markdown", "json", "csv", "ktap", "junit" };
	struct run_set sides[2] = { 0 };
	struct comparison comparison;
	struct run *run;

	(void)state;
	add_side(&sides[0], "base", VALUES(1, 1.1));
	run = add_side(&sides[1], "patched", VALUES(1, 1.2));
	json_set_text(run->conditions, "governor", "performance");
	json_array_set_new(run->boots, 1,
			   json_pack("{ss ss s{ss}}", "fault", "the kernel panicked:\n  Call Trace",
				     "log", "console-2.txt", "changed", "governor", "powersave"));
	run->series[0].samples[4].kernel_warning = xstrdup("BUG: it broke");
	json_set_text(run->series[0].samples[4].artifacts, KERNEL_LOG_ARTIFACT, "r4-log.txt");
	comparison = synthetic_compare(sides, 2);
	for (size_t i = 0; i < 2 * ARRAY_SIZE(formats); i++) {
		auto_free char *words = words_of(
			i % 2 ? view_run(&sides[1]) : view_compare(&comparison), formats[i / 2]);

		assert_contains(words, "Kernel warning on patched, with 1 sample");
		assert_contains(words, "BUG: it broke");
		assert_contains(words, "The text is r4-log.txt");
		assert_contains(words,
				"Boot 2 of patched ended early: the kernel panicked. Its log "
				"is console-2.txt");
		assert_contains(words, "changed while patched was measured: governor");
		assert_contains(words, "powersave");
	}
	synthetic_free(&comparison, sides, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(boots_and_spread_are_shown),
		cmocka_unit_test(one_boot_asks_for_more_boots),
		cmocka_unit_test(incidents_are_in_every_format),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
