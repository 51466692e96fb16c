/*
 * The shape that makes profiles large: many processes named db1, db2 and so on, each of which
 * spins at the end of random 25-deep call chains over 600 functions.
 *
 * numbered-stacks PROCESSES CPU_MS_EACH
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NR_FUNCTIONS 600
#define DEPTH 25
#define SPINS 4000
#define CHAINS_BETWEEN_CLOCKS 16
#define MAX_PROCESSES 100000
#define MAX_CPU_MS 3600000

#define TEN(each, n)                                                                               \
	each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7)    \
		each(n##8) each(n##9)
#define HUNDRED(each, n)                                                                           \
	TEN(each, n##0)                                                                            \
	TEN(each, n##1)                                                                            \
	TEN(each, n##2)                                                                            \
	TEN(each, n##3)                                                                            \
	TEN(each, n##4)                                                                            \
	TEN(each, n##5) TEN(each, n##6) TEN(each, n##7) TEN(each, n##8) TEN(each, n##9)
#define ALL(each)                                                                                  \
	HUNDRED(each, 1)                                                                           \
	HUNDRED(each, 2) HUNDRED(each, 3) HUNDRED(each, 4) HUNDRED(each, 5) HUNDRED(each, 6)

static void (*const functions[NR_FUNCTIONS])(unsigned int depth);
static uint64_t random_state;
static volatile uintptr_t sink;

static inline __attribute__((always_inline)) size_t pick_function(void)
{
	random_state = random_state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (size_t)(random_state >> 33) % NR_FUNCTIONS;
}

/* Asking for the frame's address keeps the frame pointer; the last store prevents a tail call. */
#define DEFINE(n)                                                                                  \
	static __attribute__((noinline)) void step_##n(unsigned int depth)                         \
	{                                                                                          \
		if (depth > 1)                                                                     \
			functions[pick_function()](depth - 1);                                     \
		for (unsigned int i = 0; depth == 1 && i < SPINS; i++)                             \
			sink += (n);                                                               \
		sink = (uintptr_t)__builtin_frame_address(0);                                      \
	}
#define LIST(n) step_##n,

ALL(DEFINE)
static void (*const functions[NR_FUNCTIONS])(unsigned int depth) = { ALL(LIST) };

static long cpu_time_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void work(long number, long cpu_ms)
{
	char name[32];

	snprintf(name, sizeof(name), "db%ld", number);
	prctl(PR_SET_NAME, name);
	random_state = (uint64_t)number;
	while (cpu_time_ms() < cpu_ms) {
		for (int i = 0; i < CHAINS_BETWEEN_CLOCKS; i++)
			functions[pick_function()](DEPTH);
	}
}

static long read_count(const char *text, long most)
{
	char *end;
	long value = strtol(text, &end, 10);

	return *end || value < 1 || value > most ? 0 : value;
}

int main(int argc, char **argv)
{
	long processes = argc == 3 ? read_count(argv[1], MAX_PROCESSES) : 0;
	long cpu_ms = argc == 3 ? read_count(argv[2], MAX_CPU_MS) : 0;
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);

	if (!processes || !cpu_ms) {
		fprintf(stderr, "usage: numbered-stacks PROCESSES CPU_MS_EACH\n");
		return 2;
	}
	for (long number = 1; number <= processes; number++) {
		pid_t child;

		/* One for each CPU at a time, so that the profiler gets to empty its rings. */
		if (number > cpus)
			wait(NULL);
		child = fork();
		if (child < 0) {
			perror("numbered-stacks: fork");
			return 1;
		}
		if (!child) {
			work(number, cpu_ms);
			_exit(0);
		}
	}
	while (wait(NULL) > 0)
		;
	return 0;
}
