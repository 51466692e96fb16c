/* The steps that run on the machine itself, as root. */
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "host/identity.h"
#include "host/lock.h"
#include "serve.h"
#include "util/file.h"
#include "util/paths.h"
#include "util/signals.h"
#include "util/text.h"

#define SAVED_CONFIG MACHINE_STATE "/config"
#define PARTIAL_PROGRAM MACHINE_STATE "/partial"
#define COLD_REBOOT "/no-kexec-reboot" /* see coldreboot(8) */
#define RECORD_MAX_BYTES ((size_t)1 << 20)

struct step {
	const json_t *call, *plan;
	const struct buf *payload;
	json_t *ledger; /* NULL if there is none */
	json_t *reply;
};

static bool is_owner(const struct step *step, const char *key)
{
	return json_equal(json_object_get(step->ledger, "owner"), json_object_get(step->call, key));
}

static int check_basics(struct error *err)
{
	static const char *const places[] = { MACHINE_MODULES, MACHINE_UNITS, "/var/lib" };

	if (!system_has("/run/systemd/system"))
		return error_set(err, FAULT_UNABLE,
				 "it does not run systemd; install the kernels yourself, and use "
				 "--boot");
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		auto_free char *path = sysroot_path("%s", places[i]);

		if (!access(path, W_OK))
			continue;
		if (errno != EACCES)
			return system_check(-errno, "write to", places[i], err);
		return error_set(err, FAULT_UNABLE,
				 "installing a kernel needs root; log in as root, or let this "
				 "user run sudo without a password");
	}
	return 0;
}

/* A test kernel cannot tell about the default one, and a campaign keeps to one survey. */
static json_t *survey_default(const struct step *step)
{
	if (system_is_testing() || is_owner(step, "owner"))
		return json_incref(json_object_get(step->ledger, "default"));
	return survey_machine();
}

static int do_survey(struct step *step, struct error *err)
{
	auto_free char *store = sysroot_path(MACHINE_STORE);
	auto_strv pieces = { 0 };

	(void)err;
	json_set_bool(step->reply, "testing", system_is_testing());
	json_set_int(step->reply, "free", system_free_bytes(MACHINE_MODULES));
	json_object_set_new(step->reply, "default", survey_default(step));
	if (!step->ledger)
		return 0;
	dir_list(store, &pieces);
	json_object_set_new(step->reply, "pieces", json_from_strv(&pieces));
	json_object_set(step->reply, "owner", json_object_get(step->ledger, "owner"));
	json_set_int(step->reply, "idle", time(NULL) - json_get_int(step->ledger, "seen", 0));
	return 0;
}

static char *read_default_config(void)
{
	CLEANUP(identity_free) struct identity identity = { 0 };

	if (system_is_testing())
		return sysroot_read(SAVED_CONFIG);
	identity_read(&identity, NULL);
	return xstrdup_or_null(identity.config_text);
}

static int do_config(struct step *step, struct error *err)
{
	auto_free char *config = read_default_config();

	if (!config || !*config)
		return error_set(err, FAULT_INPUT,
				 "its default kernel's config is not at /proc/config.gz, in /boot "
				 "or in /lib/modules; name one with --config");
	json_set_text(step->reply, "config", config);
	return 0;
}

/* The caller names the owner whom it found to be gone, so of two callers only one wins. */
static int claim(struct step *step, struct error *err)
{
	auto_free char *config = NULL;

	if (is_owner(step, "owner"))
		return 0;
	if (step->ledger && !is_owner(step, "former_owner"))
		return error_set(err, FAULT_UNABLE,
				 "another kgauge has taken the machine; wait for it to finish");
	if (!step->ledger)
		step->ledger = json_pack("{s:[], s:[], s:{}}", "made", "pieces", "ways");
	json_object_set_new(step->ledger, "default", survey_default(step));
	json_object_set(step->ledger, "owner", json_object_get(step->call, "owner"));
	config = read_default_config();
	if (ledger_save(step->ledger, err))
		return -1;
	return config ? system_write(SAVED_CONFIG, config, strlen(config), err) : 0;
}

/* For the later steps, which then need not bring their own. Only root can reach the copy. */
static int keep_program(const struct step *step, struct error *err)
{
	const char *bundle = getenv("KGAUGE_BUNDLE"), *name = json_get_text(step->call, "program");
	auto_free char *whole = sysroot_path(MACHINE_STATE "/%s", name ? name : "");
	auto_free char *partial = sysroot_path(PARTIAL_PROGRAM);

	if (!bundle || dir_exists(whole))
		return 0;
	if (system_remove(PARTIAL_PROGRAM, err) ||
	    system_run(NULL, err, "cp", "-RP", bundle, partial, NULL))
		return -1;
	sync();
	return system_check(rename(partial, whole) ? -errno : 0, "rename", PARTIAL_PROGRAM, err);
}

