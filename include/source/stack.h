/* Patches on top of a commit: those of a range, or mails that are applied in commits of our own. */
#pragma once

#include "source/builds.h"

struct patch {
	char *subject;
	char *commit;		    /* NULL until it is applied */
	struct buf diff;	    /* of a mail */
	unsigned int number, total; /* of "[PATCH 2/5]", or 0 */
};

/* Starts as { 0 }. */
struct stack {
	char *base;
	struct patch *patches;
	size_t count;
	bool from_mail;

	/* What the mails say: */
	char *title;	     /* of the cover letter, or NULL */
	char *declared_base; /* or NULL */
	unsigned int total;  /* of the cover letter that was read last, or 0 */
	bool has_prerequisites;
};

/* "BASE..TIP", along first parents. */
int stack_read_range(struct stack *stack, struct builds *builds, const char *range,
		     struct error *err);
/* Adds the patches of an mbox, a diff, a directory of those, or "b4:MSGID". */
int stack_read_mail(struct stack *stack, struct builds *builds, const char *name,
		    struct error *err);
/*
 * Applies the mails, if any, to the revision that `option` named. Without one the base is what
 * `declaring` says, which may be another side's stack, and else HEAD.
 */
int stack_apply(struct stack *stack, struct builds *builds, const char *option, const char *rev,
		const struct stack *declaring, struct error *err);
/* The commit with so many patches, and its "source" for a run (NULL after an error). */
const char *stack_commit(const struct stack *stack, size_t count);
json_t *stack_describe(const struct stack *stack, struct builds *builds, size_t count,
		       struct error *err);
void stack_free(struct stack *stack);
