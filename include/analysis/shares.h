/* Shares of a profile's samples, and whether two of them differ by more than the luck of the draw.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* NaN if the total is 0. */
double share_of(uint64_t samples, uint64_t total);
/*
 * Whether two sides' shares lie more than three standard errors apart, were each sample drawn
 * independently. It knows nothing of how one run differs from the next.
 */
bool share_moved(const uint64_t samples[2], const uint64_t totals[2]);
