#include "parsers/output.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/encoding.h"
#include "base/rehearse.h"
#include "base/text.h"
#include "output_number.h"

#define LINE_MAX_BYTES 65536	/* regexec() can take time in the square of the length */
#define SHORT_OUTPUT_BYTES 1024 /* too little to hold up any regex for long */
#define SEARCH_SECONDS 2.0
#define SEARCH_SECONDS_PER_MIB 8.0 /* ample even in an emulated guest */
#define ESCAPE '\033'

/* One metric's search through the lines. */
struct search {
	const struct metric_spec *spec;
	regex_t regex;
	regex_t section;
	bool in_section;
	bool section_is_indented;
	size_t heading_indent;
	size_t nr_section_lines;
	size_t nr_matches;
	double value;
	struct buf problem; /* why the matches so far give no value */
};

static bool is_settled(const struct search *search)
{
	if (search->spec->pick == PICK_LAST)
		return false;
	return search->problem.len || (search->spec->pick == PICK_FIRST && search->nr_matches);
}

/* Text that cannot be searched might have held a match. */
static void note_gap(struct search *search, const char *stream, const char *cause)
{
	search->in_section = false;
	if (is_settled(search))
		return;
	buf_free(&search->problem);
	buf_printf(
		&search->problem,
		"%s %s, and the value could depend on that; make the workload print less, or set "
		"the metric's \"stream\" or \"pick\"",
		stream, cause);
}

static void take_match(struct search *search, const char *line, const regmatch_t match[2])
{
	const struct metric_spec *spec = search->spec;
	double value = 0;
	const char *problem = captured_number(spec->regex, line, match, &value);
	int len = match[1].rm_eo - match[1].rm_so;

	buf_free(&search->problem);
	if (problem)
		buf_printf(&search->problem, "'%.*s' in '%.120s' %s", len < 60 ? len : 60,
			   line + match[1].rm_so,
			   line + (match[1].rm_so > 60 ? match[1].rm_so - 60 : 0), problem);
	search->value = search->nr_matches++ ? metric_pick_combine(spec->pick, search->value, value)
					     : value;
}

/* Indented rows end with the indentation, so that a missing row is not taken from the next block.
 */
static bool is_in_section(struct search *search, const char *line)
{
	size_t indent = strspn(line, " \t");

	if (!regexec(&search->section, line, 0, NULL, 0)) {
		search->in_section = true;
		search->heading_indent = indent;
		search->nr_section_lines = 0;
		return false;
	}
	if (!search->nr_section_lines++)
		search->section_is_indented = indent > search->heading_indent;
	if (search->section_is_indented && indent <= search->heading_indent)
		search->in_section = false;
	return search->in_section;
}

static void search_line(struct search *search, const char *stream, const struct buf *line)
{
	const char *text = buf_str(line);
	regmatch_t match[2];

	if (line->len > LINE_MAX_BYTES) {
		note_gap(search, stream, "has a line over the limit of 64 KiB");
		return;
	}
	if (!text[strspn(text, " \t")] || (search->spec->section && !is_in_section(search, text)))
		return;
	if (regexec(&search->regex, text, 2, match, 0) || match[1].rm_so < 0)
		return;
	search->in_section = false;
	take_match(search, text, match);
}

/* Returns what follows the escape sequence, and whether it moves the cursor. */
static const char *skip_escape(const char *at, const char *end, bool *moves)
{
	char kind;

	if (++at == end)
		return end;
	kind = *at;
	at += kind == '[' || kind == ']';
	if (kind == ']') { /* a title or link, up to BEL or the next sequence */
		while (at < end && *at != '\a' && *at != ESCAPE && *at != '\n')
			at++;
		return at + (at < end && *at == '\a');
	}
	while (at < end && *at >= 0x20 && *at < (kind == '[' ? 0x40 : 0x30))
		at++;
	if (at == end || *at < 0x20)
		return at;
	*moves = kind == '[' && *at != 'm' && *at != 'K' && *at != 'h' && *at != 'l';
	return at + 1;
}

