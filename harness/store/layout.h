/* The names inside a store, and what its readers share. */
#pragma once

#include "store/store.h"

#define RUN_FILE "run.json"
#define JOURNAL_FILE "journal.jsonl"
#define CONFIG_FILE "kernel.config.gz"
#define ARTIFACT_DIRECTORY "artifacts"
#define STRAY_LOG_DIRECTORY "failed-boots"

#define STORED_FILE_LIMIT ((size_t)1 << 30)

/* The directory of every run whose id starts with the prefix, in the order of their ids. */
int store_list_directories(const struct store *store, const char *id_prefix,
			   struct strv *directories, struct error *err);
/* Like store_load(), but a damaged run becomes a warning and NULL. */
struct run *store_try_load(struct store *store, const char *directory);
void run_set_add(struct run_set *set, struct run *run);
