/*
 * --here: test kernels on the machine that kgauge itself runs on.
 *
 * The user's command goes as far as its first boot, and then hands the campaign to a systemd unit.
 * In each boot the unit runs `kgauge resume`, on root's copies of all that it needs. That measures
 * if the right kernel is up, and otherwise reboots and ends as if it had been interrupted.
 */
#pragma once

#include "suite/request.h"

#define HERE_STATE "/var/lib/kgauge-here"
#define HERE_LOG HERE_STATE "/log"
#define HERE_STOP_FILE HERE_STATE "/stop"
#define HERE_STOP_WORD "kgauge.stop" /* on the kernel's command line */
#define HERE_UNIT "kgauge-here.service"
#define HERE_REPORTS "reports" /* in the store */

/* Whether the unit started this process. */
bool here_is_unit(void);
/* Whether the last interruption means that the campaign needs a reboot to go on. */
bool here_awaits_boot(void);
/* Since that time or the hand-over, whichever was later, with the reboots. 0 outside the unit. */
double here_seconds_spent(double started);

/* Refuses what could not work, and adds a line for each change. Changes nothing. */
int here_list_changes(const struct request *request, struct strv *changes, struct error *err);
int here_read_config(struct buf *config, struct error *err);
/* A test kernel may crash under a build, or spoil it. So on one, the unit reboots first. */
int here_before_build(struct error *err);

/* Paths are absolute, and have no symlink in them. */
struct handover {
	const char *id; /* of the campaign or bisect */
	const struct request *request;
	const char *store;
	struct strv stored;  /* its directories, relative to the store */
	const char *repo;    /* if there are builds to come; else NULL */
	const char *report;  /* in HERE_REPORTS */
	const char *output;  /* for a second copy of it, or NULL */
	struct strv options; /* for `resume` */
};

/* Makes the copies, and starts the unit. */
int here_hand_over(const struct handover *handover, struct error *err);
/* The unit's two commands. The first becomes `kgauge resume`, unless that is not to run. */
int here_unit_start(struct error *err);
int here_unit_end(void (*notice)(const char *text), struct error *err);

/* Each of these two does nothing unless the unit has that campaign. */
/* If it has ended, or is to `stop` now, brings its results back to the store. Never reboots. */
int here_recall(const char *id, bool stop, void (*notice)(const char *text), struct error *err);
/* After that: reboots if a test kernel runs, so that the unit can remove the rest. */
int here_leave(const char *id, void (*notice)(const char *text), struct error *err);
