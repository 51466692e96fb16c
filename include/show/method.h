/* How a result was obtained. The method is for readers who have only the mail. */
#pragma once

#include "output/document.h"
#include "result/run.h"

/* Adds fields to the document itself, with the command that each case measured. */
void add_measured_commands(struct document *doc, const struct run_set *sides, size_t nr_sides);
/* The same for the cases of --only, which may be NULL. */
void add_chosen_commands(struct document *doc, const struct run_set *sides, size_t nr_sides,
			 const struct strv *only);
/* Adds "n = 10 per case, in 5 boots, on each side"; or if they differ, a line for each side. */
void list_samples(const struct run_set *sides, size_t nr_sides, const struct strv *only,
		  struct strv *lines);
/* Adds the side's n and boots to the document's method. */
void method_add_samples(struct document *doc, const char *name, const struct run_set *set);
/* Adds each distinct command line that made the sides' runs, then `last` unless that is NULL. */
void add_command_lines(struct document *doc, const struct run_set *sides, size_t nr_sides,
		       const char *last);
/* Adds those to the document's method. */
void method_add_commands(struct document *doc, const struct run_set *sides, size_t nr_sides);
