#include "support/testing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "parsers/output.h"
#include "run/plan.h"

#define OPS "([0-9.]+) ops"
#define ANY_OPS "([^ ]+) ops"
#define LABELLED "ops: ([0-9.]+)"

static struct error err;

/* NaN if there is no score. */
static double read_output(struct metric_spec spec, struct output output)
{
	json_auto_t *metrics = json_object();
	struct metric_specs specs = { &spec, 1 };

	spec.metric.name = "m";
	spec.scale = spec.scale ? spec.scale : 1;
	if (output_read_metrics(&output, &specs, metrics, &err)) {
		assert_int_equal(err.fault, FAULT_FAILED);
		assert_null(strchr(err.text, '\n'));
	}
	return json_get_number(metrics, "m");
}

static struct output_stream whole(const char *text)
{
	return (struct output_stream){ .head = text, .head_len = strlen(text) };
}

static double read_text(char *regex, const char *text)
{
	return read_output((struct metric_spec){ .regex = regex },
			   (struct output){ .out = whole(text) });
}

static void assert_no_score(double value, const char *reason)
{
	if (!isnan(value))
		fail_msg("read %g, not '%s'", value, reason);
	assert_contains(err.text, reason);
}

static void ordinary_output_gives_the_same_value(void **state)
{
	static char *const rows[][2] = {
		{ OPS, "1 ops\n250 ops" },
		{ "^" OPS "$", "1 ops\r\n250 ops\r\n" },
		{ "^" OPS "$", "1 ops\r250 ops\r" },
		{ "^" OPS "$", "\xef\xbb\xbf\033]0;7 ops\a\033[1;32m250\033(B\033[m ops\033[K\n" },
		{ OPS, "17\033[2K\033[1G250 ops" },
		{ OPS, "17\b\b250 ops" },
		{ OPS, "1,234 ops\n250.0 ops" },
		{ OPS, "run-250 ops" },
		{ ANY_OPS, "2.5E+2 ops" },
		{ LABELLED, "ops: 250." },
		{ LABELLED, "ops: 250, 17 errors" },
		{ "^[0-9]+,([0-9]+),", "4,250,9" },
		{ "^cpu [0-9]+ ([0-9]+)", "cpu 4 250" },
		{ "^[0-9]+,([0-9]+),", "4,250,900" },
		{ "^([0-9]+),", "250,900" },
		{ "result,([0-9]+),", "result,250,9" },
		{ "ops: ([0-9]+),[0-9]+", "ops: 250,900" },
		{ "ops: ([0-9]+),", "ops: 250, 17 errors" },
		{ "p99: *([0-9]+)", "p99:250" },
		{ "x([0-9]+)", "800x250" },
	};
	static const char nuls[] = "\0\0"
				   "7\0"
				   "250 ops\0\n";
	static const uint16_t utf16[] = u"\ufeff250 ops\r\n";
	struct metric_spec spec = { .regex = OPS };
	const struct output_stream streams[] = {
		{ .head = (const char *)utf16, .head_len = sizeof(utf16) },
		{ .head = "2", .head_len = 1, .tail = "50 ops", .tail_len = 6 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if (read_text(rows[i][0], rows[i][1]) != 250)
			fail_msg("row %zu: %s", i, err.text);
	for (size_t i = 0; i < ARRAY_SIZE(streams); i++)
		assert_near(read_output(spec, (struct output){ .out = streams[i] }), 250, 0);
	spec.regex = "7 " OPS;
	assert_near(read_output(spec, (struct output){ .out = { nuls, sizeof(nuls) } }), 250, 0);
}

static void a_number_is_never_misread(void **state)
{
	static char *const pieces[][2] = {
		{ OPS, "1,234 ops" },
		{ OPS, "1,5 ops" },
		{ OPS, "1.5e3 ops" },
		{ OPS, "1e-05 ops" },
		{ OPS, "-5 ops" },
		{ OPS, "x=\xe2\x88\x92"
		       "5 ops" },
		{ OPS, "1 234 ops" },
		{ OPS, "1'234 ops" },
		{ OPS, "1:02.5 ops" },
		{ OPS, "0x10 ops" },
		{ OPS, "1\xc2\xa0"
		       "234 ops" },
		{ OPS, "7 ops\n1,234 ops" },
		{ "([0-9]+) ops", "1.5 ops" },
		{ ".*([0-9]+) ops", "15 ops" },
		{ LABELLED, "ops: 1,234" },
		{ LABELLED ".*", "ops: 1,234" },
		{ LABELLED ",", "ops: 1,234, x" },
		{ LABELLED, "ops: 1.5e+3" },
		{ LABELLED, "ops: 12 345" },
		{ LABELLED, "ops: 1.5k" },
		{ "ops: ([0-9]+)", "ops: 1.5" },
		{ "^" LABELLED ",", "ops: 1,234, x" },
		{ LABELLED ",", "ops: 1,5, x" },
		{ LABELLED ",.*", "ops: 1,234, x" },
		{ "^([0-9]+),?", "1,5" },
		{ LABELLED, "ops: 1,\033[0m234" },
		{ LABELLED, "ops: 1.5D+03" },
		{ OPS, "1.5D+03 ops" },
		{ OPS, "1\240234 ops" },
	};
	static const uint16_t utf16[] = u"\ufeff1\u202f234 ops\r\n";
	const struct output wide = { .out = { (const char *)utf16, sizeof(utf16) } };

	assert_no_score(read_output((struct metric_spec){ .regex = OPS }, wide), "piece of a");
	for (size_t i = 0; i < ARRAY_SIZE(pieces); i++)
		assert_no_score(read_text(pieces[i][0], pieces[i][1]), "piece of a longer number");
	assert_no_score(read_text(ANY_OPS, "1,234 ops"), "'1,234' in '1,234 ops' is ambiguous");
	assert_no_score(read_text(ANY_OPS, "nan ops"), "not a finite");
	assert_no_score(read_text(ANY_OPS, "1e999 ops"), "not a finite");
	assert_no_score(read_text(OPS, "1.234.567 ops"), "not a finite");
	assert_no_score(read_text(OPS, ""),
			"metric 'm': no line of stdout or stderr matches '" OPS);
	assert_near(read_text(ANY_OPS, "-5 ops"), -5, 0);
}

static void picks_and_streams(void **state)
{
	static const double expected[] = { [PICK_LAST] = 3, [PICK_FIRST] = 4, [PICK_SUM] = 16,
					   [PICK_MIN] = 1,  [PICK_MAX] = 8,   [PICK_MEAN] = 4 };
	struct output output = { whole("4 ops\n1 ops"), whole("8 ops\n3 ops\n"), 0 };
	struct metric_spec spec = { .regex = OPS };

	for (spec.pick = PICK_LAST; spec.pick <= PICK_MEAN; spec.pick++)
		assert_near(read_output(spec, output), expected[spec.pick], 0);
	spec = (struct metric_spec){ .regex = OPS, .stream = STREAM_STDOUT, .scale = 0.5 };
	assert_near(read_output(spec, output), 0.5, 0);
	spec = (struct metric_spec){ .regex = OPS, .stream = STREAM_STDERR, .pick = PICK_FIRST };
	assert_near(read_output(spec, output), 8, 0);
}

static void a_section_keeps_to_its_rows(void **state)
{
	struct output output = { .err = whole("Wakeup\n\t99.0th: 1\nRequest\n\t99.0th: 2\n"
					      "Wakeup\n\t50.0th: 3\n\t99.0th: 4\n"
					      "Request\n\t90.0th: 5\n\t99.0th: 6\n") };
	struct metric_spec spec = { .regex = "99.0th: ([0-9]+)", .section = "^Wakeup" };

	assert_near(read_output(spec, output), 4, 0);
	spec.regex = "90.0th: ([0-9]+)";
	assert_no_score(read_output(spec, output), "in section '^Wakeup'");
}

static double read_cut(enum metric_pick pick, const char *head, const char *tail)
{
	return read_output((struct metric_spec){ .regex = OPS, .pick = pick },
			   (struct output){ .out = { head, strlen(head), 1, tail, strlen(tail) } });
}

static void dropped_bytes_decide_nothing(void **state)
{
	auto_buf long_line = { 0 };

	assert_near(read_cut(PICK_LAST, "1 ops\n", "x\n2 ops"), 2, 0);
	assert_near(read_cut(PICK_FIRST, "1 ops\n", "x\n2 ops"), 1, 0);
	assert_no_score(read_cut(PICK_SUM, "1 ops\n", "x\n2 ops"), "dropped");
	assert_no_score(read_cut(PICK_LAST, "1 ops\n", "2 ops\n"), "dropped");
	assert_no_score(read_cut(PICK_FIRST, "1 ops", "x\n2 ops"), "dropped");
	buf_puts(&long_line, "1 ops\n");
	buf_repeat(&long_line, '1', 100000);
	assert_no_score(read_text(OPS, long_line.data), "the limit of 64 KiB");
}

/* Nearly every digit takes the matcher to a state that it has not seen, at every start. */
static void a_costly_search_is_given_up(void **state)
{
	auto_buf text = { 0 };

	for (uint64_t i = 0, bits = 1; i < 60000; i++) {
		bits = bits * 6364136223846793005U + 1;
		buf_putc(&text, (char)('0' + (bits >> 63)));
	}
	buf_puts(&text, "\nops: 250\n");
	assert_no_score(read_text(".*1(.{400})x", text.data), "takes more than the limit of");
	assert_near(read_text(LABELLED, text.data), 250, 0);
}

/* The lines are those of rt-tests' hackbench and of c-ray-mt 1.1. */
static void the_originals_result_lines(void **state)
{
	struct output output = { whole("Time: 0.026\n"),
				 whole("Rendering took: 1 seconds (1250 milliseconds)\n") };
	struct suite *suite;
	struct plan plan;

	setenv("KGAUGE_HOME", SOURCE_DIR, 1);
	assert_int_equal(suite_load("quick", &suite, &err), 0);
	assert_int_equal(suite_select(suite, &(struct strv){ 0 },
				      &(struct strv){ (char *[]){ "impl=system" }, 1 }, &err),
			 0);
	assert_int_equal(plan_expand(suite, 2, &plan, &err), 0);
	assert_near(read_output(plan.cases[0].metrics.items[0], output), 0.026, 1e-12);
	assert_near(read_output(plan.cases[2].metrics.items[0], output), 1.25, 1e-12);
	output.out = whole("Time: 0.000\n");
	assert_no_score(read_output(plan.cases[0].metrics.items[0], output),
			"too short for the clock");
	plan_free(&plan);
	suite_free(suite);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ordinary_output_gives_the_same_value),
		cmocka_unit_test(a_number_is_never_misread),
		cmocka_unit_test(picks_and_streams),
		cmocka_unit_test(a_section_keeps_to_its_rows),
		cmocka_unit_test(dropped_bytes_decide_nothing),
		cmocka_unit_test(a_costly_search_is_given_up),
		cmocka_unit_test(the_originals_result_lines),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
