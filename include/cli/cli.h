/* What the commands share. A command reads its options, calls the library, and prints. */
#pragma once

#include "campaign/campaign.h"
#include "cli/args.h"
#include "compare/view.h"
#include "show/views.h"
#include "source/builds.h"
#include "util/fold.h"

struct cli {
	const struct command *command;
	struct args args;
	char *command_line; /* quoted for a shell */
	struct store store;
	const struct writer *writer;
	bool failed;	  /* exit 1, though the command did its work */
	bool cannot_tell; /* of `check`: exit 125 */
};

struct command {
	const char *name; /* one word, or a mode's name and a second */
	const char *summary;
	const char *usage; /* a line for each form, without "kgauge" */
	const char *description;
	const char *examples;
	const struct option_group *groups[12]; /* the common options are added */
	size_t least_operands, most_operands;
	bool takes_command; /* after "--" */
	bool measures;	    /* it starts workloads */
	bool open_ended;    /* the data always decide when it stops */
	bool builds;	    /* so a program that is missing is a finding about the commit */
	bool answers_git;   /* its exit status is for `git bisect run` */
	bool without_store;
	unsigned int parts; /* of its report; they decide the formats */
	/* Adds an example of its main table's rows, which gives it --columns. May be NULL. */
	void (*columns)(struct row *example);
	int (*run)(struct cli *cli, struct error *err);
	/* For the campaigns that it starts, also when `resume` ends them. Each may be NULL. */
	const struct steering *steering;
	int (*report)(struct cli *cli, const struct run_set *sides, struct error *err);
};

/* The values of the options that several commands take. */
extern struct cli_options {
	const char *format, *columns, *output, *results, *label;
	bool verbose, help, dry_run, yes, fail_on_regression, fail_on_undecided;
	struct strv modes, only, set, metrics;
	unsigned int rounds, warmup, seed, boots;
	double timeout, precision, budget, margin, boot_timeout, settle;
} cli_options;

#define OPT_MARGIN OPT_PERCENT(&cli_options.margin, 0), .initial = DEFAULT_MARGIN
#define OPT_LABEL OPT_TEXT(&cli_options.label), .check = cli_check_label

/* commands.c */
extern const struct command **commands; /* all of them; NULL ends the list */
/* Lists these, and those of the modes. */
void commands_register(const struct command *const *table);
const struct command *command_find(const char *name);
/* Adds the commands' first words, or the second words of those that start with `family`. */
void commands_list_words(const char *family, struct strv *words);
/* Where results are unless --results says otherwise. */
const char *cli_default_store(void);

extern const struct option_group common_options, suite_options, boot_options, verdict_options;

struct command_groups {
	const struct option_group *items[32]; /* NULL ends them */
	size_t count;
	struct option_group of_modes[16];
};

/* Its own, those that modes add to them, and the common ones. The command may be NULL. */
void command_groups(const struct command *command, struct command_groups *groups);
/* Every command accepts the common options, but lists only those that it has a use for. */
bool command_lists(const struct command *command, const struct option_spec *spec);
int cli_read_merge_rules(const struct strv *texts, struct fold_rules *rules, struct error *err);

/* dispatch.c */
/* Runs one of these commands or of the modes', and returns the exit status. */
int cli_main(const struct command *const *table, char **words);

/* complete.c */
/* Adds a line for each text that may take the place of `replaced`, which ends the typed text. */
void complete_line(const char *text, const char *replaced, struct buf *out);

/* help.c */
void help_overview(struct buf *out);
/* A line for each command whose name starts with the prefix. */
void help_list_commands(const char *prefix, struct buf *out);
/* For the first word of two-word commands. */
void help_family(const char *family, struct buf *out);
void help_command(const struct command *command, struct buf *out);
int manual_write(const char *directory, struct error *err);

