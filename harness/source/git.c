#include "source/git.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/file.h"
#include "util/spawn.h"
#include "util/text.h"

#define COMPLAINT_LINES 6

static int run_in(const char *directory, const struct strv *env, const char *const *words,
		  const struct buf *input, struct strv *lines, struct error *err)
{
	CLEANUP(transcript_free) struct transcript said = { 0 };
	auto_free char *complaint = NULL;
	auto_free char *command = NULL;
	auto_strv argv = { 0 };

	strv_split(&argv, "git -C", " ");
	strv_add(&argv, directory);
	while (*words)
		strv_add(&argv, *words++);
	if (spawn_and_wait(&(struct spawn){ .argv = &argv, .env = env }, input, 0, &said, err))
		return err->fault == FAULT_UNABLE ? error_append(err, "; install git") : -1;
	if (!said.status || (said.status == 1 << 8 && !said.err.len)) {
		strv_split(lines, buf_str(&said.out), "\n");
		return 0;
	}
	command = text_shell_join(&argv);
	complaint = text_last_lines(buf_str(&said.err), said.err.len, COMPLAINT_LINES, "  ");
	return error_set(err, FAULT_UNABLE, "%.300s failed:\n%s", command, complaint);
}

int git_run(const struct git *git, const char *const *words, const struct buf *input,
	    struct strv *lines, struct error *err)
{
	return run_in(git->repo, &git->env, words, input, lines, err);
}

int git_ask(struct git *git, const char *const *words, struct strv *lines, struct error *err)
{
	auto_buf key = { 0 };

	for (size_t i = 0; words[i]; i++)
		buf_join(&key, "\n", words[i]);
	if (json_object_get(git->answers, key.data)) {
		json_to_strv(json_object_get(git->answers, key.data), lines);
		return 0;
	}
	if (git_run(git, words, NULL, lines, err))
		return -1;
	json_object_set_new_nocheck(git->answers, key.data, json_from_strv(lines));
	return 0;
}

int git_open(struct git *git, const char *directory, struct error *err)
{
	/* A hook or an alias sets these, and they would turn our checkouts on the user's files. */
	static const char *const variables[] = { "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE",
						 "GIT_COMMON_DIR" };
	auto_strv lines = { 0 };
	auto_free char *top = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		unsetenv(variables[i]);
	*git = (struct git){ .answers = json_object() };
	if (run_in(directory, NULL, WORDS("rev-parse", "--show-cdup"), NULL, &lines, err)) {
		if (err->fault == FAULT_UNABLE && !text_after(err->text, "cannot run"))
			err->fault = FAULT_INPUT;
		return error_prefix(err, "--repo '%s' must be a git repository: ", directory);
	}
	top = path_under(directory, lines.count ? lines.items[0] : ".");
	git->repo = realpath(top, NULL);
	if (!git->repo)
		return error_set(err, FAULT_INPUT, "--repo: %s: %s", top, strerror(errno));
	return 0;
}

void git_close(struct git *git)
{
	free(git->repo);
	strv_free(&git->env);
	json_decref(git->answers);
	*git = (struct git){ 0 };
}

static int write_line(const char *directory, const char *name, const char *text, struct error *err)
{
	auto_free char *path = path_under(directory, name);
	auto_free char *line = xasprintf("%s\n", text);
	int ret = dir_make_all(directory);

	if (!ret)
		ret = file_replace(path, line, strlen(line));
	return ret ? error_set(err, FAULT_UNABLE, "cannot write %s: %s", path, strerror(-ret)) : 0;
}

/* The repository's .git, be it bare or a worktree of another. NULL after an error. */
static char *common_directory(struct git *git, struct error *err)
{
	auto_strv lines = { 0 };

	if (git_ask(git, WORDS("rev-parse", "--git-common-dir"), &lines, err))
		return NULL;
	return path_under(git->repo, lines.count ? lines.items[0] : ".git");
}

int git_write_to(struct git *git, const char *directory, struct error *err)
{
	auto_free char *common = common_directory(git, err);
	auto_free char *theirs = common ? path_under(common, "objects") : NULL;
	auto_free char *info = path_under(directory, "objects/info");

	if (!theirs || write_line(info, "alternates", theirs, err))
		return -1;
	strv_take(&git->env, xasprintf("GIT_OBJECT_DIRECTORY=%s/objects", directory));
	return 0;
}

int git_resolve(struct git *git, const char *what, const char *name, char **commit,
		struct error *err)
{
	auto_free char *spelled = xasprintf("%s^{commit}", name);
	auto_strv lines = { 0 };

	if (*name != '-' &&
	    git_ask(git, WORDS("rev-parse", "-q", "--verify", spelled), &lines, err) &&
	    err->fault == FAULT_INTERRUPTED)
		return -1;
	if (lines.count != 1 || lines.items[0][0] == '^')
		return error_set(err, FAULT_INPUT,
				 "%s '%s' is no commit in %s; give a tag, a branch or a hash", what,
				 name, git->repo);
	*commit = xstrdup(lines.items[0]);
	return 0;
}

bool git_tracks(struct git *git, const char *commit, const char *path)
{
	auto_strv lines = { 0 };
	struct error ignored;

	return !git_ask(git, WORDS("ls-tree", "--name-only", commit, path), &lines, &ignored) &&
	       lines.count;
}

bool git_is_dirty(const struct git *git)
{
	auto_strv lines = { 0 };
	struct error bare;

	/* Without the first option, git would rewrite the index. */
	return !git_run(git, WORDS("--no-optional-locks", "status", "--porcelain", "-uno"), NULL,
			&lines, &bare) &&
	       lines.count;
}

json_t *git_describe(struct git *git, const char *commit, struct error *err)
{
	auto_strv lines = { 0 };

	/* Its first line names the commit. Unlike `log`, it heeds no setting of the user's. */
	if (git_ask(git, WORDS("rev-list", "-1", "--format=%s", commit), &lines, err))
		return NULL;
	return json_pack("{s:s, s:o, s:[]}", "commit", commit, "subject",
			 json_text(lines.count > 1 ? lines.items[1] : ""), "patches");
}

/* `git worktree add` would leave an entry in the repository. These two files are all it needs. */
int git_check_out(struct git *git, const char *directory, const char *commit, struct error *err)
{
	static const char *const locks[] = { "index.lock", "HEAD.lock" };
	auto_free char *own = path_under(directory, ".git");
	auto_free char *common = common_directory(git, err);
	auto_strv lines = { 0 };

	if (!common || write_line(own, "commondir", common, err) ||
	    write_line(own, "HEAD", commit, err))
		return -1;
	/* The checkout is ours alone, so a lock is from a git that was killed. */
	for (size_t i = 0; i < ARRAY_SIZE(locks); i++) {
		auto_free char *lock = path_under(own, locks[i]);

		unlink(lock);
	}
	/* In a copy of a checkout, inodes and ctimes are new, and all would be built again. */
	return run_in(directory, &git->env,
		      WORDS("--git-dir=.git", "--work-tree=.", "-c", "core.hooksPath=/dev/null",
			    "-c", "core.sparseCheckout=false", "-c", "core.fsmonitor=false", "-c",
			    "core.checkStat=minimal", "-c", "core.trustctime=false", "read-tree",
			    "--reset", "-u", "--no-recurse-submodules", commit),
		      NULL, &lines, err);
}
