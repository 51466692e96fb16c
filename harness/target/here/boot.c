/* This machine as a target that boots: each reboot ends the process, and the next one arrives. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "parts.h"
#include "target/doctor.h"
#include "target/transport.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/paths.h"
#include "util/signals.h"
#include "util/spawn.h"
#include "util/text.h"

#define CLEAN_UP_SECONDS 20 /* for the agent to end its workload and restore the knobs */
#define LOG_NAME "boot.txt"

#define auto_machine CLEANUP(machine_free) struct machine

static bool awaits_boot;

bool here_awaits_boot(void)
{
	return awaits_boot;
}

/*
 * The state's record of the test boot under way: its "key", the "kernel" that must come up, and
 * whether it was "armed", "from_default", has "arrived" and "repeats" one that was cut off.
 */
static json_t *test_boot(void)
{
	return json_object_get(here_state(), "boot");
}

static json_t *key_of(const struct side *side)
{
	return json_pack("[oooo]", json_text(side->kernel), json_text(side->initrd),
			 json_text(side->modules), json_text(side->append));
}

static bool is_boot_of(const struct side *side)
{
	json_auto_t *key = key_of(side);

	return json_equal(json_object_get(test_boot(), "key"), key);
}

static int forget_boot(struct error *err)
{
	json_object_del(here_state(), "boot");
	return here_save(err);
}

/* Every reboot goes through this, and is on the disk before it begins. */
static int count_reboot(struct error *err)
{
	json_t *state = here_state();
	json_int_t made = json_get_int(state, "reboots", 0);
	json_int_t most = json_get_int(state, "most_reboots", 0);
	auto_free char *boot_id = sysroot_read("/proc/sys/kernel/random/boot_id");

	if (here_is_unit() && here_is_stopped())
		return error_set(err, FAULT_INTERRUPTED, "stopped by " HERE_STOP_FILE);
	if (made + (json_get_bool(state, "ended") ? 0 : REBOOTS_TO_END) >= most)
		return error_set(err, FAULT_INTERRUPTED,
				 "stopped after %lld reboots, to keep to the limit of %lld", made,
				 most);
	json_set_int(state, "reboots", made + 1);
	json_set_int(state, "starts", 0);
	json_set_text(state, "left", boot_id);
	return here_save(err);
}

static int call_here(struct machine *machine, const json_t *call, const struct buf *payload,
		     json_t *reply, struct error *err)
{
	struct error secondary;

	(void)machine;
	if (!json_get_bool(call, "reboots"))
		return machine_serve(call, payload, reply, err);
	if (signals_check(err) || count_reboot(err))
		return -1;
	/* The shutdown's signal may come before systemctl has returned. */
	awaits_boot = !machine_serve(call, payload, reply, err) || signals_received();
	if (!awaits_boot)
		json_object_del(here_state(), "left");
	else if (text_equal(json_get_text(call, "op"), "boot"))
		json_set_bool(test_boot(), "armed", true);
	here_save(&secondary);
	return awaits_boot ? 0 : -1;
}

static int check_root(struct error *err)
{
	return geteuid() ? error_set(err, FAULT_UNABLE, "--here needs root; run kgauge with sudo")
			 : 0;
}

int here_open(struct machine *machine, struct error *err)
{
	static struct utsname names;
	const char *id = json_get_text(here_state(), "id");

	uname(&names);
	*machine = (struct machine){ .name = names.nodename, .call = call_here };
	if (id)
		machine->owner =
			json_pack("{s:o, s:s}", "host", json_text(names.nodename), "campaign", id);
	if (check_root(err))
		return -1;
	return machine_survey(machine, err) ? error_prefix(err, "this machine: ") : 0;
}

/* Ends this process's part, in the way that lets `resume` carry on. */
static int await_boot(const char *kernel, struct error *err)
{
	return error_set(err, FAULT_INTERRUPTED, "reboot %lld of at most %lld, into %s",
			 json_get_int(here_state(), "reboots", 0),
			 json_get_int(here_state(), "most_reboots", 0), kernel);
}

int here_return_to_default(struct error *err)
{
	auto_machine machine = { 0 };

	/* Or the default kernel would look like the fall-back of a test boot that was not used. */
	json_object_del(test_boot(), "kernel");
	if (here_open(&machine, err) || machine_leave(&machine, false, err))
		return -1;
	return await_boot("the default kernel", err);
}

int here_before_build(struct error *err)
{
	return here_is_unit() && system_is_testing() ? here_return_to_default(err) : 0;
}

int here_read_config(struct buf *config, struct error *err)
{
	auto_machine machine = { 0 };

	return here_open(&machine, err) ? -1 : machine_read_config(&machine, config, err);
}

static int plan(const struct machine *machine, const struct connection *connection,
		struct test_kernel *kernel, struct error *err)
{
	if (test_kernel_read(connection->request, connection->side, kernel, err))
		return -1;
	return machine_plan(machine, connection->request, connection->side, kernel, err);
}

