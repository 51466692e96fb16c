/* The user's repository, which is only ever read, and checkouts and commits of our own. */
#pragma once

#include "util/json.h"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct git {
	char *repo;	 /* its top, as an absolute path */
	struct strv env; /* for each git that we run */
	json_t *answers; /* {command line: its lines}; hashes never change their meaning */
};

/* From any directory in the repository. Close it even after an error. */
int git_open(struct git *git, const char *directory, struct error *err);
void git_close(struct git *git);
/* From now on, what git writes goes there and not into the repository. */
int git_write_to(struct git *git, const char *directory, struct error *err);

/* Adds the lines that git prints. A status of 1 with nothing said is its "no", and gives none. */
int git_run(const struct git *git, const char *const *words, const struct buf *input,
	    struct strv *lines, struct error *err);
/* The same for a question, which is put to git only once. */
int git_ask(struct git *git, const char *const *words, struct strv *lines, struct error *err);

/* Turns a name into a hash. `what` is where the user gave it, such as "--good". */
int git_resolve(struct git *git, const char *what, const char *name, char **commit,
		struct error *err);
bool git_tracks(struct git *git, const char *commit, const char *path);
/* Whether the work tree or the index has changes to tracked files. */
bool git_is_dirty(const struct git *git);
/* The "source" of a run that was built from the commit, or NULL after an error. */
json_t *git_describe(struct git *git, const char *commit, struct error *err);
/* Into a worktree that the repository knows nothing of. Untracked files stay. */
int git_check_out(struct git *git, const char *directory, const char *commit, struct error *err);
