/* The parts of --here. */
#pragma once

#include "target/here.h"
#include "target/machine/serve.h"

#define HERE_COPIES HERE_STATE "/root" /* files, at the paths that they have */
#define HERE_HOME "/.kgauge"	       /* kgauge itself, among those */
#define HERE_PROGRAM HERE_COPIES HERE_HOME "/kgauge"
#define HERE_STORE HERE_STATE "/results"
#define REBOOTS_TO_END 2 /* the first may still find a one-time entry */

/*
 * unit.c. What lasts from boot to boot: the members of struct handover; when it "began"; the
 * "environment"; the "reboots" made, the "most_reboots", and the "starts" since the last; the boot
 * "left" by it; the test "boot" under way; and whether it has "ended" and its results are
 * "delivered".
 */
/* NULL if there is no campaign, or this user cannot read it. */
json_t *here_state(void);
/* It is on the disk when this returns. */
int here_save(struct error *err);
bool here_is_stopped(void);
/* Whether the text is the id of the present boot. */
bool is_this_boot(const char *id);

/* boot.c */
/* Surveys this machine. Free it even after an error. */
int here_open(struct machine *machine, struct error *err);
int here_return_to_default(struct error *err);
/*
 * For a test boot that has ended without a shutdown, by its record and by what is left of its log:
 * why its kernel is to blame, or NULL if a power cut would explain it as well.
 */
const char *here_find_blame(const json_t *boot, const char *remains);

/* copies.c */
/* Whether nobody but root can change what the absolute path leads to. It need not exist. */
bool path_is_roots(const char *path);
/* Fails if something is not root's, and cannot be copied either. */
int copies_check(const struct request *request, struct error *err);
int copies_make(const struct handover *handover, const struct strv *environment, struct error *err);
/* From now on, this process sees the copies in place of whatever is not root's. */
int copies_enter(const char *store, struct error *err);
/* A file, or a directory with its content. Follows only root's symlinks, on either side. */
int copy_guarded(const char *from, const char *to, struct error *err);
