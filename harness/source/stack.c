#include "source/stack.h"

#include <errno.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "store/bisect_record.h"
#include "util/encoding.h"
#include "util/file.h"
#include "util/gzip.h"
#include "util/input.h"
#include "util/spawn.h"
#include "util/text.h"
#include "work.h"

#define MAIL_MAX_BYTES ((size_t)16 << 20) /* as much as is kept of a tool's output */
#define B4_SECONDS 300
#define COMPLAINT_LINES 6

static void tell(const struct builds *builds, char *text)
{
	builds->observer->notice(text);
	free(text);
}

static int add_commit(struct stack *stack, struct git *git, const char *commit, struct error *err)
{
	json_auto_t *source = git_describe(git, commit, err);

	if (!source)
		return -1;
	*array_push(stack->patches, stack->count) =
		(struct patch){ .subject = xstrdup(json_get_text(source, "subject")),
				.commit = xstrdup(commit) };
	return 0;
}

/* After a merge of the base's branch, the earlier commits lack what it brought, and are passed
 * over. */
int stack_read_range(struct stack *stack, struct builds *builds, const char *range,
		     struct error *err)
{
	const char *dots = strstr(range, "..");
	auto_free char *first = xstrndup(range, dots ? (size_t)(dots - range) : 0);
	auto_free char *base = NULL, *tip = NULL, *most = xasprintf("--max-count=%d", SIDES_MAX);
	auto_strv commits = { 0 }, fork = { 0 }, descendants = { 0 };
	struct git *git = &builds->git;

	if (!dots || dots[2] == '.')
		return error_set(err, FAULT_INPUT, "'%s' is no range; write BASE..TIP", range);
	if (git_resolve(git, "the base", *first ? first : "HEAD", &base, err) ||
	    git_resolve(git, "the tip", dots[2] ? dots + 2 : "HEAD", &tip, err) ||
	    git_ask(git, WORDS("merge-base", base, tip), &fork, err))
		return -1;
	if (!fork.count)
		return error_set(err, FAULT_INPUT, "the two ends of '%s' share no history", range);
	stack->base = xstrdup(fork.items[0]);
	if (git_ask(git, WORDS("rev-list", "--first-parent", most, tip, "--not", base, "--"),
		    &commits, err) ||
	    git_ask(git, WORDS("rev-list", "--ancestry-path", tip, "--not", stack->base, "--"),
		    &descendants, err))
		return -1;
	for (size_t i = commits.count; i-- > 0;) {
		if (strv_has(&descendants, commits.items[i]) &&
		    add_commit(stack, git, commits.items[i], err))
			return -1;
	}
	if (!stack->count)
		return error_set(err, FAULT_INPUT,
				 "'%s' holds no commit; the base comes first, as in main..topic",
				 range);
	if (!text_equal(stack->base, base))
		tell(builds, xasprintf("the base is %.*s, where the patches branch off from %s",
				       SHORT_COMMIT, stack->base, *first ? first : "HEAD"));
	if (stack->count < commits.count)
		tell(builds,
		     xasprintf("the commits before the merge %.*s are judged as one with it; "
			       "rebase them to judge each",
			       SHORT_COMMIT, stack->patches[0].commit));
	return 0;
}

/* The pattern's first group, in the first line that matches; or NULL. */
static char *find_in_mail(const char *mail, const char *pattern)
{
	regmatch_t groups[2];
	regex_t regex;
	bool found;

	if (regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE | REG_ICASE))
		abort();
	found = !regexec(&regex, mail, ARRAY_SIZE(groups), groups, 0);
	regfree(&regex);
	return found ? xstrndup(mail + groups[1].rm_so, (size_t)(groups[1].rm_eo - groups[1].rm_so))
		     : NULL;
}

static void note_base(struct stack *stack, const char *text)
{
	auto_free char *needed = find_in_mail(text, "^(prerequisite-[a-z-]+): ");

	stack->has_prerequisites |= needed != NULL;
	if (!stack->declared_base)
		stack->declared_base = find_in_mail(text, "^base-commit: ([0-9a-f]{7,64})\r?$");
}

static int refuse_empty(const char *name, struct error *err)
{
	return error_set(err, FAULT_INPUT,
			 "%s holds no patch; give an mbox, a diff, a directory from `git "
			 "format-patch` or quilt, or b4:MSGID",
			 name);
}

/* A cover letter gives its title, and a reply gives nothing, even if it suggests a diff. */
static int add_mail(struct stack *stack, struct builds *builds, const char *path, const char *name,
		    struct error *err)
{
	auto_free char *message_path = xasprintf("%s.message", path);
	auto_free char *diff_path = xasprintf("%s.diff", path);
	auto_free char *heading = NULL, *number = NULL, *change = NULL;
	auto_buf mail = { 0 }, message = { 0 }, diff = { 0 };
	auto_strv fields = { 0 };
	const char *subject = NULL;
	struct patch patch = { 0 };

