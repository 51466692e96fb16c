/* A sheet of samples: where its header is, and what each column means. */
#pragma once

#include "import_private.h"
#include "sheet.h"

enum role {
	ROLE_IGNORED,
	ROLE_MEASURE, /* a metric; under --metric and without a column of cases, a case */
	ROLE_SAMPLE,  /* one of several samples in a row: "run 3" */
	ROLE_PARAM,
	ROLE_COLLECTED, /* in kgauge's CSV, a metric that is not judged */
	/* One column at most has each of these: */
	ROLE_VALUE,
	ROLE_CASE,
	ROLE_METRIC,
	ROLE_UNIT,
	ROLE_BETTER,
	ROLE_PARAMS,
	ROLE_ROUND,
	ROLE_STATUS,
	ROLE_REASON,
	ROLE_BOOT,
	ROLE_LABEL,
	ROLE_HOST,
	ROLE_KERNEL,
	/* Only in kgauge's CSV: */
	ROLE_RUN,
	ROLE_BUILD,
	ROLE_EMULATED,
	ROLE_MODE,
	ROLE_MODE_PARAMS,
	ROLE_HEADLINE,
	ROLE_STARTED,
	ROLE_KERNEL_WARNING,
	NR_ROLES
};

struct csv_column {
	char *name, *unit;  /* "time (ms)" has both; the unit may be "" */
	const char *wanted; /* by --where, or NULL */
	enum role role;
};

struct csv {
	struct importer *importer;
	struct sheet sheet;
	const struct sheet_row *header; /* NULL for a bare column of numbers */
	size_t first_row;
	struct csv_column *columns;
	size_t nr_columns;
	size_t place[NR_ROLES]; /* 1 + the index of a column with that role; 0 if none has it */
	bool own;		/* it comes from `kgauge show --format csv` */
	char decimal;		/* 0 while nothing tells */
};

/* Fills in the header, the first row and the columns. */
int csv_find_columns(struct csv *csv);
/* "mean", "total" and the like. */
bool csv_names_summary(const char *text);
