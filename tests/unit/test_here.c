/*
 * The parts of --here that only look. It first gives up root for good, so that no fault in them
 * could change or reboot this machine. All the rest runs in a guest: see tests/machines/here.sh.
 */
#include <unistd.h>

#include "support/testing.h"
#include "target/here/parts.h"

#define NOBODY 65534
#define PANIC "[   3.1] Kernel panic - not syncing: Fatal exception\n"

static void test_a_path_is_roots_only_if_all_above_it_are(void **state)
{
	(void)state;
	assert_true(path_is_roots("/proc/sys/kernel/osrelease"));
	assert_true(path_is_roots("/proc/sys/absent/too"));
	assert_false(path_is_roots("/tmp/absent/too"));
	assert_false(path_is_roots("/tmp/../proc"));
	assert_false(path_is_roots("/dev/null"));
}

static bool is_blamed(const char *flags, const char *remains)
{
	json_auto_t *boot = json_loads(flags, 0, NULL);

	assert_non_null(boot);
	return here_find_blame(boot, remains);
}

static void test_a_lost_boot_needs_evidence_or_a_repeat(void **state)
{
	(void)state;
	assert_false(is_blamed("{\"arrived\": true}", ""));
	assert_false(is_blamed("{\"from_default\": true}", "WARNING: CPU: 0\n"));
	assert_true(is_blamed("{\"arrived\": true}", PANIC));
	assert_true(is_blamed("{\"from_default\": true}", PANIC));
	assert_true(is_blamed("{\"from_default\": true}", "--- /var/lib/kgauge-machine/dmesg\n"));
	assert_true(is_blamed("{\"repeats\": true}", ""));
}

static void test_the_last_kernels_panic_is_not_the_next_ones(void **state)
{
	(void)state;
	assert_false(is_blamed("{}", PANIC));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_path_is_roots_only_if_all_above_it_are),
		cmocka_unit_test(test_a_lost_boot_needs_evidence_or_a_repeat),
		cmocka_unit_test(test_the_last_kernels_panic_is_not_the_next_ones),
	};

	if (!geteuid() && setresuid(NOBODY, NOBODY, NOBODY))
		return 1;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
