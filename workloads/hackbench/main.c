#include <getopt.h>
#include <sched.h>
#include <sys/resource.h>

#include "hackbench.h"

#define MAX_TASKS 4194304U /* the kernel's PID_MAX_LIMIT */
#define MAX_LOOPS 2000000000U
#define MAX_MESSAGE_BYTES (16U << 20)
#define FIXED_FDS 9 /* standard streams, ready, wake, and two while a channel is made */

static const char usage[] =
	"usage: hackbench [OPTION]...\n"
	"Times groups of senders that each write messages to every receiver of their group.\n"
	"\n"
	"  -g, --groups=N    groups (10)\n"
	"  -f, --fds=N       senders, and as many receivers, in each group (20)\n"
	"  -l, --loops=N     messages from each sender to each receiver (100)\n"
	"  -s, --datasize=N  bytes in a message (100)\n"
	"  -p, --pipe        pipes instead of Unix sockets\n"
	"  -i, --inet        loopback TCP instead of Unix sockets\n"
	"  -P, --process     workers are processes (the default)\n"
	"  -T, --threads     workers are threads\n"
	"  -F, --fifo        the parent runs under SCHED_FIFO\n"
	"  -h, --help        this text\n";

static const struct option long_options[] = {
	{ "groups", required_argument, NULL, 'g' },
	{ "fds", required_argument, NULL, 'f' },
	{ "loops", required_argument, NULL, 'l' },
	{ "datasize", required_argument, NULL, 's' },
	{ "pipe", no_argument, NULL, 'p' },
	{ "inet", no_argument, NULL, 'i' },
	{ "process", no_argument, NULL, 'P' },
	{ "threads", no_argument, NULL, 'T' },
	{ "fifo", no_argument, NULL, 'F' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static void choose_transport(struct options *options, enum transport transport)
{
	if (options->transport != TRANSPORT_SOCKET && options->transport != transport)
		die(EXIT_USAGE, "--pipe and --inet exclude each other; give one");
	options->transport = transport;
}

static void apply_option(struct options *options, int letter)
{
	switch (letter) {
	case 'g':
		options->groups = parse_count("--groups", optarg, MAX_TASKS / 2);
		break;
	case 'f':
		options->fds = parse_count("--fds", optarg, MAX_TASKS / 2);
		break;
	case 'l':
		options->loops = parse_count("--loops", optarg, MAX_LOOPS);
		break;
	case 's':
		options->message_bytes = parse_count("--datasize", optarg, MAX_MESSAGE_BYTES);
		break;
	case 'p':
	case 'i':
		choose_transport(options, letter == 'p' ? TRANSPORT_PIPE : TRANSPORT_INET);
		break;
	case 'P':
	case 'T':
		options->threads = letter == 'T';
		break;
	case 'F':
		options->fifo = true;
		break;
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	default:
		die(EXIT_USAGE, "--help lists the options");
	}
}

static struct options parse_options(int argc, char **argv)
{
	struct options options = { .groups = 10, .fds = 20, .loops = 100, .message_bytes = 100 };
	int letter;

	while ((letter = getopt_long(argc, argv, "g:f:l:s:piPTFh", long_options, NULL)) != -1)
		apply_option(&options, letter);
	if (optind < argc)
		die(EXIT_USAGE, "unexpected argument '%s'; use options, as in '-g 3 -T -l 7'",
		    argv[optind]);
	if ((uint64_t)options.groups * options.fds * 2 > MAX_TASKS)
		die(EXIT_USAGE, "%u groups of %u tasks exceed the limit of %u tasks",
		    options.groups, options.fds * 2, MAX_TASKS);
	return options;
}

/* Threads share one descriptor table. A parent of processes holds one group's write ends. */
static void raise_descriptor_limit(const struct options *options)
{
	uint64_t needed = FIXED_FDS + (options->threads ? count_workers(options) : options->fds);
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	if (limit.rlim_max < needed)
		die(EXIT_FAILURE,
		    "this run needs %" PRIu64 " descriptors and the hard limit is %" PRIu64
		    "; raise 'ulimit -Hn', or lower --groups or --fds",
		    needed, (uint64_t)limit.rlim_max);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE,
		  &limit); /* if that was needed and failed, channel_open() says so */
}

static void start_group(const struct worker *model, struct worker *workers,
			struct channel *channels)
{
	const struct options *options = model->options;

	for (unsigned int i = 0; i < options->fds; i++, workers++) {
		channels[i] = channel_open(options->transport);
		*workers = *model;
		workers->channels = &channels[i];
		tasks_start(workers);
		if (!options->threads)
			close(channels[i].read_fd);
	}
	for (unsigned int i = 0; i < options->fds; i++, workers++) {
		*workers = *model;
		workers->sends = true;
		workers->channels = channels;
		tasks_start(workers);
	}
	for (unsigned int i = 0; i < options->fds && !options->threads; i++)
		close(channels[i].write_fd);
}

/* Creation is not timed. The mass wake-up, the exits and the reaping are. */
static uint64_t measure_ns(const struct options *options)
{
	struct worker *workers = allocate(count_workers(options), sizeof(*workers));
	struct channel *channels = allocate(count_workers(options) / 2, sizeof(*channels));
	const struct sched_param lowest_real_time = { .sched_priority = 1 };
	struct worker model = { .options = options };
	uint64_t start_ns, elapsed_ns;

	tasks_prepare(options);
	model.ready = channel_open(options->transport);
	model.wake = channel_open(options->transport);
	for (size_t group = 0; group < options->groups; group++)
		start_group(&model, &workers[group * options->fds * 2],
			    &channels[group * options->fds]);
	/* Only now, so that the workers do not inherit it. */
	if (options->fifo && sched_setscheduler(0, SCHED_FIFO, &lowest_real_time))
		tasks_abort("cannot switch to SCHED_FIFO (--fifo needs CAP_SYS_NICE)");
	tasks_await_ready(options, model.ready);

	start_ns = now_ns();
	channel_write(model.wake.write_fd, "*", 1);
	tasks_reap(options, workers);
	elapsed_ns = now_ns() - start_ns;

	tasks_free(options, workers);
	free(channels);
	free(workers);
	return elapsed_ns;
}

int main(int argc, char **argv)
{
	const struct options options = parse_options(argc, argv);
	uint64_t elapsed_ns;

	raise_descriptor_limit(&options);
	printf("Running in %s mode with %u groups using %u file descriptors each (== %zu tasks)\n",
	       options.threads ? "threaded" : "process", options.groups, options.fds * 2,
	       count_workers(&options));
	printf("Each sender will pass %u messages of %u bytes\n", options.loops,
	       options.message_bytes);
	fflush(stdout);
	elapsed_ns = measure_ns(&options);
	print_elapsed(stdout, elapsed_ns);
	printf("Time: %" PRIu64 ".%03" PRIu64 "\n", elapsed_ns / NS_PER_SECOND,
	       elapsed_ns % NS_PER_SECOND / NS_PER_MS);
	if (fflush(stdout))
		die(EXIT_FAILURE, "cannot write the result: %s", strerror(errno));
	return EXIT_SUCCESS;
}
