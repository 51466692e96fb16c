/* The unit that carries a campaign on after each reboot, from its start to its own removal. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "host/lock.h"
#include "parts.h"
#include "util/file.h"
#include "util/paths.h"
#include "util/text.h"

#define STATE_FILE HERE_STATE "/state.json"
#define UNIT_FILE MACHINE_UNITS "/" HERE_UNIT
#define REBOOTS_PER_BOOT 3     /* with a repeat, and one to get to the default kernel first */
#define OPEN_ENDED_REBOOTS 500 /* where the data decide; the budget usually ends it long before */
#define MOST_STARTS 5	       /* without a reboot of ours between; a build may crash the machine */
/* Those that decide what is built. Workloads get others through --env. */
#define KEPT_VARIABLES                                                                             \
	"ARCH CROSS_COMPILE CC CFLAGS CXXFLAGS KCFLAGS LDFLAGS LLVM MAKEFLAGS KCONFIG_CONFIG "     \
	"KBUILD_BUILD_VERSION KBUILD_BUILD_TIMESTAMP"

/*
 * Nothing waits for a simple service. A signal for all its processes would make the workload look
 * as if it had failed, and systemd's limit on tasks is below what hackbench starts.
 */
static const char unit_format[] = "[Unit]\n"
				  "Description=Measure test kernels; stop with " HERE_STOP_FILE "\n"
				  "After=multi-user.target\n"
				  "[Service]\n"
				  "ExecStart=-" HERE_PROGRAM " unit start\n"
				  "ExecStopPost=-" HERE_PROGRAM " unit end\n"
				  "StandardOutput=append:" HERE_LOG "\n"
				  "UMask=%04o\n"
				  "KillMode=mixed\n"
				  "OOMPolicy=continue\n"
				  "TasksMax=infinity\n"
				  "TimeoutStopSec=10min\n"
				  "[Install]\n"
				  "WantedBy=multi-user.target\n";

static json_t *state;

json_t *here_state(void)
{
	if (!state)
		state = json_load_file(STATE_FILE, 0, NULL);
	return state;
}

static void forget_state(void)
{
	json_decref(state);
	state = NULL;
}

int here_save(struct error *err)
{
	auto_buf text = { 0 };

	json_print(state, false, &text);
	if (system_write(STATE_FILE, text.data, text.len, err))
		return -1;
	sync();
	return 0;
}

bool here_is_unit(void)
{
	auto_free char *program = realpath("/proc/self/exe", NULL);
	auto_free char *copy = realpath(HERE_PROGRAM, NULL);

	return copy && text_equal(program, copy) && getppid() == 1 && here_state();
}

double here_seconds_spent(double started)
{
	double began = here_is_unit() ? (double)json_get_int(state, "began", 0) : INFINITY;

	return fmax(0, (double)time(NULL) - fmax(started, began));
}

bool here_is_stopped(void)
{
	return file_exists(HERE_STOP_FILE);
}

bool is_this_boot(const char *id)
{
	auto_free char *boot_id = sysroot_read("/proc/sys/kernel/random/boot_id");

	return id && text_equal(id, boot_id);
}

static json_int_t count_most_reboots(const struct request *request)
{
	json_int_t boots = (json_int_t)request->nr_sides * MAX(request->boots, request->more_until);

	/* Whatever the sides, since the user is told before a series has its own. */
	if (request->precision > 0 && !request->more_until)
		return OPEN_ENDED_REBOOTS;
	return REBOOTS_PER_BOOT * boots + REBOOTS_TO_END;
}

static bool has_stop_word(void)
{
	auto_free char *cmdline = sysroot_read("/proc/cmdline");

	return cmdline && text_is_one_of(HERE_STOP_WORD, cmdline);
}

static int check_free(struct error *err)
{
	auto_buf store = { 0 };

	if (here_state()) {
		text_shell_quote(&store, json_get_text(state, "store"));
		return error_set(err, FAULT_UNABLE,
				 "%s has this machine, and %s; see " HERE_LOG
				 ". To end it: kgauge resume %s --abandon --results %s",
				 json_get_text(state, "id"),
				 json_get_bool(state, "ended") ? "cleans up after the next reboot"
							       : "is under way",
				 json_get_text(state, "id"), store.data);
	}
	if (system_is_testing())
		return error_set(err, FAULT_UNABLE,
				 "this machine runs a test kernel; reboot first");
	if (has_stop_word())
		return error_set(err, FAULT_UNABLE,
				 "this machine was booted with " HERE_STOP_WORD
				 "; reboot without it first");
	return 0;
}

