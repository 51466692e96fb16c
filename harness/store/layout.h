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
/* `what` is for the error, such as "run". */
int store_read_json(const char *path, const char *what, json_t **json, struct error *err);

/* A writer keeps its directory locked. The second takes that lock, if it is free. */
bool store_is_being_made(const char *directory);
bool store_held_by_another(int directory_fd);
/* Sets the error, with its remedy, and returns -1. */
int store_cannot_write(const char *path, int errnum, struct error *err);