static int boot(struct machine *machine, const struct connection *connection, struct error *err)
{
	auto_test_kernel kernel = { 0 };

	if (plan(machine, connection, &kernel, err))
		return -1;
	json_set_bool(test_boot(), "from_default", !system_is_testing());
	json_object_set_new(test_boot(), "kernel",
			    json_pack("{s:s, s:o, s:o, s:o, s:O}", "release", kernel.release,
				      "banner", json_text(kernel.banner), "config",
				      json_text(kernel.config_text), "build_ids",
				      json_from_strv(&kernel.build_ids), "plan", kernel.plan));
	return machine_boot(machine, &kernel, err) ? -1 : await_boot(kernel.release, err);
}

static int arrive(struct machine *machine, struct error *err)
{
	const json_t *planned = json_object_get(test_boot(), "kernel");
	auto_test_kernel kernel = { .release = xstrdup(json_get_text(planned, "release")),
				    .banner = xstrdup_or_null(json_get_text(planned, "banner")),
				    .plan = json_incref(json_object_get(planned, "plan")) };

	json_to_strv(json_object_get(planned, "build_ids"), &kernel.build_ids);
	if (machine_arrive(machine, &kernel, err))
		return -1;
	json_set_bool(test_boot(), "arrived", true);
	return here_save(err);
}

const char *here_find_blame(const json_t *boot, const char *remains)
{
	/* Or else the log may be of the last test kernel, which died on its way down. */
	bool is_its_log = json_get_bool(boot, "arrived") || json_get_bool(boot, "from_default");

	if (is_its_log && strstr(remains, "Kernel panic"))
		return "it panicked";
	if (is_its_log && strstr(remains, MACHINE_STATE "/dmesg"))
		return "it did not finish booting within --boot-timeout";
	return json_get_bool(boot, "repeats") ? "that happened twice in a row" : NULL;
}

/* We are on the default kernel, and did not ask to be. Returns 0 if the boot is to be repeated. */
static int judge_lost_boot(struct machine *machine, struct connection *connection,
			   struct error *err)
{
	const char *release = json_get_text(json_object_get(test_boot(), "kernel"), "release");
	const char *what = json_get_bool(test_boot(), "arrived")
				   ? "was cut off without a shutdown"
				   : "did not come up, and the default kernel did";
	const struct sink *sink = connection->sink;
	struct buf *log = &connection->link.log;
	const char *blame;

	machine_add_remains(machine, log);
	blame = here_find_blame(test_boot(), buf_str(log));
	if (blame) {
		error_format(err, FAULT_UNABLE, "%s %s: %s", release, what, blame);
		err->by_kernel = true;
		return -1;
	}
	error_format(
		err, FAULT_UNABLE,
		"%s %s. Nothing tells whether that was a crash or a power cut, so the boot was "
		"repeated, and does not count as failed",
		release, what);
	sink->notice(sink->context, err->text);
	sink->ended(sink->context, 0, LOG_NAME, log, err);
	json_set_bool(test_boot(), "repeats", true);
	return 0;
}

/* Sets *is_up if the side's kernel has come up for it. */
static int review_boot(struct machine *machine, struct connection *connection, bool *is_up,
		       struct error *err)
{
	const json_t *last = test_boot();
	bool testing = system_is_testing();

	if (!is_boot_of(connection->side) || !json_object_get(last, "kernel") ||
	    is_this_boot(json_get_text(here_state(), "left")) ||
	    !(testing || json_get_bool(last, "armed")))
		return 0;
	if (!json_get_bool(last, "arrived")) {
		*is_up = !arrive(machine, err);
		if (*is_up || testing || !err->by_kernel)
			return *is_up ? 0 : -1;
	}
	return testing ? 0 : judge_lost_boot(machine, connection, err);
}

int here_deploy(struct connection *connection, struct error *err)
{
	auto_machine machine = { 0 };
	struct error secondary;
	bool is_up = false;

	if (!here_is_unit()) {
		awaits_boot = true;
		return error_set(err, FAULT_INTERRUPTED, HERE_UNIT " carries it on");
	}
	if (here_open(&machine, err))
		return -1;
	machine.sink = connection->sink;
	if (review_boot(&machine, connection, &is_up, err)) {
		if (err->by_kernel)
			forget_boot(&secondary);
		return -1;
	}
	if (is_up)
		return 0;
	json_object_set_new(
		here_state(), "boot",
		json_pack("{s:o, s:b}", "key", key_of(connection->side), "repeats",
			  is_boot_of(connection->side) && json_get_bool(test_boot(), "repeats")));
	if (here_save(err))
		return -1;
	boot(&machine, connection, err);
	if (err->fault == FAULT_INTERRUPTED || !system_is_testing())
		return -1;
	/* A test kernel may lack kexec, or be unable to reach the loader's files. */
	connection->sink->notice(connection->sink->context, err->text);
	return here_return_to_default(err);
}

