#include "findings.h"

#include <math.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/signals.h"
#include "base/text.h"

#define MAX_LINE_BYTES 4096 /* a longer line is read in pieces */

struct matches {
	char *first_line;
	double sum, least; /* of the first group's numbers; NaN if there were none */
};

/* Tools group digits with commas. */
static bool read_number(const char *line, regmatch_t group, double *value)
{
	auto_buf digits = { 0 };

	for (regoff_t i = group.rm_so; i < group.rm_eo; i++) {
		if (line[i] != ',' && line[i] != ' ')
			buf_putc(&digits, line[i]);
	}
	return text_to_double(buf_str(&digits), value);
}

static void match_lines(FILE *file, const regex_t *regex, struct matches *matches)
{
	char line[MAX_LINE_BYTES];
	regmatch_t groups[2];
	double value;

	while (!signals_received() && fgets(line, sizeof(line), file)) {
		line[strcspn(line, "\n")] = '\0';
		if (regexec(regex, line, ARRAY_SIZE(groups), groups, 0))
			continue;
		if (!matches->first_line)
			matches->first_line = text_last_lines(line, strlen(line), 1, "");
		if (read_number(line, groups[1], &value)) {
			matches->sum = isnan(matches->sum) ? value : matches->sum + value;
			matches->least = fmin(matches->least, value);
		}
	}
}

static struct matches match_file(const char *path, const char *pattern)
{
	struct matches matches = { .sum = NAN, .least = NAN };
	FILE *file = fopen(path, "re");
	regex_t regex;

	if (!file)
		return matches;
	if (regcomp(&regex, pattern, REG_EXTENDED) == 0) {
		match_lines(file, &regex, &matches);
		regfree(&regex);
	}
	fclose(file);
	return matches;
}

bool file_has_line(const char *path, const char *regex)
{
	auto_free char *line = match_file(path, regex).first_line;

	return line != NULL;
}

void findings_read(struct findings *findings, const struct profiler *profiler, const char *path)
{
	if (profiler->fail && !findings->failure)
		findings->failure = match_file(path, profiler->fail).first_line;
	for (size_t i = 0; i < profiler->lost.regexes.count; i++) {
		struct matches matches = match_file(path, profiler->lost.regexes.items[i]);

		findings->lost = fmax(findings->lost, matches.sum);
		free(matches.first_line);
	}
	for (size_t i = 0; i < profiler->multiplexed.regexes.count; i++) {
		struct matches matches = match_file(path, profiler->multiplexed.regexes.items[i]);

		findings->percent_counted = fmin(findings->percent_counted, matches.least);
		free(matches.first_line);
	}
}
