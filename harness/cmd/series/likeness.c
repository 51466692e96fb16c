/*
 * A program is whatever the suite opens in the checkout, since a script or a data file counts as
 * much as a binary. So the suite runs once, unmeasured, while inotify watches. In doubt it differs.
 */
#include <ctype.h>
#include <fts.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "series.h"
#include "util/file.h"
#include "util/log.h"
#include "util/text.h"

#define DIRECTORY "directory"
#define LARGEST_SEARCHED ((size_t)256 << 20)
#define READ_EVENTS (IN_ACCESS | IN_CLOSE_NOWRITE)

static char *kind_of(const FTSENT *entry)
{
	char target[PATH_MAX];
	ssize_t len = readlink(entry->fts_path, target, sizeof(target));

	if (len >= 0)
		return xasprintf("link to %.*s", (int)len, target);
	if (entry->fts_info == FTS_D)
		return xstrdup(DIRECTORY);
	return xstrdup(entry->fts_statp->st_mode & S_IXUSR ? "program" : "file");
}

/* Paths start with a slash, and the checkout itself is "". */
static json_t *list_entries(char *checkout)
{
	FTS *walk = fts_open((char *[]){ checkout, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	json_t *entries = json_object();

	for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
		auto_free char *kind = entry->fts_info == FTS_DP ? NULL : kind_of(entry);

		if (kind)
			json_object_set_new_nocheck(entries, entry->fts_path + strlen(checkout),
						    json_string_nocheck(kind));
	}
	if (walk)
		fts_close(walk);
	return entries;
}

static json_t *fingerprint_of(const char *checkout, const char *name)
{
	auto_free char *path = xasprintf("%s%s", checkout, name);
	auto_free char *fingerprint =
		dir_exists(path) ? xstrdup(DIRECTORY) : file_fingerprint(path);

	return json_text(fingerprint);
}

static int drop_description(void *context, size_t side, struct run *description,
			    const char *config_text, struct error *err)
{
	(void)context, (void)side, (void)config_text, (void)err;
	run_free(description);
	return 0;
}

static int drop_sample(void *context, size_t side, size_t series, struct sample *sample,
		       const struct artifacts *artifacts, struct error *err)
{
	(void)context, (void)side, (void)series, (void)sample, (void)artifacts, (void)err;
	return 0;
}

static void drop_text(void *context, const char *text)
{
	(void)context, (void)text;
}

static int run_suite_once(const struct request *request, struct error *err)
{
	const struct sink sink = { .begin = drop_description,
				   .sample = drop_sample,
				   .notice = drop_text };
	struct session *session;
	int ret = session_open(request, NULL, &sink, &session, err);

	if (!ret)
		ret = session_run(session, &(struct job){ .nr_sides = 1, .nr_rounds = 1 }, err);
	session_close(session);
	return ret;
}

/* Adds {path: events} for each. Returns false if some were lost. */
static bool read_events(int fd, const struct strv *directories, json_t *seen)
{
	_Alignas(struct inotify_event) char bytes[1 << 16];

	for (ssize_t len; (len = read(fd, bytes, sizeof(bytes))) > 0;) {
		const struct inotify_event *event;

		for (char *at = bytes; at < bytes + len; at += sizeof(*event) + event->len) {
			auto_free char *path = NULL;

			event = (const void *)at;
			if (event->wd < 1 || (size_t)event->wd > directories->count)
				return false;
			path = xasprintf("%s%s%s", directories->items[event->wd - 1],
					 event->len ? "/" : "", event->len ? event->name : "");
			json_object_set_new_nocheck(
				seen, path,
				json_integer(json_get_int(seen, path, 0) | event->mask));
		}
	}
	return true;
}

/* Of the commit that is in place. Leaves likeness->used NULL if it cannot tell. */
static int watch_suite(struct likeness *likeness, const char *checkout,
		       const struct request *request, struct error *err)
{
	auto_close int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	json_auto_t *seen = json_object();
	auto_strv directories = { 0 };
	const char *name;
	json_t *value;

	json_decref(likeness->used);
	likeness->used = NULL;
	json_object_foreach(likeness->entries, name, value) {
		auto_free char *path = xasprintf("%s%s", checkout, name);

		if (!text_equal(json_string_value(value), DIRECTORY))
			continue;
		strv_add(&directories, name);
		if (inotify_add_watch(fd, path, READ_EVENTS | IN_MODIFY | IN_OPEN) !=
		    (int)directories.count)
			return 0;
	}
	if (run_suite_once(request, err))
		return -1;
	if (!read_events(fd, &directories, seen))
		return 0;
	likeness->used = json_object();
	json_object_foreach(seen, name, value) {
		json_int_t events = json_integer_value(value);
		bool is_output = events & IN_MODIFY && !(events & READ_EVENTS);

		if (!is_output && json_object_get(likeness->entries, name))
			json_object_set_new_nocheck(likeness->used, name,
						    fingerprint_of(checkout, name));
	}
	if (json_object_size(likeness->used))
		return 0;
	return error_set(err, FAULT_INPUT,
			 "the suite opens nothing in a commit's checkout, so every side would run "
			 "the same; name what is built by its path there, as ./program");
}

/* A look at whether a file exists opens nothing, but the program must have its name, or a stem. */
static bool may_look_for(const struct likeness *likeness, const char *checkout,
			 const struct request *request, const char *name)
{
	const char *base = path_basename(name), *path;
	auto_free char *directory = xstrndup(name, (size_t)(base - name - 1));
	json_auto_t *stored = request_to_json(request);
	auto_buf text = { 0 };
	size_t len = 0;
	json_t *value;

	while (isalpha((unsigned char)base[len]))
		len++;
	json_print(json_object_get(stored, "suite"), true, &text);
	json_print(json_object_get(stored, "sides"), true, &text);
	json_object_foreach(likeness->used, path, value) {
		auto_free char *whole = xasprintf("%s%s", checkout, path);

		if (!dir_exists(whole) && file_read(whole, LARGEST_SEARCHED, &text))
			return true;
	}
	return json_object_get(likeness->used, directory) || memmem(text.data, text.len, base, len);
}

/* Whether an entry that the first list has, and the second lacks or has otherwise, may matter. */
static bool entries_matter(const struct likeness *likeness, const char *checkout,
			   const struct request *request, json_t *these, const json_t *those)
{
	const char *name;
	json_t *kind;

	json_object_foreach(these, name, kind) {
		if (json_equal(kind, json_object_get(those, name)) || text_after(name, "/.git/"))
			continue;
		if (text_after(json_string_value(kind), "link") ||
		    json_object_get(likeness->used, name) ||
		    may_look_for(likeness, checkout, request, name))
			return true;
	}
	return false;
}

static bool contents_differ(const struct likeness *likeness, const char *checkout)
{
	const char *name;
	json_t *before;

	json_object_foreach(likeness->used, name, before) {
		json_auto_t *now = fingerprint_of(checkout, name);

		if (!json_equal(now, before)) {
			log_debug("series: the suite opens .%s, which has changed", name);
			return true;
		}
	}
	return false;
}

static int checkout_differs(struct likeness *likeness, struct builds *builds,
			    const struct request *request, const char *commit, json_t *entries,
			    bool *differs, struct error *err)
{
	const char *checkout = builds->checkout;
	CLEANUP(build_free) struct build built = { 0 };

	*differs = contents_differ(likeness, checkout);
	if (!*differs && !likeness->is_exact) {
		if (builds_make(builds, likeness->commit, &built, err) ||
		    watch_suite(likeness, checkout, request, err) ||
		    builds_make(builds, commit, &built, err))
			return -1;
		likeness->is_exact = true;
		*differs = contents_differ(likeness, checkout);
	}
	*differs = *differs || !likeness->used ||
		   entries_matter(likeness, checkout, request, entries, likeness->entries) ||
		   entries_matter(likeness, checkout, request, likeness->entries, entries);
	return 0;
}

int likeness_check(struct likeness *likeness, struct builds *builds, const struct request *request,
		   const char *commit, const struct build *build, bool *differs, struct error *err)
{
	/* A cache that an earlier run left, such as Python's, would hide its sources. */
	bool runs_here = target_kind_of(builds->side)->is_local && !builds->recipe.incremental;
	json_auto_t *entries = runs_here ? list_entries(builds->checkout) : NULL;
	const char *name;
	json_t *before;

	*differs = !build->fingerprint || !text_equal(build->fingerprint, likeness->fingerprint);
	if (runs_here && likeness->commit &&
	    checkout_differs(likeness, builds, request, commit, entries, differs, err))
		return -1;
	if (!*differs)
		return 0;
	free(likeness->commit);
	free(likeness->fingerprint);
	json_decref(likeness->entries);
	*likeness = (struct likeness){ .commit = xstrdup(commit),
				       .fingerprint = xstrdup_or_null(build->fingerprint),
				       .entries = json_incref(entries),
				       .used = likeness->used };
	/* A change to one of these shows the next patch to differ, without another run. */
	json_object_foreach(likeness->used, name, before)
		json_object_set_new_nocheck(likeness->used, name,
					    fingerprint_of(builds->checkout, name));
	return 0;
}

void likeness_free(struct likeness *likeness)
{
	free(likeness->commit);
	free(likeness->fingerprint);
	json_decref(likeness->entries);
	json_decref(likeness->used);
}