static int here_prepare(struct connection *connection, struct error *err)
{
	const json_t *planned = json_object_get(test_boot(), "kernel");
	auto_test_kernel kernel = { 0 };
	auto_machine machine = { 0 };

	connection->state = xcalloc(1, sizeof(struct child));
	if (is_boot_of(connection->side))
		connection->config_text = xstrdup_or_null(json_get_text(planned, "config"));
	/* Other kernels were checked before the user was asked. */
	if (here_is_unit() || !connection->request->build)
		return 0;
	return here_open(&machine, err) ? -1 : plan(&machine, connection, &kernel, err);
}

static int here_connect(struct connection *connection, struct error *err)
{
	struct link *link = &connection->link;
	int *ours[] = { &link->to_agent, &link->from_agent, &link->log_fd };
	auto_strv argv = { 0 };
	struct spawn spawn = { .argv = &argv, .directory = connection->request->directory };
	int ret = 0;

	strv_split(&argv, HERE_PROGRAM " agent", " ");
	for (size_t i = 0; i < ARRAY_SIZE(ours); i++) {
		int ends[2] = { -1, -1 };

		if (pipe2(ends, O_CLOEXEC))
			ret = system_check(-errno, "make", "a pipe", err);
		*ours[i] = ends[i == STDIN_FILENO];
		spawn.fds[i] = ends[i != STDIN_FILENO];
	}
	if (!ret)
		ret = child_start(&spawn, connection->state, err);
	for (size_t i = 0; i < ARRAY_SIZE(ours); i++)
		cleanup_close(&spawn.fds[i]);
	return ret;
}

static bool here_explain(struct connection *connection, enum link_fault fault, struct error *err)
{
	(void)connection;
	error_format(err, FAULT_UNABLE, "%s",
		     fault == LINK_SILENT
			     ? "the kernel let the measuring process hang for all of --boot-timeout"
			     : "the measuring process ended early; look for a lack of memory");
	return fault == LINK_SILENT;
}

/* A unit is no login session, which may matter to whoever compares this run with one. */
static void here_describe(const struct connection *connection, struct run *description)
{
	static const struct {
		const char *name;
		unsigned int resource;
	} limits[] = { { "nofile", RLIMIT_NOFILE },
		       { "memlock", RLIMIT_MEMLOCK },
		       { "stack", RLIMIT_STACK } };
	const json_t *planned = json_object_get(json_object_get(test_boot(), "kernel"), "plan");
	auto_free char *groups = file_read_text("/proc/self/cgroup");
	auto_buf text = { 0 };

	(void)connection;
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		struct rlimit limit = { 0 };

		getrlimit(limits[i].resource, &limit);
		buf_printf(&text, "%s%s=%lld", i ? " " : "", limits[i].name,
			   (long long)limit.rlim_cur);
	}
	json_set_text(description->side, "via", json_get_text(planned, "via"));
	json_set_text(description->conditions, "unit.limits", text.data);
	json_object_set(description->conditions, "unit.environment",
			json_object_get(here_state(), "environment"));
	if (groups && strchr(groups, ':'))
		json_set_text(description->conditions, "unit.cgroup", strrchr(groups, ':') + 1);
}

static void here_sample_begins(struct connection *connection)
{
	(void)connection;
	if (here_is_stopped())
		raise(SIGTERM);
}

static void here_disconnect(struct connection *connection)
{
	struct link *link = &connection->link;
	struct child *agent = connection->state;
	struct error secondary;

	if (link->to_agent >= 0)
		forget_boot(&secondary);
	cleanup_close(&link->to_agent);
	cleanup_close(&link->from_agent);
	child_wait(agent, clock_deadline(CLEAN_UP_SECONDS));
	child_stop(agent, CLEAN_UP_SECONDS);
	cleanup_close(&link->log_fd);
}

static void here_release(struct connection *connection)
{
	free(connection->state);
}

const struct transport here_transport = {
	.log_name = LOG_NAME,
	.prepare = here_prepare,
	.connect = here_connect,
	.explain = here_explain,
	.describe = here_describe,
	.sample_begins = here_sample_begins,
	.disconnect = here_disconnect,
	.release = here_release,
};

void doctor_check_here(struct doctor *doctor)
{
	const char *id = json_get_text(here_state(), "id");
	auto_machine machine = { 0 };
	struct error why;

	if (here_open(&machine, &why) || copies_check(&(struct request){ 0 }, &why))
		doctor_add_cause(doctor, "--here", FINDING_MISSING, why.text);
	else if (id)
		doctor_add(doctor, "--here", FINDING_WARNING,
			   "watch " HERE_LOG ", or stop it by making " HERE_STOP_FILE,
			   "%s is under way", id);
	else
		machine_add_findings(&machine, doctor);
}
