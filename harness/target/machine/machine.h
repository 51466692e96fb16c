/*
 * Booting test kernels on a real machine, whose default kernel and boot entry never change.
 *
 * machine_serve() runs on that machine, as root. The rest drives it through machine->call, which
 * may cross ssh or be a plain call. A campaign goes:
 *
 *	machine_survey(), test_kernel_read(), machine_plan()	change nothing
 *	machine_boot(), the reboot, machine_arrive()		for each boot
 *	machine_leave(), the reboot, machine_remove()		at the end
 */
#pragma once

#include "host/doctor.h"
#include "runner/session.h"

/* On the command line of every test boot. The dot keeps the kernel from passing it to init. */
#define TEST_BOOT_MARK "kgauge.once"
#define MACHINE_WAYS "systemd-boot grub kexec" /* best first: firmware resets the hardware */

/* Named here for the list of changes. The store lies where modules are found at early boot. */
#define MACHINE_STATE "/var/lib/kgauge-machine"
#define MACHINE_MODULES "/lib/modules"
#define MACHINE_STORE MACHINE_MODULES "/.kgauge"
#define MACHINE_UNIT "kgauge-test-boot.service"
#define MACHINE_UNITS "/etc/systemd/system"

/* serve.c. The call's "op" names a row of its table. Fills in the reply, which is an object. */
int machine_serve(const json_t *call, const struct buf *payload, json_t *reply, struct error *err);

/* kernel.c */
/* A file or tree in the machine's store. It is named after its content, and so is copied once. */
struct piece {
	char *name; /* NULL if the kernel has none */
	uint64_t size;
	struct buf bytes; /* empty for modules, which are packed only if they must be copied */
};

struct test_kernel {
	struct piece image, initrd, modules;
	char *release;
	char *banner;	       /* ends with its `uname -v`; NULL if unknown */
	struct strv build_ids; /* its own and its vDSOs'; none if it cannot be unpacked here */
	char *config_text;     /* NULL if unknown */
	char *modules_directory;
	json_t *plan; /* from machine_plan() */
};

#define auto_test_kernel CLEANUP(test_kernel_free) struct test_kernel

/* The kernel starts as { 0 }, and must be freed even after an error, which is FAULT_INPUT. */
int test_kernel_read(const struct request *request, const struct side *side,
		     struct test_kernel *kernel, struct error *err);
/* A gzipped tarball of lib/modules/RELEASE. */
int test_kernel_pack_modules(const struct test_kernel *kernel, struct buf *out, struct error *err);
void test_kernel_free(struct test_kernel *kernel);
/* "ROLE-HASH". */
char *name_content(const char *role, const struct buf *content) NEVER_NULL;

/* drive.c */
/* Starts as { 0 }, but for the first four. */
struct machine {
	const char *name;
	/* Has machine_serve() called there. If the call has "reboots", the reply may be lost. */
	int (*call)(struct machine *machine, const json_t *call, const struct buf *payload,
		    json_t *reply, struct error *err);
	const struct sink *sink; /* for activity() and notice(); may be NULL */
	json_t *owner;		 /* to whom the machine belongs meanwhile; NULL for this process */
	/*
	 * From machine_survey(): "testing" (a test kernel runs), "free" bytes in the
	 * store, and "default" as survey_machine() gives it. With a ledger: "owner", "idle" seconds
	 * and "pieces". Each plan adds to "wanted", {piece: bytes}, what it would copy.
	 */
	json_t *status;
};

int machine_survey(struct machine *machine, struct error *err);
/* Fails if, by the survey, the machine belongs to another kgauge that may be alive. */
int machine_check_owner(const struct machine *machine, struct error *err);
/* Copies what the last survey did not find there, has the kernel booted once, and reboots. */
int machine_boot(struct machine *machine, const struct test_kernel *kernel, struct error *err);
/*
 * After that reboot, and within the boot time-out, or the machine reboots again. Starts its
 * watchdog. Fails with by_kernel if another kernel came up.
 */
int machine_arrive(struct machine *machine, const struct test_kernel *kernel, struct error *err);
/* Reboots into the default kernel. Without `force`, not while anyone measures there. */
int machine_leave(struct machine *machine, bool force, struct error *err);
/* Back on the default kernel: adds what is left of the last test boot's kernel log. */
void machine_add_remains(struct machine *machine, struct buf *log);
/* On the default kernel: undoes all that the ledger lists. */
int machine_remove(struct machine *machine, struct error *err);
int machine_read_config(struct machine *machine, struct buf *config, struct error *err);
void machine_free(struct machine *machine);

/* plan.c. Each needs a survey. */
/* Refuses what could not boot there, and sets kernel->plan. Its "via" is the way. */
int machine_plan(const struct machine *machine, const struct request *request,
		 const struct side *side, struct test_kernel *kernel, struct error *err);
/* Adds the lines that the list lacks. The kernel is planned, or NULL if it is yet to be built. */
int machine_list_changes(const struct machine *machine, const struct request *request,
			 const struct side *side, const struct test_kernel *kernel,
			 struct strv *changes, struct error *err);
void machine_add_findings(const struct machine *machine, struct doctor *doctor);
