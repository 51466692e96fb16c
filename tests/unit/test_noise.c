#include "support/testing.h"

#include <math.h>

#include "host/noise.h"

#define CPU "sys/devices/system/cpu/"

/* The noise between the file's two texts. /proc/stat counts in hundredths of a second. */
static json_t *measure(const char *file, const char *before, const char *after, double own_seconds)
{
	json_t *noise = json_object();
	struct noise_probe *probe;

	scratch_write(file, before);
	probe = noise_open();
	noise_begin(probe);
	scratch_write(file, after);
	noise_end(probe, own_seconds, noise);
	noise_close(probe);
	return noise;
}

static void steal_and_others(void **state)
{
	const char *before = "cpu  100 10 50 9000 5 7 8 20 0 0\ncpu0 1 1 1 1 1 1 1 1 0 0\n";
	const char *after = "cpu  900 110 650 9500 95 307 408 45 0 0\ncpu0 1 1 1 1 1 1 1 1 0 0\n";
	json_auto_t *shared = measure("proc/stat", before, after, 10);
	json_auto_t *alone = measure("proc/stat", before, after, 15.5);
	json_auto_t *one_tick = measure("proc/stat", before, after, 14.99);
	json_auto_t *unknown = measure("proc/stat", before, after, NAN);
	json_auto_t *backwards = measure("proc/stat", after, before, 0);

	assert_int_equal(json_object_size(shared), 2);
	assert_near(json_get_number(shared, "steal_time"), 0.25, 1e-9);
	assert_near(json_get_number(shared, "other_cpu_time"), 5, 0.5); /* less our own time */
	assert_near(json_get_number(alone, "other_cpu_time"), 0, 0);
	assert_near(json_get_number(one_tick, "other_cpu_time"), 0, 0);
	assert_null(json_object_get(unknown, "other_cpu_time"));
	assert_int_equal(json_object_size(backwards), 0);
}

static void throttling_by_an_ancestor(void **state)
{
	json_auto_t *noise = NULL;

	scratch_write("proc/self/cgroup", "0::/a/b\n");
	scratch_write("sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
	scratch_write("sys/fs/cgroup/a/cpu.max", "50000 100000\n");
	noise = measure("sys/fs/cgroup/a/cpu.stat", "usage_usec 1\nthrottled_usec 1000\n",
			"usage_usec 9\nthrottled_usec 251000\n", 0);
	assert_int_equal(json_object_size(noise), 1);
	assert_near(json_get_number(noise, "throttled_time"), 0.25, 1e-9);
}

static void throttling_in_a_v1_container(void **state)
{
	json_auto_t *noise = NULL;

	scratch_write("proc/self/cgroup", "3:cpuset:/x\n2:cpu,cpuacct:/docker/1\n0::/\n");
	noise = measure("sys/fs/cgroup/cpu/cpu.stat", "nr_throttled 1\nthrottled_time 0\n",
			"nr_throttled 2\nthrottled_time 500000000\n", 0);
	assert_near(json_get_number(noise, "throttled_time"), 0.5, 1e-9);
}

static void write_thermal_counts(unsigned int nr_cpus, const char *count)
{
	for (unsigned int cpu = 0; cpu < nr_cpus; cpu++) {
		auto_free char *core =
			xasprintf(CPU "cpu%u/thermal_throttle/core_throttle_count", cpu);
		auto_free char *siblings =
			xasprintf(CPU "cpu%u/topology/thread_siblings_list", cpu);
		auto_free char *list = xasprintf("%u-%u\n", cpu & ~1U, cpu | 1);

		scratch_write(core, count);
		scratch_write(siblings, list);
	}
}

static void thermal_events_count_once_for_each_core(void **state)
{
	json_auto_t *noise = json_object();
	struct noise_probe *probe;

	scratch_write(CPU "online", "0-383\n");
	write_thermal_counts(384, "5\n");
	probe = noise_open();
	noise_begin(probe);
	write_thermal_counts(384, "6\n");
	noise_end(probe, 0, noise);
	noise_close(probe);
	assert_int_equal(json_get_int(noise, "thermal_throttles", -1), 192);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(steal_and_others),
		scratch_test(throttling_by_an_ancestor),
		scratch_test(throttling_in_a_v1_container),
		scratch_test(thermal_events_count_once_for_each_core),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