/* Reads a line as a terminal would show it, and returns where the next one starts. */
static const char *read_line(const char *at, const char *end, struct buf *line)
{
	bool ended = false;

	buf_puts(line, "");
	buf_set_len(line, 0);
	while (at < end && !ended) {
		if (*at == ESCAPE) {
			at = skip_escape(at, end, &ended);
			continue;
		}
		if (*at == '\n' || *at == '\r')
			ended = true;
		else if (*at == '\b')
			buf_set_len(line, line->len - (line->len > 0));
		else if (*at)
			buf_putc(line, *at);
		else if (line->len && isdigit((unsigned char)line->data[line->len - 1]) &&
			 at + 1 < end && isdigit((unsigned char)at[1]))
			buf_putc(line, ' '); /* a NUL must not make one number of two */
		at++;
	}
	return at;
}

/* The text as UTF-8 without a byte-order mark. */
static struct buf decoded(const char *bytes, size_t len)
{
	struct buf text = { 0 };

	if (len)
		buf_add(&text, bytes, len);
	encoding_normalise(&text);
	return text;
}

static void search_text(struct search *search, const char *stream, const char *bytes, size_t len)
{
	auto_buf text = decoded(bytes, len);
	auto_buf line = { 0 };

	for (size_t at = 0; at < text.len && !is_settled(search);) {
		at = (size_t)(read_line(text.data + at, text.data + text.len, &line) - text.data);
		search_line(search, stream, &line);
	}
}

static bool is_line_end(char c)
{
	return c == '\n' || c == '\r';
}

static void search_stream(struct search *search, const char *name,
			  const struct output_stream *stream)
{
	size_t head_len = stream->head_len, cut = 0;
	auto_buf whole = { 0 };

	search->in_section = false;
	if (!stream->dropped) {
		if (stream->head_len)
			buf_add(&whole, stream->head, stream->head_len);
		if (stream->tail_len)
			buf_add(&whole, stream->tail, stream->tail_len);
		search_text(search, name, buf_str(&whole), whole.len);
		return;
	}
	/* The lines that touch the gap are incomplete, so they belong to it. */
	while (head_len && !is_line_end(stream->head[head_len - 1]))
		head_len--;
	while (cut < stream->tail_len && !is_line_end(stream->tail[cut]))
		cut++;
	search_text(search, name, stream->head, head_len);
	note_gap(search, name, "was too long to keep, so its middle was dropped");
	/* The cut may fall inside a wide character, so what follows it cannot be decoded. */
	if (cut < stream->tail_len && !encoding_is_wide(stream->head, stream->head_len))
		search_text(search, name, stream->tail + cut, stream->tail_len - cut);
}

static void conclude(struct search *search)
{
	static const char *const streams[] = { [STREAM_BOTH] = "stdout or stderr",
					       [STREAM_STDOUT] = "stdout",
					       [STREAM_STDERR] = "stderr" };
	const struct metric_spec *spec = search->spec;

	if (search->problem.len)
		return;
	if (!search->nr_matches) {
		buf_printf(&search->problem, "no line of %s matches '%s'", streams[spec->stream],
			   spec->regex);
		if (spec->section)
			buf_printf(&search->problem, " in section '%s'", spec->section);
		return;
	}
	if (spec->pick == PICK_MEAN)
		search->value /= (double)search->nr_matches;
	search->value *= spec->scale;
	if (!isfinite(search->value))
		buf_puts(&search->problem, "the value is too large to be finite");
	else if (spec->elapsed && search->value <= 0)
		buf_printf(&search->problem,
			   "a time of %g means that the run was too short for the clock; give the "
			   "workload more to do with --set or \"params\"",
			   search->value);
}

