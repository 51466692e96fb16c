/*
 * Root's copies of what a campaign runs. The unit has a mount namespace in which they lie over the
 * directories that other users can write to. So every path keeps its meaning, and a file that was
 * not copied is missing, rather than run from where it can be changed.
 */
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "parts.h"
#include "target/bundle/mirror.h"
#include "target/qemu/qemu.h"
#include "util/file.h"
#include "util/paths.h"
#include "util/text.h"

#define MOST_LINKS 40			  /* the kernel's limit */
#define AROUND_NAMES " \t\n'\"=<>|;&(),:" /* in a script, an option or a variable */
#define EVERY_NAME PATH_MAX		  /* as the depth of a guarded path */

/* All of /home counts, since a home may be unmounted or locked while nobody is logged in. */
static bool is_open_to_others(const char *path, const struct stat *status)
{
	return !S_ISLNK(status->st_mode) &&
	       (status->st_uid || (status->st_mode & (S_IWGRP | S_IWOTH)) ||
		text_equal(path, "/home"));
}

bool path_is_roots(const char *path)
{
	auto_strv ways = { 0 };

	strv_add(&ways, path);
	for (size_t i = 0; i < ways.count && i <= MOST_LINKS; i++) {
		for (auto_free char *at = xstrdup(ways.items[i]);;) {
			auto_free char *parent = path_directory(at);
			char target[PATH_MAX] = "";
			struct stat status;

			if (lstat(at, &status) ? errno == EACCES : is_open_to_others(at, &status))
				return false;
			if (readlink(at, target, sizeof(target) - 1) > 0)
				strv_take(&ways, path_under(parent, target));
			if (strlen(parent) >= strlen(at))
				break;
			strcpy(at, parent); // NOLINT(clang-analyzer-security.*): it is shorter
		}
	}
	return ways.count <= MOST_LINKS;
}

static int require_roots(const char *path, const char *remedy, struct error *err)
{
	if (path_is_roots(path))
		return 0;
	return error_set(err, FAULT_UNABLE,
			 "another user can write to %s or to a directory above it, so root would "
			 "not run it after a reboot; %s",
			 path, remedy);
}

/* Where the builds go, or a directory above that. */
static const char *find_work(const struct request *request)
{
	const char *places[] = { json_get_text(request->build, "work"), getenv("XDG_CACHE_HOME"),
				 getenv("HOME") };

	for (size_t i = 0; request->build && i < ARRAY_SIZE(places); i++) {
		if (places[i] && *places[i] == '/')
			return places[i];
	}
	return "/";
}

int copies_check(const struct request *request, struct error *err)
{
	static const char *const own[] = { HERE_STATE, MACHINE_STATE, MACHINE_STORE,
					   MACHINE_UNITS };
	auto_free char *program = realpath("/proc/self/exe", NULL);
	auto_linkage linkage = { 0 };

	if (getenv("KGAUGE_BUNDLE"))
		return error_set(err, FAULT_UNABLE,
				 "a bundled kgauge cannot copy itself; build or install it here");
	for (size_t i = 0; i < ARRAY_SIZE(own); i++) {
		if (require_roots(own[i], "mend that with chown and chmod", err))
			return -1;
	}
	/* The unit loads these before it can hide anything. */
	linkage_read(program ? program : "", &linkage);
	for (size_t i = 0; i < linkage.nr_libraries; i++) {
		if (require_roots(linkage.libraries[i].path,
				  "build kgauge against the system's libraries", err))
			return -1;
	}
	return require_roots(find_work(request),
			     "build elsewhere, as with --work /var/cache/kgauge", err);
}

/* Made now, it hides the real one later. */
static int make_stand_in(const char *directory, struct error *err)
{
	auto_free char *copy = xasprintf(HERE_COPIES "%s", directory);

	return system_check(dir_make_all(copy), "make", copy, err);
}

/*
 * A word that may be a path. A relative directory is taken only from a search path, as any word may
 * be one by chance. /tmp and its like are named as places for scratch files, and stay what they
 * are.
 */
static int add_word(struct mirror *mirror, const char *word, const char *directory,
		    bool is_search_path, struct error *err)
{
	auto_free char *path = path_under(directory, word), *parent = path_directory(path);
	auto_free char *real = realpath(file_exists(path) ? path : parent, NULL);
	struct stat status;

	if (!*word || !real || path_is_kernel_made(real) || text_after(real, "/run/") ||
	    path_is_roots(path) || stat(real, &status))
		return 0;
	if (S_ISREG(status.st_mode))
		return file_exists(path) ? mirror_add(mirror, path, err) : 0;
	if (!S_ISDIR(status.st_mode) || (status.st_mode & S_ISVTX) ||
	    (*word != '/' && !is_search_path))
		return 0;
	return file_exists(path) ? mirror_add(mirror, path, err) : make_stand_in(real, err);
}

