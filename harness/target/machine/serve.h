/* The parts of machine_serve(). Paths are the machine's own; each use goes through the sysroot. */
#pragma once

#include "machine.h"

/* system.c */
bool system_has(const char *path);
/* Only in the system's directories: sudo's PATH varies, and a sysroot must not reach our own. */
bool system_has_program(const char *name);
/* The arguments end with NULL. Fails, quoting it, unless it succeeds. `output` may be NULL. */
int system_run(char **output, struct error *err, const char *program, ...)
	__attribute__((sentinel));
int system_run_with(const struct strv *words, const struct buf *input, char **output,
		    struct error *err);
/* For a result of 0 or -errno. */
int system_check(int result, const char *verb, const char *path, struct error *err);
int system_write(const char *path, const void *bytes, size_t len, struct error *err);
/* A file, a link or a whole directory, if it is there. */
int system_remove(const char *path, struct error *err);
json_int_t system_free_bytes(const char *path);
bool system_is_testing(void);

/*
 * ledger.c. What kgauge has changed, saved before each change, so that any later kgauge can undo
 * it: "owner", "seen", "default" (the survey), "made" (paths), "pieces" (least recently used
 * first), "ways" (each as it was before its first use), and "boot" (the last: "via", "time", "id").
 */
/* *ledger is NULL if there is none. */
int ledger_load(json_t **ledger, struct error *err);
int ledger_save(json_t *ledger, struct error *err);
/* Before making the path. Fails if it exists and is not ours. */
int ledger_note(json_t *ledger, const char *path, struct error *err);
/* Does nothing if it exists. */
int ledger_make_directory(json_t *ledger, const char *path, struct error *err);
int ledger_write(json_t *ledger, const char *path, const void *bytes, size_t len,
		 struct error *err);
/* Removes what was made, and then the ledger. */
int ledger_undo(const json_t *ledger, struct error *err);

/* survey.c */
/*
 * The running kernel's "release", "cmdline", "root_drivers" and "initrd_bytes"; the "releases" that
 * have modules; the "initramfs" tool and the "watchdog" driver, if any; "secure_boot", "lockdown";
 * and "ways", each with an "obstacle" or else with what its survey() set.
 */
json_t *survey_machine(void);

/* store.c */
/* Marks the plan's pieces as used, and removes the oldest beyond its "keep". */
int store_make_room(json_t *ledger, const json_t *plan, struct error *err);
/* The role is "image", "modules" or "initrd". An initrd without bytes is made here. */
int store_put(const json_t *ledger, const json_t *plan, const char *role, const struct buf *bytes,
	      struct error *err);
/* NULL if the plan has none. */
char *store_path(const json_t *plan, const char *role);
/* Removes our links in /lib/modules. Then links the plan's release, unless that name is taken. */
int store_link_modules(const json_t *plan, struct error *err);

/* ways.c */
struct way {
	const char *name;
	/* Fails with the obstacle. Sets "changes" for people, and any "directory" that it fills. */
	int (*survey)(json_t *facts, struct error *err);
	/* Makes the plan's kernel the next to boot, once. */
	int (*arm)(json_t *ledger, const json_t *facts, const json_t *plan, struct error *err);
	bool (*is_armed)(const json_t *facts);
	/* Also undoes what the ledger's paths do not cover. */
	int (*disarm)(const json_t *facts, struct error *err);
	const char *verb; /* for systemctl */
};

const struct way *way_find(const char *name);

/* guard.c */
/* Sets up the unit that watches over the plan's boot until guard_hand_over(). */
int guard_install(json_t *ledger, const json_t *plan, struct error *err);
/* In the test boot: calls off its reboot, and has systemd feed the watchdog from now on. */
int guard_hand_over(json_t *ledger, const json_t *plan, struct error *err);
#define GUARD_LOG MACHINE_STATE "/dmesg" /* of a boot that it ended */
