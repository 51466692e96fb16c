#include "cli/here.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runner/session.h"
#include "store/bisects.h"
#include "target/here.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/signals.h"
#include "util/text.h"

#define HOW_TO_WATCH_AND_STOP                                                                      \
	"To watch it: sudo tail -f " HERE_LOG "\n"                                                 \
	"To stop it:  sudo touch " HERE_STOP_FILE ", or boot with " HERE_STOP_WORD

/* It need not exist yet. */
static char *resolve(const char *path)
{
	auto_free char *directory = path_directory(path), *real = realpath(directory, NULL);

	return real ? path_under(real, path_basename(path)) : path_absolute(path);
}

static char *resolve_store(const struct cli *cli)
{
	char *real = realpath(cli->store.root, NULL);

	return real ? real : resolve(cli->store.root);
}

static bool is_volatile(const char *path)
{
	return text_after(path, "/run/") || text_after(path, "/dev/");
}

static int check_places(const struct request *request, const char *store, struct error *err)
{
	const char *inside = text_after(request->directory, store);

	if (cli_options.output && path_is_special(cli_options.output))
		return error_set(err, FAULT_INPUT, "-o '%s' is gone after a reboot; name a file",
				 cli_options.output);
	if (is_volatile(store) || text_after(store, "/tmp/"))
		return error_set(
			err, FAULT_INPUT,
			"the store %s may be gone after a reboot; name another with --results",
			store);
	/* What is needed from /tmp can be copied, and the copy put in its place. */
	if (is_volatile(request->directory))
		return error_set(err, FAULT_INPUT, "%s is gone after a reboot; work elsewhere",
				 request->directory);
	if (inside && (!*inside || *inside == '/'))
		return error_set(err, FAULT_INPUT,
				 "with --here, the store %s must not hold the working directory; "
				 "name another with --results",
				 store);
	return 0;
}

static int ask(const char *store, struct error *err)
{
	struct pollfd fds[] = { { .fd = STDIN_FILENO, .events = POLLIN },
				{ .fd = signals_fd(), .events = POLLIN } };
	char answer[64] = "";

	if (!isatty(STDIN_FILENO))
		return error_set(
			err, FAULT_INPUT,
			"nothing was changed, as there is no terminal to ask on; --yes agrees");
	/* Told now, since the first reboot may leave no time to read it. */
	fprintf(stderr,
		"The report will be in %s/" HERE_REPORTS "\n" HOW_TO_WATCH_AND_STOP
		"\nGo ahead? [y/N] ",
		store);
	while (!fds[0].revents && !signals_received())
		clock_poll_until(fds, ARRAY_SIZE(fds), NO_DEADLINE);
	if (signals_check(err))
		return -1;
	if (read(STDIN_FILENO, answer, sizeof(answer) - 1) > 0 &&
	    text_is_one_of(text_trim(answer), "y Y yes Yes"))
		return 0;
	return error_set(err, FAULT_INPUT, "nothing was changed");
}

int cli_ask_here(const struct cli *cli, const struct request *request, struct error *err)
{
	auto_free char *store = resolve_store(cli), *list = NULL;
	auto_strv changes = { 0 };
	size_t nr_here = 0;

	for (size_t i = 0; i < request->nr_sides; i++)
		nr_here += request->sides[i].here != NULL;
	if (!nr_here || here_is_unit())
		return 0;
	if (!text_is_one_of(request->kind, "run ab series bisect"))
		return error_set(
			err, FAULT_INPUT,
			"`%s` cannot go on after a reboot; use --here with run, ab, series "
			"or bisect",
			request->kind);
	if (nr_here < request->nr_sides)
		return error_set(err, FAULT_INPUT,
				 "--here reboots this machine under every side; put it before the "
				 "first --side");
	if (check_places(request, store, err) || request_check(request, err))
		return -1;
	if (cli_options.dry_run)
		return 0;
	if (here_list_changes(request, &changes, err))
		return -1;
	list = strv_join(&changes, "\n  ");
	cli_say("this reboots this machine, so close your programs first. The changes:\n  %s",
		list);
	return cli_options.yes ? 0 : ask(store, err);
}

static void add_stored(const char *directory, struct strv *stored)
{
	auto_free char *parent = path_directory(directory);

	strv_take(stored, xasprintf("%s/%s", path_basename(parent), path_basename(directory)));
}

/* Fills in the request from the first run that there is, unless it is filled. */
static int add_runs(struct store *store, const char *id, struct request *request,
		    struct strv *stored, struct error *err)
{
	CLEANUP(run_set_free) struct run_set set = { 0 };

	if (id && store_load_campaign(store, id, &set, err))
		return -1;
	for (size_t i = 0; i < set.count; i++)
		add_stored(set.runs[i]->directory, stored);
	return request->kind ? 0
			     : request_from_json(set.count ? set.runs[0]->campaign.request : NULL,
						 request, err);
}

/* Those that shape the report, which `resume` takes too. */
static void list_options(const struct cli *cli, struct strv *options)
{
	const struct args *args = &cli->args;

	strv_take(options, xasprintf("--format=%s", cli->writer->name));
	for (size_t i = 0; i < args->nr_options; i++) {
		const struct option_spec *spec = args->options[i].spec;

		if (option_group_has(&verdict_options, spec) ||
		    text_is_one_of(spec->name, "columns verbose"))
			strv_take(options, xasprintf("--%s%s%s", spec->name, spec->value ? "=" : "",
						     spec->value ? args->options[i].value : ""));
	}
}

static int gather(struct store *store, struct bisect *bisect, struct request *request,
		  struct handover *handover, struct error *err)
{
	if (store_load_bisect(store, handover->id, bisect, err))
		return -1;
	if (!bisect->id)
		return add_runs(store, handover->id, request, &handover->stored, err);
	handover->repo = bisect->repo;
	add_stored(bisect->directory, &handover->stored);
	if (request_from_json(bisect->request, request, err))
		return -1;
	for (size_t i = 0; i < bisect->nr_steps; i++) {
		if (add_runs(store, bisect->steps[i].campaign, request, &handover->stored, err))
			return -1;
	}
	return 0;
}

int cli_hand_over(const struct cli *cli, const char *id, struct error *err)
{
	auto_free char *root = resolve_store(cli);
	auto_free char *output = cli_options.output ? resolve(cli_options.output) : NULL;
	auto_free char *report = xasprintf(
		"%s.%s", id, text_equal(cli->writer->name, "text") ? "txt" : cli->writer->name);
	CLEANUP(request_free) struct request request = { 0 };
	struct handover handover = { id, &request, root, .report = report, .output = output };
	struct store store = { .root = root };
	auto_bisect bisect = { 0 };
	auto_buf quoted = { 0 };
	int ret;

	if (here_is_unit()) {
		err->text[strcspn(err->text, "\n")] = '\0';
		err->fault = FAULT_NONE;
		return -1;
	}
	list_options(cli, &handover.options);
	ret = gather(&store, &bisect, &request, &handover, err) || here_hand_over(&handover, err);
	strv_free(&handover.stored);
	strv_free(&handover.options);
	strv_free(&store.warnings);
	text_shell_quote(&quoted, root);
	if (ret)
		return error_append(err, "\nTo try again: sudo kgauge resume %s --results %s", id,
				    quoted.data);
	return error_set(err, FAULT_NONE,
			 "%s goes on by itself, and the first reboot comes soon.\n"
			 "The report will be %s/" HERE_REPORTS "/%s\n" HOW_TO_WATCH_AND_STOP
			 "\nTo end it for good: sudo kgauge resume %s --abandon --results %s",
			 id, root, report, id, quoted.data);
}
