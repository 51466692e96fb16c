/*
 * usage: known-shares MILLISECONDS
 * Spends that much CPU time: 60% in large(), 30% in medium() and 10% in small(). The last two are
 * called by outer().
 */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define SLICE_NS INT64_C(5000000)
#define OWN_FRAME __attribute__((noinline))

void large(void);
void medium(void);
void small(void);
void outer(void);

static int64_t due_ns;
static volatile unsigned int sink;

static int64_t cpu_time_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static inline __attribute__((always_inline)) void spin(int slices)
{
	due_ns += slices * SLICE_NS;
	while (cpu_time_ns() < due_ns) {
		for (unsigned int i = 0; i < 200000; i++)
			sink = i;
	}
}

OWN_FRAME void large(void)
{
	spin(6);
}

OWN_FRAME void medium(void)
{
	spin(3);
}

OWN_FRAME void small(void)
{
	spin(1);
}

OWN_FRAME void outer(void)
{
	medium();
	small();
	sink = 0; /* or the last call would be a jump */
}

int main(int argc, char **argv)
{
	int64_t total_ns = argc == 2 ? strtol(argv[1], NULL, 10) * 1000000 : 0;

	due_ns = cpu_time_ns();
	for (int64_t spent_ns = 0; spent_ns < total_ns; spent_ns += 10 * SLICE_NS) {
		large();
		outer();
	}
	return total_ns > 0 ? 0 : 2;
}
