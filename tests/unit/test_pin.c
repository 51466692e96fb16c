/* The choice of host CPUs for vCPUs, on replayed topologies. */
#include "support/testing.h"

#include <stdlib.h>
#include <string.h>

#include "target/pin.h"
#include "target/qemu/qemu.h"
#include "util/text.h"

static struct error err;
static struct cpumask allowed;
static struct pinning pinning;

static void write_list(const char *format, unsigned int number, const char *list)
{
	auto_free char *path = NULL;
	const char *rest = strchr(format, '#');

	path = xasprintf("sys/devices/system/%.*s%u%s", (int)(rest - format), format, number,
			 rest + 1);
	scratch_write(path, list);
}

/* Each argument has CPU lists between spaces, as sysfs prints them. */
static void make_host(const char *online, const char *cores, const char *caches, const char *nodes)
{
	const char *const files[] = { "cpu/cpu#/topology/thread_siblings_list",
				      "cpu/cpu#/cache/index3/shared_cpu_list" };
	auto_strv node_lists = { 0 };

	scratch_write("sys/devices/system/cpu/online", online);
	cpumask_parse(&allowed, online);
	for (size_t file = 0; file < ARRAY_SIZE(files); file++) {
		auto_strv lists = { 0 };
		struct cpumask cpus;

		strv_split(&lists, file ? caches : cores, " ");
		for (size_t i = 0; i < lists.count && cpumask_parse(&cpus, lists.items[i]); i++) {
			cpumask_for_each(cpu, &cpus)
				write_list(files[file], cpu, lists.items[i]);
		}
	}
	strv_split(&node_lists, nodes, " ");
	scratch_write("sys/devices/system/node/online", node_lists.count > 1 ? "0-1" : "0");
	for (unsigned int node = 0; node < node_lists.count; node++)
		write_list("node/node#/cpulist", node, node_lists.items[node]);
}

static int choose(struct side *sides, size_t nr_sides, bool uses_kvm)
{
	struct request request = { .sides = sides, .nr_sides = nr_sides };
	struct shape shape;
	int ret;

	for (size_t i = 0; i < nr_sides; i++)
		sides[i].kernel = "bzImage";
	buf_free(&pinning.mismatch);
	pinning = (struct pinning){ .allowed = allowed };
	assert_int_equal(shape_parse(sides, &shape, &err), 0);
	ret = pin_choose(&request, sides, &shape, uses_kvm, &pinning, &err);
	free(shape.smp);
	return ret;
}

static void expect_chosen(const char *cpus, const char *mismatch)
{
	auto_free char *chosen = pin_format(pinning.cpus, pinning.nr_cpus);

	assert_string_equal(chosen, cpus);
	assert_string_equal(buf_str(&pinning.mismatch), mismatch);
}

static void expect_rest(const char *cpus)
{
	auto_free char *rest = cpumask_format(&pinning.rest);

	assert_string_equal(rest, cpus);
}

/* What was recorded, given as --pin, must lead to the same: `resume` and `check` rely on that. */
static void expect(struct side side, char *cpus, const char *mismatch)
{
	struct side again = { .smp = side.smp, .numa = side.numa, .pin = *cpus ? cpus : "none" };

	assert_int_equal(choose(&again, 1, true), 0);
	expect_chosen(cpus, mismatch);
	assert_int_equal(choose(&side, 1, true), 0);
	expect_chosen(cpus, mismatch);
}

#define GUEST(...) ((struct side){ __VA_ARGS__ })

static void siblings_that_are_numbered_apart(void **state)
{
	make_host("0-7", "0,4 1,5 2,6 3,7", "0-7", "0-7");
	expect(GUEST(.smp = "2"), "1-2", "");
	expect_rest("0,3-4,7");
	expect(GUEST(.smp = "6,threads=2"), "1,5,2,6,3,7", "");
	expect_rest("0,4");
	expect(GUEST(.smp = "3,maxcpus=8,threads=2"), "1,5,2", "");
	expect(GUEST(.smp = "4"), "", "");
	expect(GUEST(.smp = "4,threads=2", .pin = "2-3,6-7"), "2,6,3,7", "");
	expect(GUEST(.smp = "2", .pin = "3,7,1"), "3,1", "");
	expect(GUEST(.smp = "4", .pin = "0-3"), "0-3", "");
	expect_rest("4-7");
	expect(GUEST(.smp = "4", .pin = "2-3,6-7"), "2-3,6-7", "guest cores share a host core");
	expect(GUEST(.smp = "2,threads=2", .pin = "2-3"), "2-3",
	       "SMT siblings are on separate host cores");
}

static void adjacent_siblings_and_several_caches(void **state)
{
	make_host("0-11", "0-1 2-3 4-5 6-7 8-9 10-11", "0-5 6-11", "0-11");
	expect(GUEST(.smp = "2"), "2,4", "");
	expect(GUEST(.smp = "3"), "6,8,10", "");
	expect(GUEST(.smp = "6,threads=2"), "6-11", "");
	expect(GUEST(.smp = "5"), "2,4,6,8,10", "");
}

