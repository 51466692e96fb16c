#include "support/testing.h"

#include <stdlib.h>
#include <unistd.h>

#include "host/modules.h"
#include "host/requires.h"

#define CONFIG "CONFIG_SMP=y\nCONFIG_MSR=m\nCONFIG_HZ=250\nCONFIG_NAME=\"a\"\n"

/* The requirement is met if there is no expected reason. */
static void check(const char *text, const char *config, bool load, const char *expected_reason)
{
	json_auto_t *requires = json_loads(text, 0, NULL);
	CLEANUP(identity_free) struct identity identity = { 0 };
	auto_buf reason = { 0 };
	struct knobs *loader = NULL;
	struct error err;

	assert_non_null(requires);
	identity_read(&identity, config);
	setenv("KGAUGE_STATE", scratch_path("state"), 1);
	if (load)
		assert_int_equal(knobs_open(&loader, &err), 0);
	if (requires_met(requires, &identity, loader, &reason) != !expected_reason)
		fail_msg("%s gave \"%s\"", text, buf_str(&reason));
	knobs_close(loader);
	assert_contains(buf_str(&reason), expected_reason ? expected_reason : "");
}

static void kernel_versions(void **state)
{
	static const struct {
		const char *release, *op, *version;
		bool holds;
	} rows[] = {
		{ "6.12.5-foo", "<=", "6.12", true },	{ "6.12.5-foo", ">", "6.12", false },
		{ "6.12.5-foo", "=", "6", true },	{ "6.12.5-foo", "!=", "6.12", false },
		{ "6.12.5-foo", "!=", "6.1", true },	{ "6.12.5-foo", ">=", "6.9", true },
		{ "6.12.5-foo", "<", "6.12.10", true }, { "6.12.5-foo", "<", "6.12", false },
		{ "6.12.5-foo", "=", "6.13", false },	{ "6.12-9", ">=", "6.12.1", false },
		{ "5.15.0", ">=", "6.1", false },	{ "7.0.0", ">", "6.19", true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		auto_free char *text =
			xasprintf("{\"kernel\": [{\"op\": \"%s\", \"version\": \"%s\"}]}",
				  rows[i].op, rows[i].version);
		auto_free char *reason = xasprintf("needs kernel %s%s, but this is %s", rows[i].op,
						   rows[i].version, rows[i].release);

		scratch_write("proc/sys/kernel/osrelease", rows[i].release);
		check(text, NULL, false, rows[i].holds ? NULL : reason);
	}
}

static void schedstat_range(void **state)
{
	const char *text = "{\"schedstat\": [{\"op\": \">=\", \"version\": \"16\"},"
			   "{\"op\": \"<\", \"version\": \"17\"}]}";

	check(text, NULL, false, "no /proc/schedstat");
	scratch_write("proc/schedstat", "version 16\n");
	check(text, NULL, false, NULL);
	scratch_write("proc/schedstat", "version 17\n");
	check(text, NULL, false, "<17, but this is 17");
}

static void config_and_root(void **state)
{
	check("{\"config\": [\"CONFIG_SMP\", \"CONFIG_MSR\", \"CONFIG_HZ=250\", \"CONFIG_X=n\","
	      "\"CONFIG_NAME=a\", \"CONFIG_NAME=\\\"a\\\"\"], \"root\": false}",
	      CONFIG, false, NULL);
	check("{\"config\": [\"CONFIG_X\", \"CONFIG_HZ=1000\"]}", CONFIG, false,
	      "CONFIG_X is not set; needs CONFIG_HZ=1000, but this kernel has CONFIG_HZ=250");
	check("{\"config\": [\"CONFIG_SMP=n\"]}", CONFIG, false, "has CONFIG_SMP=y");
	check("{\"config\": [\"CONFIG_X=n\"]}", NULL, false, "config is unknown");
	check("{\"root\": true}", NULL, false, geteuid() ? "needs root" : NULL);
}

static void modules(void **state)
{
	scratch_write("proc/sys/kernel/osrelease", "6.1\n");
	scratch_write("proc/modules", "kvm_intel 1 0 - Live 0x0\n");
	scratch_write("lib/modules/6.1/modules.builtin", "kernel/fs/ext4/ext4.ko\n");
	scratch_write("lib/modules/6.1/modules.dep", "kernel/a-b.ko.xz: kernel/c.ko.xz\n");
	assert_int_equal(module_find("kvm-intel"), MODULE_LOADED);
	assert_int_equal(module_find("ext4"), MODULE_BUILTIN);
	assert_int_equal(module_find("a_b"), MODULE_LOADABLE);
	assert_int_equal(module_find("kvm"), MODULE_MISSING);
	check("{\"modules\": [\"kvm_intel\", \"ext4\"]}", NULL, true, NULL);
	check("{\"modules\": [\"a-b\"]}", NULL, false, NULL);
	check("{\"modules\": [\"a-b\"]}", NULL, true, "cannot be loaded under a sysroot");
	check("{\"modules\": [\"msr\"]}", NULL, false, "needs module msr, but it is neither");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(kernel_versions),
		scratch_test(schedstat_range),
		scratch_test(config_and_root),
		scratch_test(modules),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