/* Whatever the texts in it name. */
// NOLINTNEXTLINE(misc-no-recursion): jansson bounds the depth
static int add_named(struct mirror *mirror, const char *key, json_t *json, const char *directory,
		     struct error *err)
{
	const char *text = json_string_value(json), *name;
	auto_strv words = { 0 };
	json_t *value;

	if (text_is_one_of(key, "name description source kernel modules append"))
		return 0;
	json_object_foreach(json, name, value) {
		if (add_named(mirror, name, value, directory, err))
			return -1;
	}
	for (size_t i = 0; i < json_array_size(json); i++) {
		if (add_named(mirror, key, json_array_get(json, i), directory, err))
			return -1;
	}
	if (!text)
		return 0;
	strv_add(&words, text);
	strv_split(&words, text, AROUND_NAMES);
	for (size_t i = 0; i < words.count; i++) {
		if (add_word(mirror, words.items[i], directory,
			     strstr(key, "PATH") || strstr(text, "PATH="), err))
			return error_prefix(err, "cannot copy %s: ", words.items[i]);
	}
	return 0;
}

static int add_modules(struct mirror *mirror, char *top, struct error *err)
{
	FTS *walk = fts_open((char *[]){ top, NULL }, FTS_LOGICAL | FTS_XDEV, NULL);
	int ret = 0;

	for (FTSENT *entry; walk && !ret && (entry = fts_read(walk));) {
		if (entry->fts_level && text_is_one_of(entry->fts_name, "build source"))
			fts_set(walk, entry, FTS_SKIP);
		else if (entry->fts_info == FTS_F && !path_is_roots(entry->fts_path) &&
			 (strstr(entry->fts_name, ".ko") ||
			  text_after(entry->fts_name, "modules.")))
			ret = mirror_add(mirror, entry->fts_path, err);
	}
	if (walk)
		fts_close(walk);
	return ret;
}

/* Its config is found by its neighbours, which stay behind. */
static int add_image(struct mirror *mirror, const char *path, struct error *err)
{
	auto_free char *real = realpath(path, NULL), *config = NULL;
	auto_free char *beside = xasprintf("%s.config", real ? real : path);
	auto_buf bytes = { 0 }, passed_over = { 0 };
	struct image header = { 0 };
	struct error not_x86;

	if (!real || path_is_roots(path))
		return 0;
	config = image_read(path, &header, &bytes, &not_x86)
			 ? file_read_text(beside)
			 : config_find(path, &header, &passed_over);
	free(header.release);
	free(header.banner);
	if (config)
		bundle_add_bytes(mirror->bundle, beside, FILE_PRIVATE, config, strlen(config));
	return mirror_add(mirror, path, err);
}

static void note_nothing(struct mirror *mirror, const char *path, const struct linkage *linkage)
{
	(void)mirror;
	(void)path;
	(void)linkage;
}

static struct mirror new_mirror(struct bundle *bundle)
{
	return (struct mirror){ .bundle = bundle,
				.root = "",
				.programs = HERE_HOME "/programs",
				.linked = note_nothing,
				.visited = json_object() };
}

/* In a bundle of its own, since the limits are meant for one kernel. */
static int copy_kernel(const char *directory, const struct side *side, struct error *err)
{
	auto_bundle bundle = bundle_new();
	auto_mirror mirror = new_mirror(bundle);
	auto_free char *image = path_under(directory, side->kernel);
	auto_free char *modules = side->modules ? path_under(directory, side->modules) : NULL;

	if (add_image(&mirror, image, err) || (modules && add_modules(&mirror, modules, err)))
		return -1;
	return bundle_write_tree(bundle, HERE_COPIES, err);
}

/* A clone leaves the hooks and settings behind. */
static int copy_repository(const char *repo, struct error *err)
{
	auto_free char *objects = path_under(repo, ".git/objects");
	auto_free char *copy = xasprintf(HERE_COPIES "%s/.git", repo);

	if (path_is_roots(objects))
		return 0;
	return system_run(NULL, err, "git", "clone", "--quiet", "--mirror", "--no-hardlinks",
			  "--dissociate", "--template=", "--", repo, copy, NULL);
}

