/* Imported runs in a store, under RESULTS/imported/. */
#pragma once

#include "store/store.h"

/*
 * Stores a run from import_parse() that has its label, and gives it an id. If the label has these
 * very samples already, *run is freed and replaced by the stored one, and *is_new is false. If it
 * has some of them, that is an error, unless `replace` lets the earlier import be removed.
 */
int store_import(struct store *store, struct run **run, bool replace, bool *is_new,
		 struct error *err);
