/* The parts of view_run(). */
#pragma once

#include "model/expect.h"
#include "report/document.h"

/* Fills the JSON, the records and the tests. */
void run_view_data(struct document *doc, const struct run_set *set);
/* Adds the blocks about what collection modes gathered, and what they could not. */
void run_view_collected(struct document *doc, const struct run *run);
