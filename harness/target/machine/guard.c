/*
 * What gets the machine out of a test kernel that hangs, or that runs but cannot be reached. A unit
 * does it until kgauge logs in. Then systemd takes over, which starts no process during a sample.
 */
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "serve.h"
#include "util/file.h"
#include "util/paths.h"

#define SCRIPT MACHINE_STORE "/guard" /* /var may not be mounted yet */
#define UNIT_LINK MACHINE_UNITS "/sysinit.target.wants/" MACHINE_UNIT
#define ARRIVED "/run/kgauge-arrived"
#define WATCHDOG_CONFIG "/run/systemd/system.conf.d/kgauge.conf"
#define WATCHDOG_MAX_SECONDS 120
/* It needs only timer interrupts, so it still ends a boot whose scheduler is stuck. */
#define SOFTDOG "softdog"

/*
 * Its arguments are the seconds to wait, and the watchdog's module. The device may appear late, or
 * be in systemd's hands. A "V" switches it off when it is closed.
 */
static const char script[] =
	"left=$1 fed=\n"
	"trap '[ -z \"$fed\" ] || printf V >&3; exit 0' TERM\n"
	"modprobe \"$2\" || modprobe " SOFTDOG "\n"
	"while [ $left -gt 0 ]; do\n"
	" [ -z \"$fed\" ] && [ -c /dev/watchdog ] && command exec 3>/dev/watchdog && fed=yes\n"
	" [ -z \"$fed\" ] || echo >&3\n"
	" sleep 5\n"
	" left=$((left - 5))\n"
	"done\n"
	"dmesg >" GUARD_LOG "\n"
	"systemctl --force reboot\n";

static const char unit[] =
	"[Unit]\n"
	"Description=Leave a test kernel that kgauge does not reach\n"
	"ConditionKernelCommandLine=" TEST_BOOT_MARK "\n"
	"ConditionPathExists=!" ARRIVED "\n"
	"DefaultDependencies=no\n"
	"IgnoreOnIsolate=yes\n"
	"Before=kmod-static-nodes.service systemd-modules-load.service systemd-udevd.service\n"
	"[Service]\n";

int guard_install(json_t *ledger, const json_t *plan, struct error *err)
{
	const char *driver = json_get_text(json_object_get(ledger, "default"), "watchdog");
	auto_free char *modules = store_path(plan, "modules"), *wants = path_directory(UNIT_LINK);
	auto_free char *link = sysroot_path(UNIT_LINK);
	auto_buf text = { 0 };

	buf_printf(&text, "%sExecStart=/bin/sh " SCRIPT " %lld %s\n", unit,
		   json_get_int(plan, "timeout", 0), driver ? driver : SOFTDOG);
	/* Read-only, or what was installed for that release meanwhile would go with our store. */
	if (json_get_bool(plan, "covers_modules"))
		buf_printf(&text, "ExecStartPre=-/bin/mount -o bind,ro %s " MACHINE_MODULES "/%s\n",
			   modules, json_get_text(plan, "release"));
	if (system_remove(GUARD_LOG, err) || system_write(SCRIPT, script, strlen(script), err) ||
	    ledger_write(ledger, MACHINE_UNITS "/" MACHINE_UNIT, text.data, text.len, err) ||
	    ledger_make_directory(ledger, wants, err) || ledger_note(ledger, UNIT_LINK, err))
		return -1;
	return system_check(symlink("../" MACHINE_UNIT, link) && errno != EEXIST ? -errno : 0,
			    "make", UNIT_LINK, err);
}

int guard_hand_over(json_t *ledger, const json_t *plan, struct error *err)
{
	json_int_t seconds = MIN(json_get_int(plan, "timeout", 0) / 2 + 1, WATCHDOG_MAX_SECONDS);
	auto_free char *config = xasprintf("[Manager]\nRuntimeWatchdogSec=%lld\n", seconds);
	struct error ignored;

	if (ledger_write(ledger, ARRIVED, "", 0, err) ||
	    system_run(NULL, err, "systemctl", "stop", MACHINE_UNIT, NULL))
		return -1;
	if (!system_has("/dev/watchdog") && system_run(NULL, &ignored, "modprobe", SOFTDOG, NULL))
		return 0;
	if (ledger_write(ledger, WATCHDOG_CONFIG, config, strlen(config), err))
		return -1;
	return system_run(NULL, err, "systemctl", "daemon-reload", NULL);
}
