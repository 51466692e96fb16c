#include <getopt.h>
#include <sched.h>

#include "wakeup.h"

#define MAX_THREADS 65536
#define MAX_SECONDS 86400
#define MAX_REQUESTS 1000000000
#define MAX_FOOTPRINT_KIB (1 << 20)
#define MAX_PRODUCTS 1000000
#define MAX_US 10000000
#define MAX_CPUS 8192

static const char usage[] =
	"Usage: wakeup [OPTIONS]\n"
	"Measures how long woken threads wait for a CPU while they keep the machine busy.\n"
	"\n"
	"  -m N         dispatchers (1)\n"
	"  -t N         workers of each dispatcher (the CPUs, shared out)\n"
	"  -r SECONDS   run for this long (5)\n"
	"  -c N         and until there were this many requests (1000)\n"
	"  -F KIB       each worker's matrices (256)\n"
	"  -n N         matrix products in a request (5)\n"
	"  -s US        sleep in a request (100)\n"
	"  -L           do not hold the CPU's lock during the products\n"
	"  -d EVERY:US  to check the measurement: delay every such wake-up\n";

static unsigned int parse_amount(const char *what, const char *text, unsigned int limit)
{
	return strcmp(text, "0") == 0 ? 0 : parse_count(what, text, limit);
}

static void parse_delay(char *text, struct options *options)
{
	char *colon = strchr(text, ':');

	if (!colon)
		die(EXIT_USAGE, "-d takes EVERY:US, such as 100:5000, not '%s'", text);
	*colon = '\0';
	options->late_every = parse_count("-d's EVERY", text, MAX_REQUESTS);
	options->late_us = parse_count("-d's US", colon + 1, MAX_US);
}

static void parse_option(int letter, struct options *options)
{
	switch (letter) {
	case 'm':
		options->nr_dispatchers = parse_count("-m", optarg, MAX_THREADS);
		break;
	case 't':
		options->nr_workers = parse_count("-t", optarg, MAX_THREADS);
		break;
	case 'r':
		options->seconds = parse_amount("-r", optarg, MAX_SECONDS);
		break;
	case 'c':
		options->least_requests = parse_count("-c", optarg, MAX_REQUESTS);
		break;
	case 'F':
		options->footprint_kib = parse_count("-F", optarg, MAX_FOOTPRINT_KIB);
		break;
	case 'n':
		options->nr_products = parse_amount("-n", optarg, MAX_PRODUCTS);
		break;
	case 's':
		options->sleep_us = parse_amount("-s", optarg, MAX_US);
		break;
	case 'L':
		options->locks = false;
		break;
	case 'd':
		parse_delay(optarg, options);
		break;
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	default:
		die(EXIT_USAGE, "see --help");
	}
}

static unsigned int count_cpus(void)
{
	cpu_set_t allowed[MAX_CPUS / CPU_SETSIZE];

	if (sched_getaffinity(0, sizeof(allowed), allowed))
		die(EXIT_FAILURE, "cannot count the CPUs: %s; give -t", strerror(errno));
	return (unsigned int)CPU_COUNT_S(sizeof(allowed), allowed);
}

static void parse_options(int argc, char **argv, struct options *options)
{
	static const struct option long_options[] = { { "help", no_argument, NULL, 'h' }, { 0 } };
	int letter;

	while ((letter = getopt_long(argc, argv, "m:t:r:c:F:n:s:Ld:h", long_options, NULL)) != -1)
		parse_option(letter, options);
	if (optind < argc)
		die(EXIT_USAGE, "unexpected argument '%s'; see --help", argv[optind]);
	if (!options->nr_workers)
		options->nr_workers = (count_cpus() - 1) / options->nr_dispatchers + 1;
	if ((uint64_t)options->nr_dispatchers * options->nr_workers > MAX_THREADS)
		die(EXIT_USAGE, "%u x %u workers are more than the limit of %d",
		    options->nr_dispatchers, options->nr_workers, MAX_THREADS);
}

static void print_percentiles(const char *what, const struct histogram *histogram)
{
	static const unsigned int thousandths[] = { 500, 900, 990, 999 };

	printf("%s latency (us)\n", what);
	for (size_t i = 0; i < sizeof(thousandths) / sizeof(*thousandths); i++)
		printf("  p%g: %.3f\n", thousandths[i] / 10.0,
		       (double)histogram_percentile(histogram, thousandths[i]) / NS_PER_US);
}

int main(int argc, char **argv)
{
	/* With fewer requests, the 99.9th percentile would be the maximum under another name. */
	struct options options = { .nr_dispatchers = 1,
				   .seconds = 5,
				   .least_requests = 1000,
				   .footprint_kib = 256,
				   .nr_products = 5,
				   .sleep_us = 100,
				   .locks = true };
	static struct results results;

	parse_options(argc, argv, &options);
	run_threads(&options, &results);
	print_percentiles("Wake-up", &results.wakeups);
	print_percentiles("Request", &results.requests);
	printf("Requests: %" PRIu64 "\n", results.requests.count);
	print_elapsed(stdout, results.elapsed_ns);
	printf("Requests per second: %.3f\n",
	       (double)results.requests.count * NS_PER_SECOND / (double)results.elapsed_ns);
	if (fflush(stdout))
		die(EXIT_FAILURE, "cannot write the result: %s", strerror(errno));
	return EXIT_SUCCESS;
}
