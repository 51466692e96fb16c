/* The steps of a test boot, from the side that asks for them. */
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "machine.h"
#include "util/file.h"
#include "util/proc.h"
#include "util/text.h"

/* For an owner elsewhere, whose life cannot be checked. A bisect's builds leave long gaps. */
#define LEASE_SECONDS (6LL * 3600)
#define START_TIME_FIELD 19 /* of those that proc_read_stat() gives */

/* Equal for as long as that process of this machine lives, and never again. */
static json_t *describe_process(pid_t pid)
{
	auto_free char *boot_id = file_read_text("/proc/sys/kernel/random/boot_id");
	json_t *process = json_object();
	struct utsname ours = { 0 };
	auto_strv fields = { 0 };

	uname(&ours);
	proc_read_stat(pid, &fields);
	json_set_text(process, "host", ours.nodename);
	json_set_text(process, "boot_id", boot_id);
	json_set_int(process, "pid", pid);
	if (fields.count > START_TIME_FIELD && !text_equal(fields.items[0], "Z"))
		json_set_text(process, "start", fields.items[START_TIME_FIELD]);
	return process;
}

int machine_check_owner(const struct machine *machine, struct error *err)
{
	const json_t *owner = json_object_get(machine->status, "owner");
	json_int_t left = LEASE_SECONDS - json_get_int(machine->status, "idle", 0);
	pid_t pid = (pid_t)json_get_int(owner, "pid", 0);
	json_auto_t *now = describe_process(pid);
	json_auto_t *self =
		machine->owner ? json_incref(machine->owner) : describe_process(getpid());
	const char *host = json_get_text(owner, "host");
	bool is_here = text_equal(host, json_get_text(now, "host"));
	auto_free char *wait = text_from_seconds((double)MAX(left, 0));

	if (!owner || json_equal(owner, self) || (is_here ? !json_equal(owner, now) : left <= 0))
		return 0;
	error_format(
		err, FAULT_UNABLE,
		"another kgauge (pid %d on %s) boots its kernels on '%s'; wait for it to finish",
		pid, host ? host : "an unknown host", machine->name);
	if (is_here)
		return error_append(err, ", or stop it");
	return error_append(
		err, ". If it is gone, run `kgauge resume ID --abandon` there, or wait %s", wait);
}

/* Takes over the call. The reply may be NULL. */
static int call(struct machine *machine, json_t *words, const struct buf *payload, json_t *reply,
		struct error *err)
{
	json_auto_t *message = words, *unwanted = json_object();
	json_t *former = json_object_get(machine->status, "owner");
	struct error alive;

	if (!machine->owner)
		machine->owner = describe_process(getpid());
	json_object_set(message, "owner", machine->owner);
	if (former && !machine_check_owner(machine, &alive))
		json_object_set(message, "former_owner", former);
	return machine->call(machine, message, payload ? payload : &(struct buf){ 0 },
			     reply ? reply : unwanted, err);
}

static json_t *op(const char *name, const struct test_kernel *kernel)
{
	return json_pack("{s:s, s:O*}", "op", name, "plan", kernel ? kernel->plan : NULL);
}

static void tell(const struct machine *machine, const char *doing, const char *what)
{
	auto_free char *text = xasprintf("%s %s on %s", doing, what, machine->name);

	if (machine->sink)
		machine->sink->activity(machine->sink->context, text);
}

int machine_survey(struct machine *machine, struct error *err)
{
	json_auto_t *status = json_pack("{s:{}}", "wanted");

	if (call(machine, op("survey", NULL), NULL, status, err))
		return -1;
	json_decref(machine->status);
	machine->status = json_incref(status);
	return 0;
}

static int put(struct machine *machine, const struct test_kernel *kernel, const char *role,
	       const struct buf *bytes, struct error *err)
{
	const json_t *name = json_object_get(kernel->plan, role);
	bool is_tree = text_equal(role, "modules");
	auto_buf tarball = { 0 };
	json_t *message;

	if (!json_is_string(name) ||
	    json_array_has(json_object_get(machine->status, "pieces"), name))
		return 0;
	tell(machine, is_tree || bytes->len ? "installing the" : "making an", role);
	if (is_tree && test_kernel_pack_modules(kernel, &tarball, err))
		return -1;
	message = op("put", kernel);
	json_set_text(message, "role", role);
	return call(machine, message, is_tree ? &tarball : bytes, NULL, err);
}

