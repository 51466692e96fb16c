#include "stack_stream.h"

struct stack_stream {
	void (*visit)(void *state, const struct given_stack *stack);
	void *state;
};

void stream_stack(struct stack_stream *out, const struct named_frame *frames, size_t depth,
		  size_t side, uint64_t samples)
{
	if (depth && samples)
		out->visit(out->state, &(struct given_stack){ frames, depth, side, samples });
}

void stacks_visit(const struct document *doc,
		  void (*visit)(void *state, const struct given_stack *stack), void *state)
{
	if (doc->stacks.give)
		doc->stacks.give(doc->stacks.context, &(struct stack_stream){ visit, state });
}

/* FNV-1a, then a mix that makes the low bits fit for an index. */
uint64_t path_hash(uint64_t hash, const char *name)
{
	hash ^= UINT64_C(0xcbf29ce484222325);
	for (const char *c = name; *c; c++)
		hash = (hash ^ (unsigned char)*c) * UINT64_C(0x100000001b3);
	hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
	hash ^= hash >> 29;
	return hash ? hash : 1;
}
