/* Where charts put things, read back from the page. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/render.h"
#include "support/testing.h"

#define MARKUP "</script><b>\"']]>\x01\xff"
#define PIXEL_ROUNDING 0.2

static char *body_of(struct document *doc)
{
	auto_free char *page = render(doc, "html");
	const char *body = strstr(page, "<body>");

	document_free(doc);
	return xstrndup(body, (size_t)(strstr(body, "<footer>") - body));
}

static size_t count_of(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

/* A number in the element that holds, or starts with, the text. */
static double attribute(const char *body, const char *element, const char *text, const char *name)
{
	auto_free char *key = xasprintf(" %s=\"", name);
	const char *at = strstr(body, text);

	assert_non_null(at);
	while (strncmp(at, element, strlen(element)) != 0)
		at--;
	return strtod(strstr(at, key) + strlen(key), NULL);
}

static void check_same_place(double actual, double expected)
{
	assert_true(fabs(actual - expected) < PIXEL_ROUNDING);
}

static struct chart_point *add_row(struct chart *chart, const char *name, double value)
{
	struct chart_point *point;

	chart_series(chart, "row");
	point = chart_point(chart, value);
	chart_label(point, "%s", name);
	return point;
}

static void a_change_stands_at_its_tick(void **state)
{
	struct document *doc = document_new("");
	struct chart *chart = document_chart(doc, CHART_CHANGES, CHART_FRACTION, "changes");
	auto_free char *body = NULL;

	add_row(chart, "up", 0.1);
	add_row(chart, "down", -0.2);
	chart_series(chart, "absent");
	chart_point(chart, NAN);
	body = body_of(doc);
	check_same_place(attribute(body, "<circle", "<title>up<", "cx"),
			 attribute(body, "<text", ">+10%<", "x"));
	check_same_place(attribute(body, "<circle", "<title>down<", "cx"),
			 attribute(body, "<text", ">-20%<", "x"));
	assert_int_equal(count_of(body, "<circle"), 2);
	assert_int_equal(count_of(body, ">not measured<"), 1);
}

static void a_trifle_does_not_fill_a_strip(void **state)
{
	struct document *doc = document_new("");
	struct chart *chart = document_chart(doc, CHART_STRIPS, "s", "samples");
	auto_free char *body = NULL;
	double distance;

	add_row(chart, "less", 0.002);
	add_row(chart, "more", 0.002002);
	body = body_of(doc);
	distance = attribute(body, "<circle", "more<", "cx") -
		   attribute(body, "<circle", "less<", "cx");
	assert_true(distance > 0 && distance < 30);
	check_same_place(attribute(body, "<circle", "less<", "cx"),
			 attribute(body, "<text", ">2.00 ms<", "x"));
}

static void a_gap_breaks_a_line_and_a_cut_axis_says_so(void **state)
{
	static const double values[] = { 100, 101, NAN, 103, 104 };

	for (int from_zero = 0; from_zero < 2; from_zero++) {
		struct document *doc = document_new("");
		struct chart *chart = document_chart(doc, CHART_LINES, "", "lines");
		auto_free char *body = NULL;
		auto_free char *curve = NULL;
		const char *start;

		chart->from_zero = from_zero;
		chart_series(chart, "line");
		for (size_t i = 0; i < ARRAY_SIZE(values); i++)
			chart_point(chart, values[i]);
		body = body_of(doc);
		start = strstr(body, "curve");
		curve = xstrndup(start, strcspn(start, ">"));
		assert_int_equal(count_of(curve, "M"), 2);
		assert_int_equal(count_of(curve, "L"), 2);
		assert_int_equal(count_of(body, "does not start at zero"), !from_zero);
		check_same_place(attribute(body, "<circle", "at 0: 100<", "cy") + 4,
				 attribute(body, "<text", ">100<", "y"));
	}
}

static char *draw_oddly(enum chart_kind kind, double a, double b)
{
	struct document *doc = document_new(MARKUP);
	struct chart *chart = document_chart(doc, kind, MARKUP, MARKUP);

	chart_caption(chart, MARKUP);
	chart_x_title(chart, MARKUP);
	strv_add(&chart->categories, MARKUP);
	strv_add(&chart->categories, MARKUP);
	chart_group(chart, MARKUP);
	chart_series(chart, "empty");
	chart_series(chart, MARKUP)->unit = xstrdup(MARKUP);
	chart_note(chart, MARKUP);
	for (int i = 0; i < 2; i++) {
		struct chart_point *point = chart_point(chart, i ? a : b);

		point->low = a;
		point->high = b;
		point->marked = true;
		chart_label(point, MARKUP);
	}
	return body_of(doc);
}

static void odd_names_and_numbers_give_a_sound_picture(void **state)
{
	static const double numbers[] = { NAN, 0, -1, DBL_TRUE_MIN, -DBL_MAX, DBL_MAX, INFINITY };
	static const char *const banned[] = { "<b>",   "</script", "]]>",   "\x01", "\xff",
					      "nan\"", "nan ",	   "inf\"", "inf " };

	for (enum chart_kind kind = CHART_CHANGES; kind <= CHART_HEAT; kind++) {
		for (size_t i = 0; i < ARRAY_SIZE(numbers) * ARRAY_SIZE(numbers); i++) {
			auto_free char *body = draw_oddly(kind, numbers[i / ARRAY_SIZE(numbers)],
							  numbers[i % ARRAY_SIZE(numbers)]);

			assert_non_null(strstr(body, "]]&#62;\\x01\\xff"));
			for (size_t k = 0; k < ARRAY_SIZE(banned); k++) {
				if (strstr(body, banned[k]))
					fail_msg("'%s' is in %s", banned[k], body);
			}
		}
	}
}

static void add_later(const void *context, struct document *piece)
{
	++**(int *const *)context;
	document_paragraph(piece, "second");
}

static void only_a_writer_that_draws_asks_for_charts(void **state)
{
	struct document *doc = document_new("");
	int calls = 0, *counter = &calls;
	auto_free char *text = NULL;
	auto_free char *body = NULL;

	document_paragraph(doc, "first");
	document_charts_later(doc, add_later, (const void *)&counter);
	document_paragraph(doc, "third");
	text = render(doc, "text");
	assert_string_equal(text, "first\n\nthird\n");
	assert_int_equal(calls, 0);
	body = body_of(doc);
	assert_non_null(strstr(body, "<p>first</p>\n<p>second</p>\n<p>third</p>"));
	assert_int_equal(calls, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_change_stands_at_its_tick),
		cmocka_unit_test(a_trifle_does_not_fill_a_strip),
		cmocka_unit_test(a_gap_breaks_a_line_and_a_cut_axis_says_so),
		cmocka_unit_test(odd_names_and_numbers_give_a_sound_picture),
		cmocka_unit_test(only_a_writer_that_draws_asks_for_charts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