static int read_metric(const struct output *output, const struct metric_spec *spec, json_t *metrics,
		       struct error *err)
{
	struct search search = { .spec = spec };
	auto_free char *problem = NULL, *shown = NULL;

	if (regcomp(&search.regex, spec->regex, REG_EXTENDED))
		return error_set(err, FAULT_FAILED, "bad regex '%s'", spec->regex);
	if (spec->section && regcomp(&search.section, spec->section, REG_EXTENDED | REG_NOSUB)) {
		regfree(&search.regex);
		return error_set(err, FAULT_FAILED, "bad regex '%s'", spec->section);
	}
	if (spec->stream != STREAM_STDERR)
		search_stream(&search, "stdout", &output->out);
	if (spec->stream != STREAM_STDOUT)
		search_stream(&search, "stderr", &output->err);
	conclude(&search);
	regfree(&search.regex);
	if (spec->section)
		regfree(&search.section);
	problem = buf_steal(&search.problem);
	shown = text_printable(problem);
	if (*shown)
		return error_set(err, FAULT_FAILED, "%s", shown);
	json_set_number(metrics, spec->metric.name, search.value);
	return 0;
}

static bool has_line(const regex_t *regex, const char *bytes, size_t len)
{
	auto_buf text = decoded(bytes, len);
	auto_buf line = { 0 };

	for (size_t at = 0; at < text.len;) {
		at = (size_t)(read_line(text.data + at, text.data + text.len, &line) - text.data);
		if (line.len <= LINE_MAX_BYTES && !regexec(regex, line.data, 0, NULL, 0))
			return true;
	}
	return false;
}

static bool find_line(const struct output *output, const char *regex)
{
	const struct output_stream *streams[] = { &output->out, &output->err };
	bool found = false;
	regex_t compiled;

	if (regcomp(&compiled, regex, REG_EXTENDED | REG_NOSUB))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(streams) && !found; i++)
		found = has_line(&compiled, streams[i]->head, streams[i]->head_len) ||
			has_line(&compiled, streams[i]->tail, streams[i]->tail_len);
	regfree(&compiled);
	return found;
}

/* A search to rehearse: for a metric, or else for a line. */
struct query {
	const struct output *output;
	const struct metric_spec *spec;
	const char *regex;
};

static void try_query(const void *context)
{
	const struct query *query = context;
	json_auto_t *metrics = json_object();
	struct error ignored;

	if (query->spec)
		read_metric(query->output, query->spec, metrics, &ignored);
	else
		find_line(query->output, query->regex);
}

static int check_cost(const struct query *query, struct error *err)
{
	const struct output *output = query->output;
	size_t len = output->out.head_len + output->out.tail_len + output->err.head_len +
		     output->err.tail_len;
	double seconds = SEARCH_SECONDS + SEARCH_SECONDS_PER_MIB * (double)len / (1 << 20);

	if (len <= SHORT_OUTPUT_BYTES || rehearse(try_query, query, seconds))
		return 0;
	return error_set(err, FAULT_FAILED,
			 "searching the output for '%s' takes more than the limit of %.1f s or %d "
			 "MiB; start the regex with ^ or a fixed word, and simplify its repeats",
			 query->regex, seconds, REHEARSAL_MAX_MIB);
}

int output_read_metrics(const struct output *output, const struct metric_specs *specs,
			json_t *metrics, struct error *err)
{
	json_auto_t *found = json_object();

	for (size_t i = 0; i < specs->count; i++) {
		const struct metric_spec *spec = &specs->items[i];

		if (check_cost(&(struct query){ output, spec, spec->regex }, err) ||
		    read_metric(output, spec, found, err))
			return error_prefix(err, "metric '%s': ", spec->metric.name);
	}
	json_object_update(metrics, found);
	return 0;
}

int output_has_line(const struct output *output, const char *regex, struct error *err)
{
	return check_cost(&(struct query){ output, NULL, regex }, err) ? -1
								       : find_line(output, regex);
}