static void no_smt_offline_cpus_and_our_affinity(void **state)
{
	make_host("0-1,3-5", "0 1 3 4 5", "0-1,3-5", "0-1,3-5");
	expect(GUEST(.smp = "2"), "1,3", "");
	expect(GUEST(.smp = "4,threads=2"), "1,3-5", "SMT siblings are on separate host cores");
	expect(GUEST(.smp = "5", .pin = "0-1,3-5"), "0-1,3-5",
	       "kgauge and QEMU's other threads share the vCPUs' CPUs");
	cpumask_parse(&allowed, "2-5");
	expect(GUEST(.smp = "2"), "4-5", "");
	expect(GUEST(.smp = "3"), "", "");
	/* As with isolcpus=. */
	expect(GUEST(.smp = "2", .pin = "0-1"), "0-1", "");
}

static void hybrid(void **state)
{
	make_host("0-9", "0-1 2-3 4-5 6 7 8 9", "0-9", "0-9");
	scratch_write("sys/devices/cpu_atom/cpus", "6-9");
	expect(GUEST(.smp = "2"), "2,4", "");
	expect(GUEST(.smp = "3"), "", "");
	expect(GUEST(.smp = "2", .pin = "4-6"), "4,6", "P-cores and E-cores are mixed");
	expect(GUEST(.smp = "4,threads=2", .pin = "4-7"), "4-7",
	       "SMT siblings are on separate host cores; P-cores and E-cores are mixed");
	cpumask_parse(&allowed, "6-9");
	expect(GUEST(.smp = "3"), "7-9", "");
}

static void nodes_with_interleaved_numbers(void **state)
{
	make_host("0-11", "0,6 1,7 2,8 3,9 4,10 5,11", "0,2,4,6,8,10 1,3,5,7,9,11",
		  "0,2,4,6,8,10 1,3,5,7,9,11");
	expect(GUEST(.smp = "2"), "1,3", "");
	assert_false(pinning.places_memory);
	expect(GUEST(.smp = "4"), "1-4", "a guest node spans host nodes");
	expect(GUEST(.smp = "8,threads=2", .numa = "2"), "1,7,3,9,2,8,4,10", "");
	assert_true(pinning.places_memory && pinning.nodes[0] == 1 && pinning.nodes[1] == 0);
	expect(GUEST(.smp = "2", .numa = "2", .pin = "1,3-4"), "1,4", "");
	expect(GUEST(.smp = "4", .numa = "4"), "1-4", "guest nodes share a host node");
	assert_false(pinning.places_memory);
}

static void the_default_is_for_all_sides_or_none(void **state)
{
	struct side sides[] = { { .smp = "2" }, { .smp = "4" } };

	make_host("0-3", "0 1 2 3", "0-3", "0-3");
	assert_int_equal(choose(sides, 2, true), 0);
	expect_chosen("", "");
	sides[1].pin = "none";
	assert_int_equal(choose(sides, 2, true), 0);
	expect_chosen("1-2", "");
}

static void no_default_without_kvm_or_a_known_topology(void **state)
{
	make_host("0-3", "", "", "");
	expect(GUEST(.smp = "2"), "", "");
	make_host("0-3", "0 1 2 3", "0-3", "0-3");
	assert_int_equal(choose(&GUEST(.smp = "2"), 1, false), 0);
	expect_chosen("", "");
	assert_int_equal(choose(&GUEST(.pin = "3,2"), 1, false), 0);
	expect_chosen("3,3", "one thread emulates all vCPUs");
}

static void bad_lists(void **state)
{
	static char *const rows[][2] = { { "all", "write CPUs such as" },
					 { "1,", "write CPUs such as" },
					 { "3-1", "write CPUs such as" },
					 { "0-1,1", "CPU 1 is there twice" },
					 { "1-2", "CPU 2 is not online here; choose from 0-1,3" },
					 { "3", "the guest has 2 CPUs" } };

	make_host("0-1,3", "0 1 3", "", "");
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		assert_int_equal(choose(&GUEST(.pin = rows[i][0]), 1, true), -1);
		assert_int_equal(err.fault, FAULT_INPUT);
		assert_contains(err.text, rows[i][1]);
	}
}

static void a_resumed_campaign_keeps_its_pinning(void **state)
{
	json_auto_t *floating = json_object(), *pinned = json_pack("{ss}", "pin", "5,2");
	struct run earlier[] = { { .side = floating }, { .side = pinned } };

	for (size_t i = 0; i < ARRAY_SIZE(earlier); i++) {
		struct side sides[] = { { .kernel = "a" }, { .kernel = "b" }, { .ssh = "box" } };

		pin_as_begun(&(struct request){ .sides = sides, .nr_sides = 3 },
			     (struct run *[]){ NULL, &earlier[i], NULL });
		for (size_t side = 0; side < 2; side++) {
			assert_string_equal(sides[side].pin, i ? "5,2" : "none");
			free(sides[side].pin);
		}
		assert_null(sides[2].pin);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(siblings_that_are_numbered_apart),
		scratch_test(adjacent_siblings_and_several_caches),
		scratch_test(no_smt_offline_cpus_and_our_affinity),
		scratch_test(hybrid),
		scratch_test(nodes_with_interleaved_numbers),
		scratch_test(the_default_is_for_all_sides_or_none),
		scratch_test(no_default_without_kvm_or_a_known_topology),
		scratch_test(bad_lists),
		cmocka_unit_test(a_resumed_campaign_keeps_its_pinning),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