/* output.c */
/* One message on stderr. */
void cli_say(const char *format, ...) PRINTF_LIKE(1);
void cli_say_all(const struct strv *messages);
extern const struct observer cli_observer;
void cli_clear_progress(void);
/* Picks the writer, and checks that -o can be written, before any work is done. */
int cli_prepare_output(struct cli *cli, struct error *err);
/* For a recording, which without -o gets that name in the current directory. */
int cli_check_default_output(const char *name, struct error *err);
/* A NULL path is stdout. The mode is as for file_replace_as(). */
int cli_write_file(const char *path, unsigned int mode, const struct buf *text, struct error *err);
/* Renders the document to -o or stdout, and frees it. */
int cli_print(const struct cli *cli, struct document *doc, struct error *err);
/* The same for a view with parts that have no place for its caveats: they then go to stderr. */
int cli_print_with_caveats(const struct cli *cli, struct document *doc, unsigned int silent_parts,
			   struct error *err);

/* overwrite.c: each fails if -o would replace an input. */
/* Stored results, and what the command line names. The other two need this one first. */
int cli_check_overwrite(const struct cli *cli, struct error *err);
/* What the suite and the sides name, and whatever was read so far. */
int cli_check_overwrite_of_request(const struct request *request, struct error *err);
int cli_check_overwrite_of_read(struct error *err);

/* request.c */
extern const struct option_group profiler_options;
int cli_check_label(const char *label, struct error *err);
/* The suite, its options and the sides. Free the request even after an error. */
int cli_read_request(const struct cli *cli, struct request *request, struct error *err);

/* source.c */
extern const struct option_group build_options, revision_options;
/* Gives the request its recipe and the sides their commits, if the command line asks for builds. */
int cli_read_sources(const struct cli *cli, struct request *request, struct error *err);
/* Applies their patches and builds them. A failure to do either is an error. */
int cli_build_sides(struct request *request, struct error *err);
/* Its parts. The builds are by the request's recipe, and keep other kgauges from measuring. */
int cli_open_builds(struct builds *builds, const struct request *request, const struct side *side,
		    struct error *err);
void cli_close_builds(struct builds *builds);
int cli_configure_builds(struct builds *builds, struct request *request, const char *base,
			 bool names_head, struct error *err);
int cli_refuse_build(const char *what, const struct build *build, struct error *err);
/* campaign_run(), with each side's build in place for its turn. */
int cli_run_campaign(struct campaign *campaign, struct error *err);

/* measure.c */
/* A command that calls these lists run_command_options, side_options and boot_options. */
extern const struct option_group run_command_options;
/*
 * Loads the stored runs that the one operand names. Or else it runs the command after "--" once,
 * without a warm-up, and stores an ordinary run.
 * If the command fails, that is told on stderr and cli->failed is set; the run is handed back
 * all the same. Free the set even after an error.
 */
int cli_select_or_run(struct cli *cli, const char *mode, struct run_set *set, struct error *err);
/* Fails if an option was given that only means something with a command. */
int cli_refuse_run_options(const struct cli *cli, struct error *err);

/* Each prints what would be measured, and for about how long. */
int cli_forecast_campaign(struct cli *cli, const struct campaign *campaign, struct error *err);
/* For two sides like the request's one. */
int cli_forecast_ends(struct cli *cli, const struct request *request, const char *const names[2],
		      const char *note, struct error *err);
int cli_forecast_bisect(struct cli *cli, const struct request *request, struct error *err);

/* Starts a campaign from the command line, and prints its report. */
int cli_start_campaign(struct cli *cli, struct error *err);
/* Takes what the campaign still lacks, and prints its report. */
int cli_finish_campaign(struct cli *cli, struct campaign *campaign, struct error *err);
/* Adds to the error how to carry on, and returns -1. */
int cli_advise_resume(const struct cli *cli, const char *id, struct error *err);

/* judge.c */
/* comparison_make(), with the configs and the modes' data that lie beside the runs. */
int cli_compare(const struct run_set *sides, size_t nr_sides, const struct compare_options *options,
		struct comparison *comparison, struct error *err);
/* Prints the comparison. `margin` holds unless --margin was given. */
int cli_print_comparison(struct cli *cli, const struct run_set *sides, size_t nr_sides,
			 double margin, struct error *err);
