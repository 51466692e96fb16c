#include "watched.h"

#include <stdlib.h>

#include "base/text.h"

static bool take_hash(const char *path, struct watched_file *file)
{
	return !stat(path, &file->status) && S_ISREG(file->status.st_mode) &&
	       !file_sha256(path, file->hash);
}

const char *watched_add(struct watched *watched, const char *path, bool is_program)
{
	struct watched_file file = { .is_program = is_program };

	for (size_t i = 0; i < watched->count; i++) {
		if (text_equal(watched->files[i].path, path))
			return watched->files[i].hash;
	}
	if (!path || !take_hash(path, &file))
		return NULL;
	file.path = xstrdup(path);
	*array_push(watched->files, watched->count) = file;
	return watched->files[watched->count - 1].hash;
}

static bool is_untouched(const struct stat *then, const struct stat *now)
{
	return now->st_ino == then->st_ino && now->st_size == then->st_size &&
	       now->st_ctim.tv_sec == then->st_ctim.tv_sec &&
	       now->st_ctim.tv_nsec == then->st_ctim.tv_nsec;
}

static bool is_unchanged(struct watched_file *file)
{
	struct watched_file now;

	/* A program that is gone makes a failed sample, which pools nothing. */
	if (stat(file->path, &now.status))
		return file->is_program;
	if (is_untouched(&file->status, &now.status))
		return true;
	if (!take_hash(file->path, &now) || !text_equal(now.hash, file->hash))
		return false;
	file->status = now.status;
	return true;
}

int watched_check(struct watched *watched, struct error *err)
{
	for (size_t i = 0; i < watched->count; i++) {
		const struct watched_file *file = &watched->files[i];

		if (!is_unchanged(&watched->files[i]))
			return error_set(
				err, FAULT_UNABLE,
				"%s changed during the run, and results of two %s are never pooled; put the old one back, or start a new run%s",
				file->path, file->is_program ? "programs" : "inputs",
				file->is_program
					? ""
					: ". If the workload writes to it, let a set-up step make a copy to work on");
	}
	return 0;
}

void watched_free(struct watched *watched)
{
	for (size_t i = 0; i < watched->count; i++)
		free(watched->files[i].path);
	free(watched->files);
	*watched = (struct watched){ 0 };
}