	file_read(path, MAIL_MAX_BYTES, &mail);
	if (git_run(&builds->git,
		    WORDS("mailinfo", "-u", "--no-scissors", "--quoted-cr=strip", message_path,
			  diff_path),
		    &mail, &fields, err))
		return -1;
	file_read(message_path, MAIL_MAX_BYTES, &message);
	file_read(diff_path, MAIL_MAX_BYTES, &diff);
	for (size_t i = 0; i < fields.count && !subject; i++)
		subject = text_after(fields.items[i], "Subject: ");
	heading = find_in_mail(buf_str(&mail), "^Subject: *(.*)");
	if (heading && !strncasecmp(heading, "Re:", strlen("Re:")))
		return 0;
	number = find_in_mail(heading ? heading : "", "[[ _]([0-9]{1,4}/[0-9]{1,4})]");
	change = find_in_mail(buf_str(&diff), "^(diff -|@@ -)");
	if (!heading && !change)
		return refuse_empty(name, err);
	if (number) {
		patch.number = (unsigned int)strtoul(number, NULL, 10);
		patch.total = (unsigned int)strtoul(strchr(number, '/') + 1, NULL, 10);
	}
	note_base(stack, buf_str(&message));
	note_base(stack, buf_str(&diff));
	if (change) {
		patch.subject = xstrdup(subject && *subject ? subject : path_basename(name));
		patch.diff = diff;
		diff = (struct buf){ 0 };
		*array_push(stack->patches, stack->count) = patch;
	} else if (number && !patch.number) {
		stack->total = patch.total;
		if (!stack->title && subject && !strstr(subject, "SUBJECT HERE"))
			stack->title = xstrdup(subject);
	}
	return 0;
}

static int add_mbox(struct stack *stack, struct builds *builds, const struct buf *mbox,
		    const char *name, struct error *err)
{
	auto_free char *directory = path_under(builds->root, "mail");
	auto_free char *into = xasprintf("-o%s", directory);
	auto_strv count = { 0 }, names = { 0 };
	auto_close int fd = -1;
	int ret = 0;

	dir_remove_all(directory);
	fd = dir_make_guarded(directory, 1);
	if (fd < 0)
		return work_cannot_use(directory, -fd, err);
	if (mbox->len && git_run(&builds->git, WORDS("mailsplit", "-b", into), mbox, &count, err))
		return -1;
	dir_list(directory, &names);
	if (!names.count)
		ret = refuse_empty(name, err);
	for (size_t i = 0; i < names.count && !ret; i++) {
		auto_free char *path = path_under(directory, names.items[i]);

		ret = add_mail(stack, builds, path, name, err);
	}
	dir_remove_all(directory);
	return ret;
}

static int add_file(struct stack *stack, struct builds *builds, const char *path, struct error *err)
{
	auto_buf bytes = { 0 }, expanded = { 0 };
	int ret = input_read(path, MAIL_MAX_BYTES, &bytes);
	struct buf *mbox = !ret && gzip_detect(bytes.data, bytes.len) ? &expanded : &bytes;

	if (mbox == &expanded)
		ret = gzip_expand(bytes.data, bytes.len, MAIL_MAX_BYTES, &expanded);
	if (ret == -EFBIG)
		return error_set(err, FAULT_INPUT,
				 "%s is over the limit of 16 MiB; apply it, and name the commits",
				 path);
	if (ret)
		return error_set(err, FAULT_INPUT, "cannot read %s: %s", path,
				 input_strerror(-ret));
	/* Only after a byte-order mark, since a patch may carry any bytes. */
	if (mbox->len && strchr("\xef\xfe\xff", *mbox->data))
		encoding_normalise(mbox);
	return add_mbox(stack, builds, mbox, path, err);
}

/* Its list alone gives the order, since such patches often come from several postings. */
static int add_quilt(struct stack *stack, struct builds *builds, const char *directory,
		     const char *list, struct error *err)
{
	size_t before = stack->count;
	auto_strv lines = { 0 };

	strv_split(&lines, list, "\r\n");
	for (size_t i = 0; i < lines.count; i++) {
		auto_free char *path = NULL;
		auto_strv words = { 0 };

		*strchrnul(lines.items[i], '#') = '\0';
		strv_split(&words, lines.items[i], " \t");
		if (!words.count)
			continue;
		if (words.count > 2 || (words.count == 2 && !text_equal(words.items[1], "-p1")))
			return error_set(err, FAULT_INPUT,
					 "its series has '%s', and kgauge applies only with -p1; "
					 "commit them with `git quiltimport`, and name the commits",
					 lines.items[i]);
		path = path_under(directory, words.items[0]);
		if (add_file(stack, builds, path, err))
			return -1;
	}
	for (size_t i = before; i < stack->count; i++)
		stack->patches[i].number = stack->patches[i].total = 0;
	return 0;
}