static int list_side_changes(const struct machine *machine, const struct request *request,
			     const struct side *side, struct strv *changes, struct error *err)
{
	bool is_built = !side->source || side->commit;
	auto_test_kernel kernel = { 0 };

	if (is_built && (test_kernel_read(request, side, &kernel, err) ||
			 machine_plan(machine, request, side, &kernel, err)))
		return -1;
	if (json_get_bool(kernel.plan, "borrows_modules")) {
		auto_free char *line =
			xasprintf("%s: let %s load the modules in " MACHINE_MODULES "/%s",
				  machine->name, side->kernel, kernel.release);

		strv_add_once(changes, line);
	}
	return machine_list_changes(machine, request, side, is_built ? &kernel : NULL, changes,
				    err);
}

int here_list_changes(const struct request *request, struct strv *changes, struct error *err)
{
	CLEANUP(machine_free) struct machine machine = { 0 };

	if (here_open(&machine, err) || check_free(err) || machine_check_owner(&machine, err) ||
	    copies_check(request, err))
		return -1;
	strv_take(changes,
		  xasprintf("%s: copy kgauge and what it is to run%s to " HERE_STATE
			    ", and use those copies in place of all that other users can write to",
			    machine.name,
			    text_equal(request->kind, "bisect") ? ", with the repository," : ""));
	strv_take(changes, xasprintf("%s: add " UNIT_FILE
				     ", which reboots without warning, at most %lld times",
				     machine.name, count_most_reboots(request)));
	for (size_t i = 0; i < request->nr_sides; i++) {
		if (list_side_changes(&machine, request, &request->sides[i], changes, err))
			return -1;
	}
	return 0;
}

static void list_kept_variables(struct strv *environment)
{
	for (char **variable = environ; *variable; variable++) {
		auto_free char *name = xstrndup(*variable, strcspn(*variable, "="));

		if (text_is_one_of(name, KEPT_VARIABLES))
			strv_add(environment, *variable);
	}
}

/* A directory that others can write to stays only if the unit will see a copy in its place. */
static void add_search_path(const char *name, struct strv *environment)
{
	auto_strv directories = { 0 };
	auto_buf kept = { 0 };

	strv_split(&directories, getenv(name) ? getenv(name) : "", ":");
	for (size_t i = 0; i < directories.count; i++) {
		const char *directory = directories.items[i];
		auto_free char *copy = xasprintf(HERE_COPIES "%s", directory);

		if (*directory == '/' && (path_is_roots(directory) || dir_exists(copy)))
			buf_join(&kept, ":", directory);
	}
	if (kept.len)
		strv_take(environment, xasprintf("%s=%s", name, kept.data));
}

static int install(const struct handover *handover, mode_t users_mask, struct error *err)
{
	auto_free char *unit = xasprintf(unit_format, users_mask | S_IWGRP | S_IWOTH);
	auto_strv environment = { 0 };

	if (handover->repo)
		list_kept_variables(&environment);
	if (system_check(mkdir(HERE_STATE, 0700) ? -errno : 0, "make", HERE_STATE, err) ||
	    copies_make(handover, &environment, err))
		return -1;
	add_search_path("PATH", &environment);
	add_search_path("LD_LIBRARY_PATH", &environment);
	add_search_path("HOME", &environment);
	add_search_path("XDG_CACHE_HOME", &environment);
	sync();
	state = json_pack("{s:s, s:s, s:o, s:s, s:s*, s:o, s:o, s:I}", "id", handover->id, "store",
			  handover->store, "stored", json_from_strv(&handover->stored), "report",
			  handover->report, "output", handover->output, "options",
			  json_from_strv(&handover->options), "environment",
			  json_from_strv(&environment), "most_reboots",
			  count_most_reboots(handover->request));
	if (!state)
		return error_set(err, FAULT_INPUT, "--results and -o must be UTF-8; name others");
	json_set_int(state, "began", time(NULL));
	if (here_save(err) || system_write(UNIT_FILE, unit, strlen(unit), err))
		return -1;
	return system_run(NULL, err, "systemctl", "enable", HERE_UNIT, NULL);
}

