#include "store/bisects.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "layout.h"
#include "util/file.h"
#include "util/secret.h"
#include "util/text.h"

#define LONGEST_PUBLIC_LOG ((size_t)64 << 20) /* it is masked in memory */

/* Another kgauge may have taken steps between our reading it and our getting the lock. */
static int reload(const struct store *store, struct bisect *bisect, struct error *err)
{
	auto_bisect fresh = { 0 };
	struct bisect stale = *bisect;

	if (store_load_bisect(store, path_basename(bisect->directory), &fresh, err))
		return -1;
	if (!fresh.id)
		return error_set(err, FAULT_INPUT, "bisect %s was removed meanwhile", bisect->id);
	*bisect = fresh;
	fresh = stale;
	return 0;
}

int store_claim_bisect(const struct store *store, struct bisect *bisect, int *lock_fd,
		       struct error *err)
{
	bool existing = bisect->directory != NULL;

	if (!existing)
		bisect->directory =
			xasprintf("%s/" BISECT_DIRECTORY "/%s", store->root, bisect->id);
	*lock_fd = existing ? path_open_guarded(bisect->directory, RUN_DEPTH, O_DIRECTORY)
			    : dir_make_guarded(bisect->directory, RUN_DEPTH);
	if (*lock_fd < 0)
		return store_cannot_write(bisect->directory, -*lock_fd, err);
	if (store_held_by_another(*lock_fd))
		return error_set(err, FAULT_UNABLE,
				 "another kgauge is still working on bisect %s; wait for it, or "
				 "stop it",
				 bisect->id);
	if (existing && reload(store, bisect, err))
		return -1;
	store_remove_temporaries(bisect->directory, *lock_fd);
	bisect->live = true;
	return 0;
}

int store_write_bisect_file(const struct bisect *bisect, const char *name, bool private,
			    const struct buf *text, struct error *err)
{
	auto_free char *path = path_under(bisect->directory, name);
	auto_close int fd = path_open_guarded(bisect->directory, RUN_DEPTH, O_PATH | O_DIRECTORY);
	unsigned int mode = private ? FILE_PRIVATE : store_mode_for(buf_str(text), text->len);
	int ret = fd < 0 ? fd : file_replace_as(fd, name, mode, buf_str(text), text->len);

	return ret ? store_cannot_write(path, -ret, err) : 0;
}

int store_read_bisect_file(const struct bisect *bisect, const char *name, size_t limit,
			   struct buf *text)
{
	auto_free char *path = path_under(bisect->directory, name);

	return file_read_guarded(path, RUN_FILE_DEPTH, limit, text);
}

bool store_keep_bisect_log(const struct bisect *bisect, const char *path, const char *name)
{
	auto_buf log = { 0 }, masked = { 0 };
	struct error lost;

	return !file_read(path, LONGEST_PUBLIC_LOG, &log) &&
	       !store_write_bisect_file(
		       bisect, name, false,
		       secret_mask_bytes(buf_str(&log), log.len, &masked) ? &masked : &log, &lost);
}

/* git reads the words of this line back only if every one of them is in single quotes. */
static void add_quoted(struct buf *out, const char *word)
{
	buf_puts(out, " '");
	for (; *word; word++) {
		if (*word == '\'')
			buf_puts(out, "'\\''");
		else
			buf_putc(out, *word);
	}
	buf_putc(out, '\'');
}

/* The marks as a script for `git bisect replay`. */
static void write_replay(const struct bisect *bisect, struct buf *out)
{
	buf_printf(out, "# kgauge bisect %s\ngit bisect start", bisect->id);
	if (bisect->first_parent)
		add_quoted(out, "--first-parent");
	add_quoted(out, bisect->bad);
	add_quoted(out, bisect->good);
	add_quoted(out, "--");
	for (size_t i = 0; i < bisect->paths.count; i++)
		add_quoted(out, bisect->paths.items[i]);
	buf_putc(out, '\n');
	for (size_t i = 0; i < bisect->nr_marks; i++) {
		const struct bisect_mark *mark = &bisect->marks[i];

		buf_printf(out, "git bisect %s %s\n", step_verdict_names[mark->verdict],
			   mark->commit);
	}
}

int store_save_bisect(const struct bisect *bisect, struct error *err)
{
	json_auto_t *json = bisect_to_json(bisect);
	auto_free char *path = path_under(bisect->directory, BISECT_FILE);
	auto_close int fd = path_open_guarded(bisect->directory, RUN_DEPTH, O_PATH | O_DIRECTORY);
	int ret = fd < 0 ? fd : store_write_json(fd, bisect->directory, BISECT_FILE, json);
	auto_buf replay = { 0 };

	if (ret)
		return store_cannot_write(path, -ret, err);
	if (bisect->configs.commit)
		return 0;
	write_replay(bisect, &replay);
	return store_write_bisect_file(bisect, BISECT_REPLAY_FILE, false, &replay, err);
}

int store_load_bisect(const struct store *store, const char *id, struct bisect *bisect,
		      struct error *err)
{
	auto_free char *path =
		xasprintf("%s/" BISECT_DIRECTORY "/%s/" BISECT_FILE, store->root, id);
	json_auto_t *json = NULL;

	if (strchr(id, '/') || !file_exists(path))
		return 0;
	bisect->directory = path_directory(path);
	bisect->live = store_is_being_made(bisect->directory);
	if (store_read_json(path, "bisect", &json, err))
		return -1;
	return bisect_from_json(json, bisect, err) ? error_prefix(err, "%s: ", path) : 0;
}

static void list_ids(const struct store *store, struct strv *ids)
{
	auto_free char *directory = path_under(store->root, BISECT_DIRECTORY);

	dir_list(directory, ids);
}

int store_find_bisect(struct store *store, const char *name, struct bisect *bisect,
		      struct error *err)
{
	CLEANUP(run_set_free) struct run_set set = { 0 };
	const struct run *newest = NULL;
	auto_strv ids = { 0 };
	struct error unknown;

	list_ids(store, &ids);
	if (!ids.count || strv_has(&ids, name))
		return store_load_bisect(store, name, bisect, err);
	if (!store_load_campaign(store, name, &set, &unknown) &&
	    (set.count || !store_select(store, name, &set, &unknown)))
		newest = set.runs[set.count - 1];
	/* One that was stopped in its first build has no run yet. */
	if (text_equal(name, "last") &&
	    (!newest || strcmp(ids.items[ids.count - 1], newest->id) > 0))
		return store_load_bisect(store, ids.items[ids.count - 1], bisect, err);
	name = newest ? json_get_text(newest->campaign.request, "bisect") : NULL;
	return name ? store_load_bisect(store, name, bisect, err) : 0;
}

void store_load_bisects(struct store *store, struct bisect_list *list)
{
	auto_strv ids = { 0 };

	list_ids(store, &ids);
	for (size_t i = 0; i < ids.count; i++) {
		struct bisect bisect = { 0 };
		struct error err;
		int ret = store_load_bisect(store, ids.items[i], &bisect, &err);

		if (ret)
			strv_add(&store->warnings, err.text);
		if (ret || !bisect.id)
			bisect_free(&bisect);
		else
			*array_push(list->items, list->count) = bisect;
	}
}

void bisect_list_free(struct bisect_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		bisect_free(&list->items[i]);
	free(list->items);
}