static int do_put(struct step *step, struct error *err)
{
	if (keep_program(step, err) || store_make_room(step->ledger, step->plan, err))
		return -1;
	return store_put(step->ledger, step->plan, json_get_text(step->call, "role"), step->payload,
			 err);
}

/* Debian's kexec-tools, and systemd if a kernel is loaded, would turn a reboot into a kexec. */
static int insist_on_firmware(json_t *ledger, struct error *err)
{
	auto_free char *settings = sysroot_read("/etc/default/kexec");

	if (way_find("kexec")->disarm(NULL, err))
		return -1;
	if (!settings || !strstr(settings, "\nLOAD_KEXEC=true") || system_has(COLD_REBOOT))
		return 0;
	json_set_bool(ledger, "cold_reboot", true);
	return ledger_save(ledger, err) || system_write(COLD_REBOOT, "", 0, err) ? -1 : 0;
}

static int go_down(json_t *ledger, const char *verb, struct error *err)
{
	if (text_equal(verb, "reboot") && insist_on_firmware(ledger, err))
		return -1;
	sync();
	return system_run(NULL, err, "systemctl", "--no-block", verb, NULL);
}

static int disarm_all(const json_t *ledger, struct error *err)
{
	const char *name;
	json_t *facts;

	json_object_foreach(json_object_get(ledger, "ways"), name, facts) {
		if (way_find(name) && way_find(name)->disarm(facts, err))
			return -1;
	}
	return 0;
}

static int do_boot(struct step *step, struct error *err)
{
	const struct way *way = way_find(json_get_text(step->plan, "via"));
	json_t *ledger = step->ledger, *used = json_object_get(ledger, "ways");
	json_t *facts = json_object_get(step->plan, "way");
	struct error ignored;

	if (!json_object_get(used, way->name))
		json_object_set(used, way->name, facts);
	json_object_set_new(
		ledger, "boot",
		json_pack("{s:s, s:I}", "via", way->name, "time", (json_int_t)time(NULL)));
	if (keep_program(step, err) || store_make_room(ledger, step->plan, err) ||
	    guard_install(ledger, step->plan, err))
		return -1;
	if (!way->arm(ledger, facts, step->plan, err) && !store_link_modules(step->plan, err) &&
	    !go_down(ledger, way->verb, err))
		return 0;
	/* Or anyone's reboot would start the test kernel. A signal comes from our own. */
	if (!signals_received())
		disarm_all(ledger, &ignored);
	return -1;
}

