#include "host/memory.h"
#include "support/testing.h"

static void the_tightest_cgroup_counts(void **state)
{
	scratch_write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    4000 kB\n");
	assert_int_equal(memory_available(), 4096000);
	scratch_write("proc/self/cgroup", "0::/outer/inner\n");
	scratch_write("sys/fs/cgroup/outer/inner/memory.max", "max\n");
	scratch_write("sys/fs/cgroup/outer/memory.max", "1000\n");
	scratch_write("sys/fs/cgroup/outer/memory.current", "900\n");
	assert_int_equal(memory_available(), 100);
	scratch_write("sys/fs/cgroup/outer/memory.stat",
		      "anon 400\ninactive_file 300\nactive_file 200\n");
	assert_int_equal(memory_available(), 600);
}

static void version_1_counts_too(void **state)
{
	scratch_write("proc/self/cgroup", "4:memory:/job\n0::/\n");
	scratch_write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "5000\n");
	scratch_write("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "3000\n");
	assert_int_equal(memory_available(), 2000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_tightest_cgroup_counts),
		scratch_test(version_1_counts_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