static int add_directory(struct stack *stack, struct builds *builds, const char *directory,
			 struct error *err)
{
	auto_free char *list_path = path_under(directory, "series");
	auto_buf list = { 0 };
	auto_strv names = { 0 };

	if (!file_read(list_path, MAIL_MAX_BYTES, &list)) {
		encoding_normalise(&list);
		return add_quilt(stack, builds, directory, buf_str(&list), err);
	}
	dir_list(directory, &names);
	for (size_t i = 0; i < names.count; i++) {
		const char *name = names.items[i], *suffix = strrchr(name, '.');
		auto_free char *path = path_under(directory, name);

		if (*name != '.' && suffix &&
		    text_is_one_of(suffix, ".patch .diff .eml .mbox .mbx") &&
		    add_file(stack, builds, path, err))
			return -1;
	}
	return 0;
}

static int add_thread(struct stack *stack, struct builds *builds, const char *message_id,
		      struct error *err)
{
	CLEANUP(transcript_free) struct transcript said = { 0 };
	auto_strv argv = { 0 };
	/* In the repository, for its settings of b4. */
	const struct spawn spawn = { .argv = &argv,
				     .directory = builds->git.repo,
				     .env = &builds->git.env };
	auto_free char *complaint = NULL;

	strv_split(&argv, "b4 am -o - --", " ");
	strv_add(&argv, message_id);
	if (spawn_and_wait(&spawn, NULL, B4_SECONDS, &said, err))
		return err->fault == FAULT_UNABLE ? error_append(err, "; install b4") : -1;
	complaint = text_last_lines(buf_str(&said.err), said.err.len, COMPLAINT_LINES, "  ");
	if (said.status || !said.out.len)
		return error_set(
			err, FAULT_INPUT,
			"b4 got no patches; check the message id, or save the thread as an mbox\n%s",
			complaint);
	if (strstr(buf_str(&said.err), "Thread incomplete"))
		return error_set(
			err, FAULT_INPUT,
			"b4 got only some of the patches; try later, or save them as an mbox\n%s",
			complaint);
	/* It leaves out the cover letter, but tells the base that is declared there. */
	if (!stack->declared_base)
		stack->declared_base =
			find_in_mail(buf_str(&said.err), "Base:.* ([0-9a-f]{12,64})([^0-9a-z]|$)");
	return add_mbox(stack, builds, &said.out, message_id, err);
}

static int by_number(const void *left, const void *right)
{
	const struct patch *a = left, *b = right;

	return (a->number > b->number) - (a->number < b->number);
}

/* A thread is in the order in which its mails arrived. */
static void sort_if_numbered(struct patch *patches, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		for (size_t j = 0; j < i; j++) {
			if (patches[i].number == patches[j].number || !patches[i].number ||
			    !patches[j].number)
				return;
		}
	}
	qsort(patches, count, sizeof(*patches), by_number);
}

/* One mail alone was picked on purpose. Several with a gap are a series that lost a patch. */
static int check_complete(const struct stack *stack, size_t first, struct error *err)
{
	const struct patch *begin = stack->patches + first, *end = stack->patches + stack->count;

	for (const struct patch *one = begin; one < end; one++) {
		if (one > begin && one[-1].total == one->total)
			continue;
		for (unsigned int number = 1; number <= one->total; number++) {
			size_t nr_mails = one->total == stack->total;
			bool found = false;

			for (const struct patch *other = begin; other < end; other++) {
				nr_mails += other->total == one->total;
				found |= other->total == one->total && other->number == number;
			}
			if (!found && nr_mails > 1)
				return error_set(err, FAULT_INPUT,
						 "patch %u/%u is missing; add it, or to use just "
						 "some, give each its own --patches",
						 number, one->total);
		}
	}
	return 0;
}

int stack_read_mail(struct stack *stack, struct builds *builds, const char *name, struct error *err)
{
	size_t before = stack->count;
	int ret;

	stack->from_mail = true;
	stack->total = 0;
	if (text_after(name, "b4:"))
		ret = add_thread(stack, builds, text_after(name, "b4:"), err);
	else if (dir_exists(name))
		ret = add_directory(stack, builds, name, err);
	else
		ret = add_file(stack, builds, name, err);
	if (!ret)
		ret = stack->count == before ? refuse_empty("it", err)
					     : check_complete(stack, before, err);
	if (ret)
		return error_prefix(err, "--patches '%s': ", name);
	sort_if_numbered(stack->patches + before, stack->count - before);
	return 0;
}

