/*
 * Declared metrics from a workload's output. A line ends with LF, CRLF or CR, or with the stream.
 * Terminal escape sequences and NULs are ignored.
 */
#pragma once

#include <stdint.h>

#include "base/json.h"
#include "model/metric_spec.h"

/* What was kept of a stream: head, then `dropped` bytes that are lost, then tail. May be { 0 }. */
struct output_stream {
	const char *head;
	size_t head_len;
	uint64_t dropped;
	const char *tail;
	size_t tail_len;
};

struct output {
	struct output_stream out;
	struct output_stream err;
	uint64_t start_ns; /* when the program started, by clock_now_ns() */
};

/*
 * Sets each spec's value in `metrics`, a JSON object. Fails with FAULT_FAILED and a one-line reason
 * for the sample, and sets nothing, if for any spec no line matches, the number is ambiguous, not
 * finite or captured only in part, or the answer could depend on dropped bytes. A search of more
 * than a little output is rehearsed in a child process, and fails if it costs too much.
 */
int output_read_metrics(const struct output *output, const struct metric_specs *specs,
			json_t *metrics, struct error *err);
/* 1 if a kept line of either stream matches the regex, else 0. Too costly a search fails. */
int output_has_line(const struct output *output, const char *regex, struct error *err);
