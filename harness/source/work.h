/* What the files of this folder share. */
#pragma once

#include "source/builds.h"

/* work.c: the work directory, and the commands that run in it. */
int work_claim(struct builds *builds, struct error *err);
int work_cannot_use(const char *path, int errnum, struct error *err);
/* Makes the directory if it must. The file is for this user alone. */
int work_write(const char *directory, const char *name, const struct buf *text, struct error *err);
int work_copy(const char *how, const char *from, const char *to, struct error *err);
char *short_hash(const char *text) NEVER_NULL;
/* Runs a shell script in the checkout, into WORK/logs. If it fails, that is build->failure. */
int work_run(const struct builds *builds, const char *what, const char *commit, const char *script,
	     struct build *build, struct error *err);

/* images.c: the cache, WORK/images/KEY/. */
bool images_find(const struct builds *builds, const char *key, struct build *build);
int images_keep(const struct builds *builds, const char *key, struct build *build,
		struct error *err);

/* linux.c */
#define LINUX_MODULES "staged-modules" /* in the output directory */
int linux_default_config(struct builds *builds, const struct request *request, const char *commit,
			 struct buf *config, struct error *err);
/* Of the commit that is checked out. */
int linux_build(const struct builds *builds, const char *commit, struct build *build,
		struct error *err);
/* Lines such as "CONFIG_X: y -> n", from the config that was given to that of the image. */
json_t *linux_config_changes(const struct buf *given, const char *image);