static int uninstall(struct error *err)
{
	bool has_unit = system_has(UNIT_FILE);

	forget_state();
	if ((has_unit &&
	     system_run(NULL, err, "systemctl", "--no-reload", "disable", HERE_UNIT, NULL)) ||
	    system_remove(UNIT_FILE, err) || system_remove(STATE_FILE, err) ||
	    system_remove(HERE_STATE, err))
		return -1;
	sync();
	return has_unit ? system_run(NULL, err, "systemctl", "daemon-reload", NULL) : 0;
}

int here_hand_over(const struct handover *handover, struct error *err)
{
	struct error secondary;
	mode_t mask;
	int ret;

	/* Its programs would be looked for there, and the reboots be real. */
	if (getenv("KGAUGE_SYSROOT"))
		return error_set(err, FAULT_INPUT,
				 "--here needs the real machine; unset KGAUGE_SYSROOT");
	if (lock_take(LOCK_WAIT_SECONDS, err))
		return -1;
	mask = umask(022);
	/* Without a state, whatever is there was left by a power cut. */
	ret = check_free(err) || uninstall(err) ? -1 : 0;
	if (!ret && (ret = install(handover, mask, err)))
		uninstall(&secondary);
	umask(mask);
	lock_release();
	return ret ? -1
		   : system_run(NULL, err, "systemctl", "--no-block", "start", HERE_UNIT, NULL);
}

static int make_stop_file(struct error *err)
{
	return system_write(HERE_STOP_FILE, "", 0, err);
}

int here_unit_start(struct error *err)
{
	json_int_t starts = json_get_int(here_state(), "starts", 0) + 1;
	auto_strv argv = { 0 }, environment = { 0 };

	if (has_stop_word() && make_stop_file(err))
		return -1;
	if (here_is_stopped() || json_get_bool(state, "ended"))
		return 0;
	if (starts > MOST_STARTS)
		return error_set(err, FAULT_UNABLE,
				 "the machine has restarted %d times without being asked to",
				 MOST_STARTS);
	json_set_int(state, "starts", starts);
	if (here_save(err) || copies_enter(json_get_text(state, "store"), err))
		return -1;
	strv_split(&argv, HERE_PROGRAM " resume", " ");
	strv_add(&argv, json_get_text(state, "id"));
	strv_take(&argv, xasprintf("--results=%s", json_get_text(state, "store")));
	strv_take(&argv, xasprintf("--output=%s/" HERE_REPORTS "/%s", json_get_text(state, "store"),
				   json_get_text(state, "report")));
	json_to_strv(json_object_get(state, "options"), &argv);
	json_to_strv(json_object_get(state, "environment"), &environment);
	execve(HERE_PROGRAM, argv.items,
	       environment.count ? environment.items : (char *[]){ NULL });
	return system_check(-errno, "run", HERE_PROGRAM, err);
}

/* A run has moved, if its kernel has come up for the first time. */
static void remove_handed_over(const char *store)
{
	auto_strv stored = { 0 };

	json_to_strv(json_object_get(state, "stored"), &stored);
	for (size_t i = 0; i < stored.count; i++) {
		auto_free char *path = path_under(store, stored.items[i]);
		auto_free char *parent = path_directory(path);
		auto_close int store_fd = path_open_guarded(store, PATH_MAX, O_DIRECTORY);
		auto_close int fd = path_open_guarded(parent, PATH_MAX, O_DIRECTORY);
		uint64_t bytes = 0;

		if (fd >= 0 && !dir_sweep_at(fd, path_basename(path), true, &bytes))
			unlinkat(store_fd, path_basename(parent), AT_REMOVEDIR);
	}
}

static void tell_outcome(bool has_report, void (*notice)(const char *text))
{
	const char *store = json_get_text(state, "store"), *id = json_get_text(state, "id");
	auto_free char *text =
		has_report ? xasprintf("%s has ended; its report is %s/" HERE_REPORTS "/%s", id,
				       store, json_get_text(state, "report"))
			   : xasprintf("%s has ended without a report; its samples are in %s", id,
				       store);

	notice(text);
}

