/* The machine's own files and programs. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "serve.h"
#include "util/file.h"
#include "util/paths.h"
#include "util/spawn.h"
#include "util/text.h"

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define PROGRAM_TIMEOUT_SECONDS 1800
#define QUOTED_LINES 8

bool system_has(const char *path)
{
	auto_free char *real = sysroot_path("%s", path);
	struct stat status;

	return !lstat(real, &status);
}

static char *find_program(const char *name)
{
	auto_strv directories = { 0 };

	strv_split(&directories, SYSTEM_PATH, ":");
	for (size_t i = 0; i < directories.count; i++) {
		auto_free char *path = sysroot_path("%s/%s", directories.items[i], name);

		if (!access(path, X_OK))
			return xstrdup(path);
	}
	return NULL;
}

bool system_has_program(const char *name)
{
	auto_free char *path = find_program(name);

	return path != NULL;
}

int system_run_with(const struct strv *words, const struct buf *input, char **output,
		    struct error *err)
{
	CLEANUP(transcript_free) struct transcript said = { 0 };
	auto_free char *program = find_program(words->items[0]), *how = NULL, *lines = NULL;
	auto_strv argv = { 0 }, env = { 0 };

	if (!program)
		return error_set(err, FAULT_UNABLE, "it lacks the program %s; install that",
				 words->items[0]);
	strv_add(&argv, program);
	for (size_t i = 1; i < words->count; i++)
		strv_add(&argv, words->items[i]);
	strv_split(&env, "LC_ALL=C PATH=" SYSTEM_PATH, " ");
	if (spawn_and_wait(&(struct spawn){ .argv = &argv, .env = &env, .directory = "/" }, input,
			   PROGRAM_TIMEOUT_SECONDS, &said, err))
		return -1;
	if (!said.status) {
		if (output)
			*output = xstrdup(said.out.len ? text_trim(said.out.data) : "");
		return 0;
	}
	how = child_describe_status(said.status);
	lines = text_last_lines(buf_str(&said.err), said.err.len, QUOTED_LINES, "  | ");
	text_trim(lines);
	return error_set(err, FAULT_UNABLE, "%s failed with %s%s%s", words->items[0], how,
			 *lines ? "\n" : "", lines);
}

int system_run(char **output, struct error *err, const char *program, ...)
{
	auto_strv words = { 0 };
	va_list args;

	strv_add(&words, program);
	va_start(args, program);
	for (const char *word; (word = va_arg(args, const char *));)
		strv_add(&words, word);
	va_end(args);
	return system_run_with(&words, NULL, output, err);
}

int system_check(int result, const char *verb, const char *path, struct error *err)
{
	if (!result)
		return 0;
	return error_set(err, FAULT_UNABLE, "cannot %s %s: %s%s", verb, path, strerror(-result),
			 result == -ENOSPC ? "; free some space there" : "");
}

int system_write(const char *path, const void *bytes, size_t len, struct error *err)
{
	auto_free char *named = sysroot_path("%s", path);
	auto_free char *real = realpath(named, NULL);

	return system_check(file_replace(real ? real : named, bytes, len), "write", path, err);
}

int system_remove(const char *path, struct error *err)
{
	auto_free char *real = sysroot_path("%s", path);

	if (!unlink(real) || errno == ENOENT)
		return 0;
	return system_check(errno == EISDIR ? dir_remove_all(real) : -errno, "remove", path, err);
}

json_int_t system_free_bytes(const char *path)
{
	auto_free char *real = sysroot_path("%s", path);
	struct statvfs space;

	return statvfs(real, &space) ? 0 : (json_int_t)(space.f_bavail * space.f_frsize);
}

bool system_is_testing(void)
{
	auto_free char *cmdline = sysroot_read("/proc/cmdline");

	return cmdline && text_is_one_of(TEST_BOOT_MARK, cmdline);
}
