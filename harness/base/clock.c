#include "base/clock.h"

#include <math.h>
#include <time.h>

#define LONGEST_WAIT_SECONDS 1e9 /* keeps a deadline within 64 bits of nanoseconds */

uint64_t clock_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

void clock_sleep_until(uint64_t deadline_ns)
{
	struct timespec deadline = { .tv_sec = (time_t)(deadline_ns / NS_PER_SECOND),
				     .tv_nsec = (long)(deadline_ns % NS_PER_SECOND) };

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL);
}

uint64_t clock_deadline(double seconds)
{
	return clock_now_ns() + (uint64_t)(fmax(0, fmin(seconds, LONGEST_WAIT_SECONDS)) * 1e9);
}

double clock_seconds_since(uint64_t start_ns)
{
	return ns_to_seconds(clock_now_ns() - start_ns);
}
