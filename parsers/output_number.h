/* Reading the number that a regex captured, with an eye on the text around it. */
#pragma once

#include <regex.h>

/*
 * match[0] is the whole match in the line and match[1] the group. Returns NULL and the value, or
 * else what is wrong, in words that follow the quoted capture.
 */
const char *captured_number(const char *regex, const char *line, const regmatch_t match[2],
			    double *value);