static int go_down(struct machine *machine, json_t *message, const char *kernel, struct error *err)
{
	tell(machine, "booting", kernel);
	json_set_bool(message, "reboots", true);
	return call(machine, message, NULL, NULL, err);
}

int machine_boot(struct machine *machine, const struct test_kernel *kernel, struct error *err)
{
	if (machine_check_owner(machine, err) ||
	    put(machine, kernel, "image", &kernel->image.bytes, err) ||
	    put(machine, kernel, "modules", &kernel->modules.bytes, err) ||
	    put(machine, kernel, "initrd", &kernel->initrd.bytes, err))
		return -1;
	return go_down(machine, op("boot", kernel), kernel->release, err);
}

static bool is_that_kernel(const json_t *running, const struct test_kernel *kernel)
{
	const char *version = json_get_text(running, "version");

	if (!text_equal(json_get_text(running, "release"), kernel->release))
		return false;
	if (kernel->build_ids.count &&
	    text_equal(json_get_text(running, "build_id_source"), "notes"))
		return strv_has(&kernel->build_ids, json_get_text(running, "build_id"));
	/* uname cuts a long version short. */
	return !kernel->banner || (version && strstr(kernel->banner, version));
}

static int blame_kernel(struct error *err)
{
	err->by_kernel = err->fault == FAULT_UNABLE;
	return -1;
}

int machine_arrive(struct machine *machine, const struct test_kernel *kernel, struct error *err)
{
	json_auto_t *found = json_object();
	json_t *message = op("arrive", kernel);
	const json_t *running;

	/* Or whoever measures there now would have the machine reboot under them. */
	json_set_bool(message, "force", true);
	if (call(machine, message, NULL, found, err)) {
		error_format_prefix(err,
				    "kgauge does not work after the boot of %s: ", kernel->release);
		return blame_kernel(err);
	}
	running = json_object_get(found, "kernel");
	if (json_get_bool(found, "stuck"))
		return error_set(err, FAULT_UNABLE,
				 "%s on '%s' ignored the one-time entry, or could not clear it, so "
				 "kgauge has taken it back; choose another way with --via",
				 json_get_text(kernel->plan, "via"), machine->name);
	if (!json_get_bool(found, "testing")) {
		error_format(err, FAULT_UNABLE,
			     "%s did not come up: '%s' fell back to its default kernel",
			     kernel->release, machine->name);
		return blame_kernel(err);
	}
	if (!is_that_kernel(running, kernel)) {
		error_format(err, FAULT_UNABLE,
			     "'%s' came up with %s, which is not this build of %s", machine->name,
			     json_get_text(running, "key"), kernel->release);
		return blame_kernel(err);
	}
	if (!json_get_bool(found, "has_modules"))
		return error_set(err, FAULT_UNABLE,
				 "on '%s', " MACHINE_MODULES "/%s does not lead to this kernel's "
				 "modules; give it a CONFIG_LOCALVERSION of its own",
				 machine->name, kernel->release);
	return 0;
}

int machine_leave(struct machine *machine, bool force, struct error *err)
{
	json_t *message = op("leave", NULL);

	json_set_bool(message, "force", force);
	return go_down(machine, message, "the default kernel", err);
}

void machine_add_remains(struct machine *machine, struct buf *log)
{
	json_auto_t *reply = json_object();
	struct error why;
	int ret = call(machine, op("remains", NULL), NULL, reply, &why);
	const char *text = json_get_text(reply, "log");

	if (ret)
		buf_printf(log, "The kernel's log cannot be read: %s\n", why.text);
	else
		buf_puts(log, text && *text ? text
					    : "Neither pstore nor the journal kept the kernel's "
					      "log; look at the console.\n");
}

int machine_remove(struct machine *machine, struct error *err)
{
	return call(machine, op("remove", NULL), NULL, NULL, err);
}

int machine_read_config(struct machine *machine, struct buf *config, struct error *err)
{
	json_auto_t *reply = json_object();
	auto_free char *text = NULL;

	if (call(machine, op("config", NULL), NULL, reply, err))
		return -1;
	/* The same bytes whichever kernel runs, since builds are cached by them. */
	text = json_plain(json_object_get(reply, "config"));
	buf_printf(config, "%s\n", text_trim(text));
	return 0;
}

void machine_free(struct machine *machine)
{
	json_decref(machine->owner);
	json_decref(machine->status);
	machine->owner = machine->status = NULL;
}
