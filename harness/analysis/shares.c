#include "analysis/shares.h"

#include <math.h>

/* Not the usual 2, because a profile has hundreds of rows. */
#define LEAST_STANDARD_ERRORS 3

double share_of(uint64_t samples, uint64_t total)
{
	return total ? (double)samples / (double)total : NAN;
}

/* The pooled test of two proportions, with Yates's correction for small counts. */
bool share_moved(const uint64_t samples[2], const uint64_t totals[2])
{
	double pooled = share_of(samples[0] + samples[1], totals[0] + totals[1]);
	double steps = share_of(1, totals[0]) + share_of(1, totals[1]);
	double gap = fabs(share_of(samples[1], totals[1]) - share_of(samples[0], totals[0]));

	return gap - steps / 2 > LEAST_STANDARD_ERRORS * sqrt(pooled * (1 - pooled) * steps);
}
