/* The kernel's log. The messages follow the format strings in the kernel's source. */
#include <stdio.h>
#include <string.h>

#include "host/kmsg.h"
#include "parsers/kmsg.h"
#include "support/testing.h"

#define WARN_LINE "WARNING: CPU: 1 PID: 93 at kernel/sched/fair.c:5301 place_entity+0x11b/0x130"

static void reports_are_recognised(void **state)
{
	static const char *const messages[] = {
		"WARNING: CPU: 0 PID: 1 at kernel/sched/core.c:3370 set_task_cpu+0x1a2/0x1b0",
		"WARNING: kernel/sched/fair.c:5301 at place_entity+0x11b/0x130, CPU#1: sh/93",
		"WARNING: at kernel/sched/core.c:1234 try_to_wake_up+0x2a/0x30()",
		"kernel BUG at mm/slub.c:379!",
		"BUG: kernel NULL pointer dereference, address: 0000000000000051",
		"BUG: unable to handle kernel paging request at ffff8800deadbeef",
		"BUG: scheduling while atomic: swapper/1/0/0x00000002",
		"BUG kmalloc-64 (Not tainted): Poison overwritten",
		"Oops: 0002 [#1] PREEMPT SMP NOPTI",
		"Oops: int3: 0000 [#1] PREEMPT SMP NOPTI",
		"divide error: 0000 [#1] SMP",
		"Internal error: Oops: 0000000096000004 [#1] SMP",
		"Unable to handle kernel NULL pointer dereference at virtual address 00000008",
		"general protection fault: 0000 [#1] SMP",
		"general protection fault, probably for non-canonical address 0xdead: 0000 [#1] SMP",
		"watchdog: BUG: soft lockup - CPU#3 stuck for 22s! [hackbench:812]",
		"NMI watchdog: BUG: soft lockup - CPU#0 stuck for 23s! [sh:1]",
		"NMI watchdog: Watchdog detected hard LOCKUP on cpu 2",
		"watchdog: CPU2: Watchdog detected hard LOCKUP on cpu 2",
		"INFO: rcu_sched self-detected stall on CPU",
		"rcu: INFO: rcu_preempt detected stalls on CPUs/tasks:",
		"rcu: INFO: rcu_preempt detected expedited stalls on CPUs/tasks: { 1-.... }",
		"INFO: task kworker/0:1:12 blocked for more than 120 seconds.",
		"WARNING: possible circular locking dependency detected",
		"WARNING: HARDIRQ-safe -> HARDIRQ-unsafe lock order detected",
		"WARNING: suspicious RCU usage",
		"[ INFO: possible recursive locking detected ]",
		"[ BUG: Invalid wait context ]",
		"BUG: KASAN: slab-use-after-free in update_curr+0x4c/0x2b0",
		"UBSAN: shift-out-of-bounds in kernel/sched/fair.c:7712:14",
		"hackbench invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0",
		"Out of memory: Kill process 812 (hackbench) score 901 or sacrifice child",
		"Memory cgroup out of memory: Killed process 812 (hackbench) total-vm:2500kB",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(messages); i++) {
		if (!kmsg_is_warning(messages[i]))
			fail_msg("missed: %s", messages[i]);
	}
}

static void ordinary_messages_are_not(void **state)
{
	static const char *const messages[] = {
		"bench[812]: segfault at 0 ip 000055d0 sp 00007ffc error 6 in bench[55d0+1000]",
		"traps: bench[812] general protection fault ip:55d0 sp:7ffc error:0 in bench[55d0+1]",
		"traps: bench[812] trap divide error ip:55d0 sp:7ffc error:0 in bench[55d0+1000]",
		"EXT4-fs (vda): warning: mounting unchecked fs, running e2fsck is recommended",
		"Spectre V2 : WARNING: Unprivileged eBPF is enabled with eIBRS on",
		"WARNING: The mand mount option has been deprecated and",
		"ACPI Warning: SystemIO range conflicts with OpRegion",
		"[Firmware Bug]: TSC doesn't count with P0 frequency!",
		"DEBUG: link is up",
		"NMI watchdog: Enabled. Permanently consumes one hw-PMU counter.",
		"INFO: NMI handler (perf_event_nmi_handler) took too long to run: 1.204 msecs",
		"",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(messages); i++) {
		if (kmsg_is_warning(messages[i]))
			fail_msg("taken for a warning: %s", messages[i]);
	}
}