static int refuse_patch(const struct stack *stack, const struct builds *builds, size_t index,
			struct error *err)
{
	auto_free char *logs = path_under(builds->root, "logs");
	auto_free char *said = xstrdup(strchrnul(err->text, '\n'));
	const struct patch *patch = &stack->patches[index];
	auto_buf log = { 0 };

	if (err->fault == FAULT_INTERRUPTED)
		return -1;
	buf_printf(&log, "%s\n\n%s", err->text, patch->diff.data);
	if (work_write(logs, "apply.log", &log, err))
		return -1;
	return error_set(
		err, FAULT_INPUT,
		"patch %zu of %zu (\"%.200s\") does not apply to %.*s%s:%s\n"
		"The whole log: %s/apply.log\n%s",
		index + 1, stack->count, patch->subject, SHORT_COMMIT, stack->base,
		index ? " with those before it" : "", said, logs,
		stack->has_prerequisites
			? "The mails name prerequisites; give those first, with another --patches."
			: "Name the commit that the patches are meant for, or rebase them.");
}

/* The same patches give the same commits, and so find their images in the cache. */
static int apply_all(struct stack *stack, struct builds *builds, struct error *err)
{
	CLEANUP(strv_free) struct strv env = { 0 }, none = { 0 };
	auto_free char *index = xasprintf("%s/git/index", builds->root);
	auto_free char *lock = xasprintf("%s.lock", index);
	struct git git = { .repo = builds->git.repo };

	unlink(lock);
	strv_extend(&env, &builds->git.env);
	strv_take(&env, xasprintf("GIT_INDEX_FILE=%s", index));
	strv_split(&env,
		   "GIT_AUTHOR_NAME=kgauge,GIT_AUTHOR_EMAIL=,GIT_AUTHOR_DATE=@0 +0000,"
		   "GIT_COMMITTER_NAME=kgauge,GIT_COMMITTER_EMAIL=,GIT_COMMITTER_DATE=@0 +0000,"
		   "GIT_CONFIG_PARAMETERS='core.splitIndex=false' 'core.hooksPath=/dev/null' "
		   "'core.fsmonitor=false' 'core.sparseCheckout=false' 'commit.gpgSign=false'",
		   ",");
	git.env = env;
	if (git_run(&git, WORDS("read-tree", stack->base), NULL, &none, err))
		return -1;
	for (size_t i = 0; i < stack->count; i++) {
		struct patch *patch = &stack->patches[i];
		auto_strv tree = { 0 }, commit = { 0 };

		if (git_run(&git, WORDS("apply", "--cached", "--whitespace=nowarn"), &patch->diff,
			    &none, err))
			return refuse_patch(stack, builds, i, err);
		if (git_run(&git, WORDS("write-tree"), NULL, &tree, err) ||
		    git_run(&git,
			    WORDS("commit-tree", "-p", stack_commit(stack, i), "-m", patch->subject,
				  tree.count ? tree.items[0] : ""),
			    NULL, &commit, err))
			return -1;
		patch->commit = xstrdup(commit.count ? commit.items[0] : "");
	}
	return 0;
}

int stack_apply(struct stack *stack, struct builds *builds, const char *option, const char *rev,
		const struct stack *declaring, struct error *err)
{
	const char *declared = rev ? NULL : declaring->declared_base;
	const char *name = rev ? rev : declared ? declared : "HEAD";

	if (git_resolve(&builds->git, option, name, &stack->base, err)) {
		if (declared && err->fault == FAULT_INPUT)
			error_format(err, FAULT_INPUT,
				     "the patches are based on %s, which %s lacks; fetch it, or "
				     "name another base with %s",
				     declared, builds->git.repo, option);
		return -1;
	}
	return stack->count ? apply_all(stack, builds, err) : 0;
}

const char *stack_commit(const struct stack *stack, size_t count)
{
	return count ? stack->patches[count - 1].commit : stack->base;
}

/* Nobody else has the commits that we made of mails, so those are cited by their base. */
json_t *stack_describe(const struct stack *stack, struct builds *builds, size_t count,
		       struct error *err)
{
	json_t *source =
		git_describe(&builds->git, stack_commit(stack, stack->from_mail ? 0 : count), err);

	if (source && count && !stack->from_mail)
		json_set_text(source, "base", stack->base);
	for (size_t i = 0; source && stack->from_mail && i < count; i++)
		json_array_append_new(json_object_get(source, "patches"),
				      json_text(stack->patches[i].subject));
	return source;
}

void stack_free(struct stack *stack)
{
	for (size_t i = 0; i < stack->count; i++) {
		free(stack->patches[i].subject);
		free(stack->patches[i].commit);
		buf_free(&stack->patches[i].diff);
	}
	free(stack->patches);
	free(stack->base);
	free(stack->title);
	free(stack->declared_base);
	*stack = (struct stack){ 0 };
}
