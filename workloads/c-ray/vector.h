/* Points, directions and colours. Only operations that IEEE 754 defines to the last bit. */
#pragma once

#include <math.h>

/* A fused multiply-add rounds differently. In ISO C mode gcc does not fuse. */
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#endif

struct vector {
	double x, y, z;
};

static inline struct vector add(struct vector a, struct vector b)
{
	return (struct vector){ a.x + b.x, a.y + b.y, a.z + b.z };
}

static inline struct vector subtract(struct vector a, struct vector b)
{
	return (struct vector){ a.x - b.x, a.y - b.y, a.z - b.z };
}

static inline struct vector scale(struct vector a, double factor)
{
	return (struct vector){ a.x * factor, a.y * factor, a.z * factor };
}

static inline double dot(struct vector a, struct vector b)
{
	return a.x * b.x + a.y * b.y + a.z * b.z;
}

static inline struct vector cross(struct vector a, struct vector b)
{
	return (struct vector){ a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z,
				a.x * b.y - a.y * b.x };
}

static inline double length(struct vector a)
{
	return sqrt(dot(a, a));
}

static inline struct vector normalize(struct vector a)
{
	double len = length(a);

	return (struct vector){ a.x / len, a.y / len, a.z / len };
}
