/* Constructed snapshots: every layout, wrapping, and bad input. */
#include <string.h>

#include "parsers/schedstat.h"
#include "support/testing.h"

#define ABSENT 0
#define HEAD "version 15\ntimestamp 1\n"
#define NINE " 0 0 1 1 1 1 1 1 1\n"
#define ZEROS_11 " 0 0 0 0 0 0 0 0 0 0 0"
#define ZEROS_32 ZEROS_11 ZEROS_11 " 0 0 0 0 0 0 0 0 0 0"

static void parse(const char *text, struct schedstat *snapshot)
{
	struct error err;

	if (schedstat_parse("test", text, strlen(text), snapshot, &err))
		fail_msg("%s", err.text);
}

/* Counters that are their own column's number, from 1. */
static void add_line(struct buf *text, const char *start, unsigned int nr_counters)
{
	buf_puts(text, start);
	for (unsigned int i = 1; i <= nr_counters; i++)
		buf_printf(text, " %u", i);
	buf_putc(text, '\n');
}

static uint64_t value_of(const struct schedstat_columns *columns, const uint64_t *row,
			 unsigned int field)
{
	return schedstat_has(columns->field_set, field) ? row[columns->of_field[field]] : ABSENT;
}

static void layout_follows_version_and_counts(void **state)
{
	static const struct {
		unsigned int version, nr_cpu, nr_domain;
		bool named;
		unsigned int run_delay, idle_count, busy_count, newidle_nobusyg, wake_remote;
		const char *warning;
	} cases[] = {
		{ 10, 28, 19, false, 21, 1, 6, 15, ABSENT, NULL },
		{ 11, 12, 32, false, 11, 1, 9, 24, 30, NULL },
		{ 12, 12, 36, false, 11, 1, 9, 24, 34, NULL },
		{ 13, 12, 39, false, 11, 1, 10, 26, 37, NULL },
		{ 14, 12, 36, false, 11, 1, 9, 24, 34, NULL },
		{ 15, 9, 36, false, 8, 1, 9, 24, 34, NULL },
		{ 15, 12, 36, false, 8, 1, 9, 24, 34, "3 extra counters" },
		{ 16, 9, 36, false, 8, 9, 1, 24, 34, NULL },
		{ 16, 16, 36, false, 8, 1, 9, 24, 34, "openEuler" },
		{ 16, 13, 36, false, 8, ABSENT, ABSENT, 24, 34, "both are left out" },
		{ 16, 9, 45, false, 8, 12, 1, 33, 43, "between the two" },
		{ 16, 9, 45, true, 8, 12, 1, 33, 43, "between the two" },
		{ 17, 9, 45, true, 8, 12, 1, 33, 43, NULL },
		{ 17, 9, 45, false, 8, 12, 1, 33, 43, NULL },
		{ 17, 15, 36, false, 8, 1, 9, 24, 34, "idle-search" },
		{ 18, 17, 36, false, 8, 1, 9, 24, 34, "idle-search" },
		{ 17, 9, 48, true, 8, ABSENT, ABSENT, ABSENT, ABSENT, "48 counters per domain" },
		{ 18, 9, 45, true, 8, ABSENT, ABSENT, ABSENT, ABSENT, "version 18 is unknown" },
		{ 17, 8, 45, true, ABSENT, ABSENT, ABSENT, ABSENT, ABSENT, "no counter is read" },
		{ 9, 12, 36, false, ABSENT, ABSENT, ABSENT, ABSENT, ABSENT, "no counter is read" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_buf text = { 0 };
		auto_schedstat s = { 0 };
		const struct schedstat_columns *columns = &s.domain_columns;

		buf_printf(&text, "version %u\ntimestamp 1\n", cases[i].version);
		add_line(&text, "cpu0", cases[i].nr_cpu);
		add_line(&text, "eas", 20);
		add_line(&text, cases[i].named ? "domain0 DIE 1" : "domain0 1", cases[i].nr_domain);
		add_line(&text, "eas", 20);
		parse(text.data, &s);
		assert_int_equal(value_of(&s.cpu_columns, s.cpu_counters, SS_RUN_DELAY),
				 cases[i].run_delay);
		assert_int_equal(value_of(columns, s.domain_counters, SS_IDLE + SS_LB_COUNT),
				 cases[i].idle_count);
		assert_int_equal(value_of(columns, s.domain_counters, SS_BUSY + SS_LB_COUNT),
				 cases[i].busy_count);
		assert_int_equal(value_of(columns, s.domain_counters, SS_NEWIDLE + SS_LB_NOBUSYG),
				 cases[i].newidle_nobusyg);
		assert_int_equal(value_of(columns, s.domain_counters, SS_TTWU_WAKE_REMOTE),
				 cases[i].wake_remote);
		if (cases[i].warning)
			assert_contains(s.warnings.count ? s.warnings.items[0] : NULL,
					cases[i].warning);
		else
			assert_int_equal(s.warnings.count, 0);
	}
}

static void every_field_is_described(void **state)
{
	(void)state;
	for (size_t i = 0; i < SS_NR_CPU_FIELDS; i++)
		assert_true(schedstat_cpu_fields[i].name && schedstat_cpu_fields[i].description);
	for (size_t i = 0; i < SS_NR_DOMAIN_FIELDS; i++)
		assert_true(schedstat_domain_fields[i].name &&
			    schedstat_domain_fields[i].description);
}

/* Two CPUs with equal counters; the domain's are the first four. */
static void two_cpus(const char *timestamp, const char *cpu, const char *domain,
		     struct schedstat *snapshot)
{
	auto_buf text = { 0 };

	buf_printf(&text, "version 15\ntimestamp %s\n", timestamp);
	for (int i = 0; i < 2; i++)
		buf_printf(&text, "cpu%d %s\ndomain0 3 %s" ZEROS_32 "\n", i, cpu, domain);
	parse(text.data, snapshot);
}

static void counters_wrap_at_32_bits_and_totals_do_not(void **state)
{
	auto_schedstat before = { 0 };
	auto_schedstat after = { 0 };
	auto_schedstat_delta delta = { 0 };
	struct error err;

	(void)state;
	two_cpus("4294967290", "0 0 4294967000 0 0 0 5 5 4294967295", "4294967295 0 0 9", &before);
	two_cpus("4", "0 0 4 0 4000000000 0 80015632884 5 9", "2 0 0 8", &after);
	assert_int_equal(schedstat_subtract(&before, &after, NULL, &delta, &err), 0);
	assert_int_equal(delta.elapsed_jiffies, 10);
	assert_int_equal(delta.cpus[0].values[SS_SCHED_COUNT], 300);
	assert_int_equal(delta.cpus[0].values[SS_PCOUNT], 10);
	assert_int_equal(delta.cpus[0].values[SS_RQ_CPU_TIME], 80015632879);
	assert_int_equal(schedstat_cpu_fields[SS_RQ_CPU_TIME].unit, SS_UNIT_NS);
	assert_int_equal(delta.totals[SS_TTWU_COUNT], 8000000000);
	assert_int_equal(delta.levels[0].totals[SS_IDLE + SS_LB_COUNT], 6);
	assert_int_equal(delta.levels[0].totals[SS_IDLE + SS_LB_IMBALANCE],
			 2 * (uint64_t)UINT32_MAX);
}

static void a_fall_too_big_for_the_time_is_a_reset(void **state)
{
	auto_schedstat before = { 0 };
	auto_schedstat after = { 0 };
	auto_schedstat_delta delta = { 0 };
	struct error err;

	(void)state;
	two_cpus("100", "0 0 1 0 0 0 1 1 1", "4000000000 0 0 0", &before);
	two_cpus("200", "0 0 100 0 0 0 2 2 1000", "7 0 0 0", &after);
	assert_int_equal(schedstat_subtract(&before, &after, NULL, &delta, &err), 0);
	assert_int_equal(delta.levels[0].nr_reset, 2);
	assert_int_equal(delta.gate, SS_GATE_PARTLY);
}

static void wide_masks_are_shared(void **state)
{
	auto_buf text = { 0 };
	auto_schedstat snapshot = { 0 };

	(void)state;
	buf_puts(&text, HEAD);
	for (unsigned int cpu = 0; cpu < 3840; cpu++) {
		buf_printf(&text, "cpu%u" NINE "domain0 ", cpu);
		for (unsigned int group = 120; group--;) {
			buf_puts(&text, group == cpu / 32 ? "ffffffff" : "00000000");
			buf_putc(&text, group ? ',' : ' ');
		}
		buf_puts(&text, "0 0 0 0" ZEROS_32 "\n");
	}
	parse(text.data, &snapshot);
	assert_int_equal(snapshot.nr_spans, 120);
	assert_int_equal(cpumask_next(&snapshot.domains[3839].span->cpus, 0), 3808);
	assert_int_equal(snapshot.domains[3839].span->nr_cpus, 32);
}

static void bad_input_is_refused_with_line_and_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "", "test: the file is empty" },
		{ "hello\n", "test: not a schedstat snapshot" },
		{ "cpu0" NINE, "test:1: no 'version' line" },
		{ "version 15\ncpu0" NINE, "test:2: no 'timestamp' line" },
		{ HEAD, "cut off before the first CPU" },
		{ HEAD "cpu0 1 -2\n", "test:3: '-2' is not a counter" },
		{ HEAD "cpu0 1 2\033[0m\n", "'2\\x1b[0m' is not a counter" },
		{ HEAD "cpu0 18446744073709551616\n", "'18446744073709551616' is not a counter" },
		{ HEAD "cpu0" ZEROS_32 ZEROS_32 ZEROS_32 " 0\n", "limit of 96 counters" },
		{ HEAD "cpu8192" NINE, "'cpu8192' is past the limit" },
		{ HEAD "cpu1" NINE "cpu1" NINE, "test:4: 'cpu1' is repeated" },
		{ HEAD "cpu0" NINE "cpu1 0 0\n", "test:4: the line is cut off" },
		{ HEAD "cpu0" NINE "cpu1 0" NINE, "10 counters and earlier ones have 9" },
		{ HEAD "cpu0" NINE HEAD, "test:4: a second snapshot" },
		{ HEAD "domain0 1 0\n", "a domain comes before any CPU" },
		{ HEAD "cpu0" NINE "domain1 1 0\n", "'domain1' is out of sequence" },
		{ HEAD "cpu0" NINE "domain0 1,1 0\n", "'1,1' is not a mask" },
		{ HEAD "cpu0" NINE "domain0 2 0\n", "'2' lacks the CPU" },
		{ HEAD "cpu0" NINE "domain0 ABCDEFGHIJKLMNOP 1 0\n", "is not a domain name" },
		{ HEAD "cpu0" NINE "domain0 1 0 0\n0 0\n", "test:5: the line before was wrapped" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct schedstat snapshot;
		struct error err;

		assert_int_equal(
			schedstat_parse("test", cases[i][0], strlen(cases[i][0]), &snapshot, &err),
			-1);
		assert_int_equal(err.fault, FAULT_INPUT);
		assert_contains(err.text, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(layout_follows_version_and_counts),
		cmocka_unit_test(every_field_is_described),
		cmocka_unit_test(counters_wrap_at_32_bits_and_totals_do_not),
		cmocka_unit_test(a_fall_too_big_for_the_time_is_a_reset),
		cmocka_unit_test(wide_masks_are_shared),
		cmocka_unit_test(bad_input_is_refused_with_line_and_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
