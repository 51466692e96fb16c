/*
 * A step is one statistical unit: a round, or, where sides boot, a visit of suite->rounds rounds.
 * In a step the sides take turns, and those that share a turn are interleaved by round.
 */
#pragma once

#include "campaign/campaign.h"

/* A set of sides is a uint64_t. */
#define SIDE_BIT(side) ((uint64_t)1 << (side))
#define for_each_side(side, set)                                                                   \
	for (size_t side = next_side(set, 0); (side) < SIDES_MAX;                                  \
	     (side) = next_side(set, (side) + 1))

/* SIDES_MAX if there is none. */
static inline size_t next_side(uint64_t set, size_t from)
{
	while (from < SIDES_MAX && !(set & SIDE_BIT(from)))
		from++;
	return from;
}

static inline unsigned int rounds_per_step(const struct request *request)
{
	return request->boots ? request->suite->rounds : 1;
}

unsigned int count_steps_begun(const struct campaign *campaign);
/* Whether any sample of any side is ok. */
bool has_any_score(const struct campaign *campaign);
/* For each side, the first of those with which it shares its target, and so each boot. */
void find_owners(const struct request *request, size_t *owners);
