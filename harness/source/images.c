/* The cache of kernel images, each with its config, modules and fingerprint. */
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/file.h"
#include "work.h"

#define MOST_IMAGES SIDES_MAX /* also a few bisects of a kernel release, of some 15 steps each */
#define IMAGE_FILE "image"
#define MODULES_DIRECTORY "modules"
#define FINGERPRINT_FILE "fingerprint"

bool images_find(const struct builds *builds, const char *key, struct build *build)
{
	auto_free char *directory = xasprintf("%s/images/%s", builds->root, key);
	auto_free char *modules = path_under(directory, MODULES_DIRECTORY);
	auto_free char *fingerprint = path_under(directory, FINGERPRINT_FILE);

	/* The time of last use decides which are dropped. */
	if (utimensat(AT_FDCWD, directory, NULL, 0))
		return false;
	build->kernel = path_under(directory, IMAGE_FILE);
	build->modules = dir_exists(modules) ? xstrdup(modules) : NULL;
	build->fingerprint = file_read_text(fingerprint);
	return true;
}

static void drop_least_used(const char *cache)
{
	auto_free char *oldest = NULL;
	auto_strv names = { 0 };
	time_t oldest_time = 0;

	dir_list(cache, &names);
	for (size_t i = 0; names.count >= MOST_IMAGES && i < names.count; i++) {
		auto_free char *path = path_under(cache, names.items[i]);
		struct stat status;

		if (stat(path, &status) || (oldest && status.st_mtime >= oldest_time))
			continue;
		free(oldest);
		oldest = xstrdup(path);
		oldest_time = status.st_mtime;
	}
	if (oldest)
		dir_remove_all(oldest);
}

/* An image may be a link, but the links among modules lead to whole build directories. */
static int copy(const char *from, const char *directory, const char *name, struct error *err)
{
	auto_free char *to = path_under(directory, name);

	return from ? work_copy("-RH", from, to, err) : 0;
}

/* With O=, it lies at the top of the output directory, and not of the checkout. */
static char *find_config(const struct builds *builds, const char *image)
{
	char *directory = path_directory(image);

	while (strlen(directory) >= strlen(builds->output)) {
		auto_free char *config = path_under(directory, ".config");
		auto_free char *below = directory;

		if (file_exists(config))
			return xstrdup(config);
		directory = path_directory(below);
	}
	free(directory);
	return NULL;
}

/* NULL unless the build makes some. Those at an absolute path are the same for every commit. */
static char *find_modules(const struct builds *builds)
{
	const char *given = builds->side->modules;
	auto_free char *staged = path_under(builds->output, LINUX_MODULES);

	if (builds->recipe.is_linux)
		return dir_exists(staged) ? xstrdup(staged) : NULL;
	return given && *given != '/' ? path_under(builds->output, given) : NULL;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void add_fingerprint(const char *path, struct buf *all)
{
	auto_free char *fingerprint = file_fingerprint(path);

	/* What cannot be read is like nothing else. */
	buf_printf(all, "%s %s\n", path_basename(path), fingerprint ? fingerprint : path);
}

/* Only of our own build do we know that the image holds just vmlinux. */
static int write_fingerprint(const struct builds *builds, const char *image, char *modules,
			     const char *directory, struct error *err)
{
	auto_free char *vmlinux = path_under(builds->output, "vmlinux");
	FTS *walk = modules ? fts_open((char *[]){ modules, NULL },
				       FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name)
			    : NULL;
	auto_buf all = { 0 }, line = { 0 };
	auto_free char *hash = NULL;

	add_fingerprint(builds->recipe.is_linux && file_exists(vmlinux) ? vmlinux : image, &all);
	for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
		if (entry->fts_info == FTS_F)
			add_fingerprint(entry->fts_path, &all);
	}
	if (walk)
		fts_close(walk);
	hash = short_hash(all.data);
	buf_puts(&line, hash);
	return work_write(directory, FINGERPRINT_FILE, &line, err);
}

int images_keep(const struct builds *builds, const char *key, struct build *build,
		struct error *err)
{
	const struct side *side = builds->side;
	auto_free char *image = path_under(builds->output, side->kernel);
	auto_free char *modules = find_modules(builds);
	auto_free char *config = find_config(builds, image);
	auto_free char *cache = path_under(builds->root, "images");
	auto_free char *partial = path_under(builds->root, "partial");
	auto_free char *whole = path_under(cache, key);
	int ret;

	if (!file_exists(image) || (modules && !dir_exists(modules))) {
		build->failure = xasprintf("the build left no %s",
					   file_exists(image) ? side->modules : side->kernel);
		return 0;
	}
	drop_least_used(cache);
	dir_remove_all(partial);
	if (write_fingerprint(builds, image, modules, partial, err) ||
	    copy(image, partial, IMAGE_FILE, err) ||
	    copy(config, partial, IMAGE_FILE ".config", err) ||
	    copy(modules, partial, MODULES_DIRECTORY, err))
		return -1;
	syncfs(builds->lock_fd);
	ret = dir_make_all(cache);
	if (!ret && (rename(partial, whole) || !images_find(builds, key, build)))
		ret = -errno;
	return ret ? work_cannot_use(cache, -ret, err) : 0;
}