static void records_are_parsed(void **state)
{
	static const char *const bad[] = {
		"", " SUBSYSTEM=pci", "4", "4,1,", "4,1,2,-", "4,,2,-;x"
	};
	struct kmsg_record record;

	(void)state;
	assert_true(kmsg_parse_record("4,812,5140900,-,caller=T1;a;b", &record));
	assert_true(record.from_kernel);
	assert_int_equal(record.time_us, 5140900);
	assert_string_equal(record.message, "a;b");
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(kmsg_parse_record(bad[i], &record));
}

static void log_lines(const char *lines, size_t times)
{
	FILE *file = fopen(scratch_path("dev/kmsg"), "a");

	assert_non_null(file);
	for (size_t i = 0; i < times; i++)
		fputs(lines, file);
	assert_int_equal(fclose(file), 0);
}

static void expect_warning(struct kmsg_watch *watch, struct buf *text, const char *part)
{
	auto_free char *line = kmsg_check(watch, text);

	if (part)
		assert_contains(line, part);
	else
		assert_null(line);
}

static void only_new_reports_of_the_kernel_count(void **state)
{
	struct kmsg_watch *watch;
	auto_buf text = { 0 };

	(void)state;
	scratch_write("dev/kmsg", "1,1,10,-;BUG: long ago\n");
	watch = kmsg_open();
	log_lines("6,2,20,-;eth0: link up\n12,3,30,-;BUG: says a program\n", 1);
	expect_warning(watch, &text, NULL);
	log_lines("4,4,2000040,-;" WARN_LINE "\n DEVICE=c1:1\n4,5,2000050,-;Call Trace:\n", 1);
	expect_warning(watch, &text, WARN_LINE);
	expect_warning(watch, &text, NULL);
	assert_string_equal(text.data,
			    "[    2.000040] " WARN_LINE "\n[    2.000050] Call Trace:\n");
	kmsg_close(watch);
}

static void a_flood_hides_no_report(void **state)
{
	struct kmsg_watch *watch;
	auto_buf text = { 0 };

	(void)state;
	scratch_write("dev/kmsg", "");
	watch = kmsg_open();
	log_lines("6,2,20,-;x\n", 70000);
	log_lines("4,4,40,-;" WARN_LINE "\n", 20000);
	expect_warning(watch, &text, WARN_LINE);
	assert_non_null(strstr(text.data, WARN_LINE));
	assert_non_null(strstr(text.data, "cut at 1 MiB"));
	assert_true(text.len < KMSG_MAX_TEXT + 200);
	kmsg_close(watch);
}

static void counters_and_taint_stand_in_for_the_log(void **state)
{
	struct kmsg_watch *watch;
	auto_buf text = { 0 };

	(void)state;
	scratch_write("sys/kernel/warn_count", "3\n");
	scratch_write("proc/sys/kernel/tainted", "512\n");
	watch = kmsg_open();
	expect_warning(watch, &text, NULL);
	scratch_write("sys/kernel/warn_count", "4\n");
	expect_warning(watch, &text,
		       "a WARN, according to /sys/kernel/warn_count (its text needs root");
	scratch_write("proc/sys/kernel/tainted", "4608\n"); /* an out-of-tree module */
	expect_warning(watch, &text, NULL);
	scratch_write("proc/sys/kernel/tainted", "4736\n");
	expect_warning(watch, &text, "an oops, according to /proc/sys/kernel/tainted");
	assert_int_equal(text.len, 0);
	kmsg_close(watch);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reports_are_recognised),
		cmocka_unit_test(ordinary_messages_are_not),
		cmocka_unit_test(records_are_parsed),
		scratch_test(only_new_reports_of_the_kernel_count),
		scratch_test(a_flood_hides_no_report),
		scratch_test(counters_and_taint_stand_in_for_the_log),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
