/* Spins in usual_work(), and three times as long in extra_work() if $EXTRA_WORK is set. */
#include <stdlib.h>
#include <time.h>

#define USUAL_CLOCKS (CLOCKS_PER_SEC / 50)
#define STEPS_BETWEEN_LOOKS 100000

static volatile unsigned long sink;

static __attribute__((noinline)) void usual_work(void)
{
	for (unsigned long i = 0; i < STEPS_BETWEEN_LOOKS; i++)
		sink += i;
}

static __attribute__((noinline)) void extra_work(void)
{
	for (unsigned long i = 0; i < STEPS_BETWEEN_LOOKS; i++)
		sink ^= i;
}

int main(void)
{
	clock_t start = clock();

	while (clock() - start < USUAL_CLOCKS)
		usual_work();
	while (getenv("EXTRA_WORK") && clock() - start < 4 * USUAL_CLOCKS)
		extra_work();
	return 0;
}
