/* The running kernel's modules, through libkmod. In names, "-" and "_" are the same. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

enum module_state {
	MODULE_MISSING,
	MODULE_LOADABLE,
	MODULE_LOADED,
	MODULE_BUILTIN
};

enum module_state module_find(const char *name);
/*
 * Loads the module and those it depends on, unless it is there already, and leaves it loaded.
 * Nothing is ever loaded under a sysroot. Fails with FAULT_UNABLE.
 */
int module_load(const char *name, struct error *err);
/* Adds the loaded modules' names, sorted. Returns 0 or -errno; -ENOENT without module support. */
int modules_list_loaded(struct strv *names);