static int copy_programs(const struct handover *handover, const struct strv *environment,
			 struct error *err)
{
	const struct request *request = handover->request;
	json_auto_t *texts = json_pack("[o]", suite_to_json(request->suite));
	auto_bundle bundle = bundle_new();
	auto_mirror mirror = new_mirror(bundle);

	for (size_t i = 0; i < request->nr_sides; i++)
		json_array_append_new(texts, side_to_json(&request->sides[i]));
	if (handover->repo)
		json_array_append_new(texts,
				      json_pack("[O?o]", json_object_get(request->build, "command"),
						json_from_strv(environment)));
	if (mirror_add_home(&mirror, HERE_HOME, err) ||
	    mirror_add_needs(&mirror, request, HERE_HOME, err) ||
	    add_named(&mirror, "", texts, request->directory, err))
		return -1;
	return bundle_write_tree(bundle, HERE_COPIES, err);
}

int copies_make(const struct handover *handover, const struct strv *environment, struct error *err)
{
	const struct request *request = handover->request;

	if (make_stand_in("/home", err) || make_stand_in(handover->store, err) ||
	    (handover->repo && copy_repository(handover->repo, err)) ||
	    copy_programs(handover, environment, err))
		return -1;
	for (size_t i = 0; i < request->nr_sides; i++) {
		if (copy_kernel(request->directory, &request->sides[i], err))
			return -1;
	}
	for (size_t i = 0; i < handover->stored.count; i++) {
		auto_free char *from = path_under(handover->store, handover->stored.items[i]);
		auto_free char *to = path_under(HERE_STORE, handover->stored.items[i]);

		if (copy_guarded(from, to, err))
			return -1;
	}
	return system_check(dir_make_all(HERE_STORE "/" HERE_REPORTS), "make", HERE_STORE, err);
}

static int cover(const char *copy, const char *path, struct error *err)
{
	return system_check(mount(copy, path, NULL, MS_BIND, NULL) ? -errno : 0,
			    "mount root's copy over", path, err);
}

/* From the top down, so the directory that holds a mount point is always root's. */
int copies_enter(const char *store, struct error *err)
{
	FTS *walk;
	int ret = 0;

	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL))
		return system_check(-errno, "make", "a mount namespace", err);
	walk = fts_open((char *[]){ (char[]){ HERE_COPIES }, NULL }, FTS_PHYSICAL | FTS_NOCHDIR,
			NULL);
	if (!walk)
		return system_check(-errno, "read", HERE_COPIES, err);
	for (FTSENT *entry; !ret && (entry = fts_read(walk));) {
		const char *path = entry->fts_path + strlen(HERE_COPIES);
		struct stat status;

		if (entry->fts_info == FTS_DP || !*path || lstat(path, &status) ||
		    !is_open_to_others(path, &status))
			continue;
		ret = cover(entry->fts_path, path, err);
		fts_set(walk, entry, FTS_SKIP);
	}
	fts_close(walk);
	return ret ? -1 : cover(HERE_STORE, store, err);
}

/* Returns 0 or -errno. */
static int copy_file(int from_fd, const char *to)
{
	auto_free char *directory = path_directory(to);
	auto_close int directory_fd = dir_make_guarded(directory, EVERY_NAME), fd = -1;
	struct stat status;
	ssize_t sent = 1;

	if (directory_fd < 0 || fstat(from_fd, &status))
		return directory_fd < 0 ? directory_fd : -errno;
	fd = file_create_at(directory_fd, path_basename(to), O_WRONLY,
			    status.st_mode & FILE_PUBLIC);
	while (fd >= 0 && sent > 0)
		sent = sendfile(fd, from_fd, NULL, INT_MAX);
	return fd < 0 ? fd : sent < 0 ? -errno : 0;
}

// NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth
int copy_guarded(const char *from, const char *to, struct error *err)
{
	auto_close int fd = file_open_guarded(from, EVERY_NAME);
	auto_strv names = { 0 };
	int ret = fd == -EISDIR ? dir_list(from, &names) : fd < 0 ? fd : copy_file(fd, to);

	if (ret)
		return error_set(err, FAULT_UNABLE, "cannot copy %s to %s: %s", from, to,
				 file_strerror(-ret));
	for (size_t i = 0; i < names.count; i++) {
		auto_free char *source = path_under(from, names.items[i]);
		auto_free char *destination = path_under(to, names.items[i]);

		if (copy_guarded(source, destination, err))
			return -1;
	}
	return 0;
}
