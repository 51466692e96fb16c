/* Bisects on disk: RESULTS/bisect/<id>/, with bisect.json, a log for git, configs and logs. */
#pragma once

#include "store/bisect_record.h"
#include "store/store.h"

#define BISECT_REPLAY_FILE "bisect.log"
#define BISECT_CONFIG_FILE "kernel.config"

struct bisect_list {
	struct bisect *items;
	size_t count;
};

/* Locks its directory until *lock_fd is closed. A new one's is made; a stored one is read anew. */
int store_claim_bisect(const struct store *store, struct bisect *bisect, int *lock_fd,
		       struct error *err);
int store_save_bisect(const struct bisect *bisect, struct error *err);
/* Other files in its directory. Reading gives 0 or -errno. */
int store_write_bisect_file(const struct bisect *bisect, const char *name, bool private,
			    const struct buf *text, struct error *err);
int store_read_bisect_file(const struct bisect *bisect, const char *name, size_t limit,
			   struct buf *text);
/* By its id. Its id stays NULL if there is no such bisect. Free it even after an error. */
int store_load_bisect(const struct store *store, const char *id, struct bisect *bisect,
		      struct error *err);
/* Also by `last`, or by any name of one of its runs or campaigns. */
int store_find_bisect(struct store *store, const char *name, struct bisect *bisect,
		      struct error *err);
/* Every one that can be read, oldest first. */
void store_load_bisects(struct store *store, struct bisect_list *list);
void bisect_list_free(struct bisect_list *list);
/* Copies the file to its directory, with secrets masked. Returns whether that worked. */
bool store_keep_bisect_log(const struct bisect *bisect, const char *path, const char *name);