static bool has_planned_modules(const json_t *plan)
{
	auto_free char *own = store_path(plan, "modules");
	auto_free char *real = sysroot_path("%s", own ? own : "");
	auto_free char *seen = sysroot_path(MACHINE_MODULES "/%s", json_get_text(plan, "release"));
	struct stat a, b;

	return !own ||
	       (!stat(real, &a) && !stat(seen, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino);
}

static int do_arrive(struct step *step, struct error *err)
{
	const char *via = json_get_text(step->plan, "via");
	const json_t *facts = json_object_get(json_object_get(step->ledger, "ways"), via);
	bool stuck = facts && way_find(via)->is_armed(facts), testing = system_is_testing();
	CLEANUP(identity_free) struct identity identity = { 0 };

	identity_read(&identity, NULL);
	json_object_set(step->reply, "kernel", identity.kernel);

	json_set_bool(step->reply, "testing", testing);
	json_set_bool(step->reply, "stuck", stuck);
	json_set_bool(step->reply, "has_modules", has_planned_modules(step->plan));
	if (stuck || !testing)
		return disarm_all(step->ledger, err);
	json_set_text(json_object_get(step->ledger, "boot"), "id", identity.boot_id);
	return ledger_save(step->ledger, err) ? -1 : guard_hand_over(step->ledger, step->plan, err);
}

static int do_leave(struct step *step, struct error *err)
{
	struct error ignored;

	/* A test kernel that cannot reach the loader's files has armed nothing. */
	disarm_all(step->ledger, &ignored);
	return go_down(step->ledger, "reboot", err);
}

static void add_records(const char *pattern, time_t since, struct buf *log)
{
	auto_free char *rooted = sysroot_path("%s", pattern);
	glob_t found = { 0 };

	glob(rooted, 0, NULL, &found);
	/* The kernel stores the end of its log first. */
	for (size_t i = found.gl_pathc; i--;) {
		struct stat status;

		if (stat(found.gl_pathv[i], &status) || !S_ISREG(status.st_mode) ||
		    status.st_mtime < since)
			continue;
		buf_printf(log, "--- %s\n", found.gl_pathv[i]);
		file_read(found.gl_pathv[i], log->len + RECORD_MAX_BYTES, log);
	}
	globfree(&found);
}

/* The journal knows a boot by its id without the dashes. */
static void add_journal(const char *boot_id, struct buf *log)
{
	auto_free char *match = NULL, *lines = NULL;
	auto_strv parts = { 0 };
	struct error ignored;

	strv_split(&parts, boot_id, "-");
	match = strv_join(&parts, "");
	if (!system_run(&lines, &ignored, "journalctl", "--dmesg", "--quiet", "--lines=200",
			"--boot", match, NULL) &&
	    *lines)
		buf_printf(log, "--- journalctl --dmesg\n%s\n", lines);
}

static int do_remains(struct step *step, struct error *err)
{
	/* systemd-pstore moves the records away, and joins their parts into dmesg.txt. */
	static const char *const places[] = { (GUARD_LOG),
					      "/sys/fs/pstore/*",
					      "/var/lib/systemd/pstore/*-ramoops*",
					      "/var/lib/systemd/pstore/dmesg.txt",
					      "/var/lib/systemd/pstore/*/dmesg.txt",
					      "/var/lib/systemd/pstore/*/*/dmesg.txt" };
	const json_t *boot = json_object_get(step->ledger, "boot");
	auto_buf log = { 0 };

	(void)err;
	if (json_get_text(boot, "id"))
		add_journal(json_get_text(boot, "id"), &log);
	for (size_t i = 0; boot && i < ARRAY_SIZE(places); i++)
		add_records(places[i], json_get_int(boot, "time", 0), &log);
	json_set_text(step->reply, "log", buf_str(&log));
	return 0;
}

static int do_remove(struct step *step, struct error *err)
{
	if (system_is_testing())
		return error_set(err, FAULT_UNABLE, "it still runs a test kernel; reboot it first");
	if (disarm_all(step->ledger, err) || store_link_modules(NULL, err) ||
	    (json_get_bool(step->ledger, "cold_reboot") && system_remove(COLD_REBOOT, err)) ||
	    ledger_undo(step->ledger, err))
		return -1;
	return system_run(NULL, err, "systemctl", "daemon-reload", NULL);
}

static const struct op {
	const char *name;
	int (*run)(struct step *step, struct error *err);
	bool changes;
} ops[] = {
	{ "survey", do_survey, false },	  { "config", do_config, false },
	{ "remains", do_remains, false }, { "put", do_put, true },
	{ "boot", do_boot, true },	  { "arrive", do_arrive, true },
	{ "leave", do_leave, true },	  { "remove", do_remove, true },
};

static int run_op(const struct op *op, struct step *step, struct error *err)
{
	if (check_basics(err) || ledger_load(&step->ledger, err))
		return -1;
	if (!step->ledger && system_is_testing())
		return error_set(err, FAULT_UNABLE,
				 "it runs a test kernel of which kgauge has no record; reboot it");
	return op->changes && claim(step, err) ? -1 : op->run(step, err);
}

int machine_serve(const json_t *call, const struct buf *payload, json_t *reply, struct error *err)
{
	struct step step = { call, json_object_get(call, "plan"), payload, NULL, reply };
	const struct op *op = ops;
	bool locks;
	mode_t mask;
	int ret;

	while (op < ops + ARRAY_SIZE(ops) && !text_equal(op->name, json_get_text(call, "op")))
		op++;
	if (op == ops + ARRAY_SIZE(ops))
		return error_set(err, FAULT_UNABLE, "agent: a message is no step of a reboot");
	/* The measuring lock: nobody's samples may be disturbed, or cut off by a reboot. */
	locks = op->changes && !json_get_bool(call, "force");
	if (locks && lock_take(LOCK_WAIT_SECONDS, err))
		return -1;
	mask = umask(022);
	ret = run_op(op, &step, err);
	umask(mask);
	if (locks)
		lock_release();
	json_decref(step.ledger);
	return ret;
}
