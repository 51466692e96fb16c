#include "arbitrary.h"

#include <inttypes.h>
#include <math.h>

#include "testing.h"

static uint64_t seed;

void for_each_seed(uint64_t count, void (*property)(struct rng *rng))
{
	for (seed = 1; seed <= count; seed++)
		property(&(struct rng){ seed });
}

void property_fails(const char *condition, const char *file, int line)
{
	print_error("with the seed %" PRIu64 ", not so: %s\n", seed, condition);
	_fail(file, line);
}

size_t arbitrary_below(struct rng *rng, size_t limit)
{
	return rng_next(rng) % limit;
}

double arbitrary_number(struct rng *rng)
{
	double sign = arbitrary_below(rng, 4) ? 1 : -1, fraction = rng_uniform(rng);

	switch (arbitrary_below(rng, 4)) {
	case 0:
		return sign * (double)arbitrary_below(rng, 3);
	case 1:
		return sign * floor(ldexp(fraction, (int)arbitrary_below(rng, 70)));
	case 2:
		return sign * ldexp(fraction, (int)arbitrary_below(rng, 2000) - 1000);
	default:
		return sign * fraction * 1000;
	}
}

char *arbitrary_text(struct rng *rng)
{
	/* clang-format off */
	static const char *const pieces[] = {
		"a", "Z", "7", " ", "\t", "\n", "\r", "\"", "'", "\\", ",", ";", "=", "$x", "%s", "*",
		"#", "//", "/*", "*/", ",]", "{", "}", "<&>", "\033", "\xc3\xa9", "\xe6\xbc\xa2",
		"\xf0\x9f\x90\xa7",
	};
	/* clang-format on */
	struct buf text = { 0 };

	for (size_t left = 1 + arbitrary_below(rng, 8); left; left--)
		buf_puts(&text, arbitrary_of(rng, pieces));
	return buf_steal(&text);
}
