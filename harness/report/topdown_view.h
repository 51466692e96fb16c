/* What the files of the top-down view share. */
#pragma once

#include "report/document.h"
#include "store/topdown_source.h"

/* JSON and records. */
void topdown_view_data(struct document *doc, const struct topdown_source *source);
/* The tables by core and by interval, for the core type of that total. */
void topdown_view_cores(struct document *doc, const struct topdown_rows *cores,
			const struct topdown_row *total, bool all);
void topdown_view_timeline(struct document *doc, const struct topdown_measurement *measurement,
			   const struct topdown_row *total, bool all);
/* A short title, for a metric that is not of level 2. */
const char *topdown_view_column(enum topdown_metric metric);
/* The caller frees it. */
char *topdown_view_value(enum topdown_metric metric, double value) NEVER_NULL;