/* A power cut at any point leaves the unit's store whole, and this is done again. */
static int deliver(void (*notice)(const char *text), struct error *err)
{
	const char *store = json_get_text(state, "store"), *output = json_get_text(state, "output");
	auto_free char *report =
		path_under(HERE_STORE "/" HERE_REPORTS, json_get_text(state, "report"));
	auto_free char *log =
		xasprintf("%s/" HERE_REPORTS "/%s.log", store, json_get_text(state, "id"));
	struct error why;

	if (json_get_bool(state, "delivered"))
		return 0;
	/* Made anew, it might lie hidden under a home that is mounted later. */
	if (!dir_exists(store))
		return error_set(err, FAULT_UNABLE, "%s is not there; mount it, or make it again",
				 store);
	remove_handed_over(store);
	if (copy_guarded(HERE_STORE, store, err))
		return -1;
	if (output && file_exists(report) && copy_guarded(report, output, &why))
		notice(why.text);
	tell_outcome(file_exists(report), notice);
	copy_guarded(HERE_LOG, log, &why);
	sync();
	json_set_bool(state, "delivered", true);
	return here_save(err);
}

static int remove_kernels(struct error *err)
{
	CLEANUP(machine_free) struct machine machine = { 0 };
	struct error taken;

	if (here_open(&machine, err))
		return -1;
	return machine_check_owner(&machine, &taken) ? 0 : machine_remove(&machine, err);
}

/* The one way in which a campaign ends. Whatever is left undone is done after the next boot. */
static int wind_up(bool may_reboot, void (*notice)(const char *text), struct error *err)
{
	auto_close int fd = open(HERE_STATE, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	bool is_clean = false;
	struct error why;

	flock(fd, LOCK_EX);
	forget_state();
	if (!here_state())
		return 0;
	json_set_bool(state, "ended", true);
	if (here_save(err))
		return -1;
	if (!system_is_testing()) {
		is_clean = !remove_kernels(&why);
	} else if (may_reboot) {
		here_return_to_default(&why);
	} else {
		/* It would take a kernel that kgauge has not used for one that hangs. */
		system_run(NULL, &why, "systemctl", "stop", MACHINE_UNIT, NULL);
		error_format(&why, FAULT_NONE,
			     "a test kernel still runs, and is removed after the next reboot");
	}
	if (!is_clean)
		notice(why.text);
	if (here_awaits_boot())
		return 0;
	if (deliver(notice, err))
		return error_append(err,
				    "\nThe results are kept in " HERE_STORE
				    ". To fetch them: kgauge resume %s",
				    json_get_text(state, "id"));
	return is_clean ? uninstall(err) : 0;
}

int here_unit_end(void (*notice)(const char *text), struct error *err)
{
	if (is_this_boot(json_get_text(here_state(), "left")))
		return 0;
	if (here_is_stopped())
		notice("stopped by " HERE_STOP_FILE " or " HERE_STOP_WORD);
	if (here_is_stopped() || !text_equal(getenv("EXIT_STATUS"), "TERM"))
		return wind_up(!here_is_stopped(), notice, err);
	notice("paused until the next boot, or `systemctl start " HERE_UNIT "`");
	/* Someone has ended this boot on purpose, so it says nothing of the kernel. */
	if (system_is_testing())
		json_object_del(state, "boot");
	return here_save(err);
}

int here_recall(const char *id, bool stop, void (*notice)(const char *text), struct error *err)
{
	if (geteuid())
		return 0;
	/* A power cut has left some copies. The lock shows that nobody is making them. */
	if (!here_state() && stop && !lock_take(0, err)) {
		int ret = uninstall(err);

		lock_release();
		return ret;
	}
	if (!text_equal(id, json_get_text(state, "id")) || !(stop || json_get_bool(state, "ended")))
		return 0;
	if (stop &&
	    (make_stop_file(err) || (system_has(UNIT_FILE) &&
				     system_run(NULL, err, "systemctl", "stop", HERE_UNIT, NULL))))
		return -1;
	return wind_up(false, notice, err);
}

int here_leave(const char *id, void (*notice)(const char *text), struct error *err)
{
	return text_equal(id, json_get_text(here_state(), "id")) ? wind_up(true, notice, err) : 0;
}
