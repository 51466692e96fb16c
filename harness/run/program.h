/* One case as one side starts it: its environment, and the program file with its hash. */
#pragma once

#include <sys/stat.h>

#include "base/file.h"
#include "model/request.h"
#include "run/plan.h"

struct program {
	struct strv env;
	char *path;		    /* NULL if there is no such program */
	char hash[SHA256_HEX_SIZE]; /* "" if it cannot be read */
	struct stat hashed;
	/* What exec is given: the path and the case's words, or else a bundle's loader. */
	char *executable;
	struct strv argv;
};

/* The same file as in `earlier`, which may be NULL, is not hashed again. */
void program_find(struct program *program, const struct plan_case *plan_case,
		  const struct side *side, const char *directory, const struct program *earlier);
/* Finds a profiler's program as a workload's is found. Returns what to execute; changes argv. */
char *program_prepare_tool(struct strv *argv, const char *directory) NEVER_NULL;
/* Fails if the file was replaced by another program, since their results must not be pooled. */
int program_check_unchanged(struct program *program, struct error *err);
void program_free(struct program *program);
