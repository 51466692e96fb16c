/* The output of `go test -bench`, and of other tools that write its format. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "import_private.h"

#define PREFIX "Benchmark"
#define BLANKS " \t"
#define DIGITS "0123456789"
#define LONGEST_LINE 65536 /* a longer one is the benchmark's own output */

struct reader {
	struct importer *importer;
	json_t *config;	    /* {key: its latest value} */
	json_t *directions; /* {unit: enum better}, from Unit lines */
	char *procs;	    /* the -N of every result; "" if none or several */
	char *pending;	    /* a name whose result is still to come */
	char *failed;	    /* the name of the latest failure */
};

static bool is_name(const char *word)
{
	const char *rest = text_after(word, PREFIX);

	return rest && !islower((unsigned char)*rest);
}

static bool is_count(const char *word)
{
	return *word && !word[strspn(word, DIGITS)];
}

/* Whether a line starts with a name, a count and a figure. */
static bool is_result_line(const char *line)
{
	size_t digits;

	line += strspn(line, BLANKS);
	if (!is_name(line))
		return false;
	line += strcspn(line, BLANKS ",;\n");
	line += strspn(line, BLANKS);
	digits = strspn(line, DIGITS);
	if (!digits || !strspn(line + digits, BLANKS))
		return false;
	line += digits + strspn(line + digits, BLANKS);
	digits = strspn(line, DIGITS ".e+-");
	return digits && strspn(line + digits, BLANKS) &&
	       isalpha((unsigned char)line[digits + strspn(line + digits, BLANKS)]);
}

static const char *next_line(const char *line)
{
	line += strcspn(line, "\n");
	return line + (*line == '\n');
}

bool import_looks_like_go(const char *text)
{
	for (const char *line = text; *line; line = next_line(line)) {
		if (is_result_line(line) || text_after(line, "goos: ") ||
		    text_after(line, "--- FAIL: " PREFIX))
			return true;
	}
	return false;
}

/* The "-8" that says GOMAXPROCS, or the end of the name. */
static const char *find_procs(const char *name)
{
	const char *dash = strrchr(name, '-');

	if (dash && dash > name && !strchr("=/", dash[-1]) && is_count(dash + 1))
		return dash;
	return name + strlen(name);
}

/* "Sort/size=10/stable-8" is the case Sort/stable, with size and gomaxprocs. */
static char *split_name(const char *full, json_t *params)
{
	const char *procs = find_procs(full);
	auto_free char *path = xstrndup(full, (size_t)(procs - full));
	char *rest = path + strlen(PREFIX);
	struct buf name = { 0 };

	buf_puts(&name, strsep(&rest, "/"));
	while (rest) {
		const char *part = strsep(&rest, "/");
		auto_free char *key = xstrndup(part, strcspn(part, "="));

		if (*key && part[strlen(key)] && !json_object_get(params, key) &&
		    !(*procs && text_equal(key, "gomaxprocs")))
			import_set_param(params, key, part + strlen(key) + 1);
		else
			buf_printf(&name, "/%s", part);
	}
	if (*procs)
		import_set_param(params, "gomaxprocs", procs + 1);
	if (!name.len)
		buf_puts(&name, PREFIX);
	return buf_steal(&name);
}

static bool names_cases(struct importer *importer, const char *key)
{
	return import_listed(importer, &importer->options->param, key) ||
	       import_assigned(importer, &importer->options->where, key) || text_equal(key, "pkg");
}

static int record_config(struct reader *reader, struct run *run)
{
	const char *key;
	json_t *value;

	json_object_foreach(reader->config, key, value) {
		auto_free char *name =
			text_equal(key, "cpu") ? xstrdup("cpu_model") : xasprintf("go.%s", key);
		const char *before = json_get_text(run->conditions, name);

		if (names_cases(reader->importer, key))
			continue;
		if (before && !text_equal(before, json_string_value(value)))
			return import_fail(
				reader->importer,
				"'%s' was '%s' and is now '%s'; choose one with --where "
				"%s=VALUE, keep them apart with --param %s, or --ignore %s",
				key, before, json_string_value(value), key, key, key);
		json_object_set(run->conditions, name, value);
	}
	return 0;
}

static int add_sample(struct reader *reader, const char *full_name, struct slot *slot)
{
	json_auto_t *params = json_object();
	auto_free char *name = NULL;
	const char *key;
	json_t *value;

	json_object_foreach(reader->config, key, value) {
		if (names_cases(reader->importer, key))
			import_set_param(params, key, json_string_value(value));
	}
	name = split_name(full_name, params);
	if (import_add_sample(reader->importer,
			      &(struct origin){ .case_name = name, .params = params }, slot))
		return -1;
	return slot->sample ? record_config(reader, slot->run) : 0;
}

static void set_pending(struct reader *reader, const char *name)
{
	free(reader->pending);
	reader->pending = xstrdup_or_null(name);
}

/* Go prints NaN and +Inf for a metric that was divided by zero. */
static bool read_figure(const char *word, double *value)
{
	*value = NAN;
	return import_word_in(word, "NaN +Inf -Inf") || text_to_double(word, value);
}

static bool is_result(char *const *words, size_t count)
{
	double value;

	if (count < 3 || count % 2 == 0 || !is_count(words[0]))
		return false;
	for (size_t i = 1; i < count; i += 2) {
		if (!read_figure(words[i], &value) || text_to_double(words[i + 1], &value))
			return false;
	}
	return true;
}

/* The words are the count of iterations, then values with their units. */
static int add_result(struct reader *reader, char *const *words, size_t count)
{
	struct slot slot;

	if (add_sample(reader, reader->pending, &slot))
		return -1;
	set_pending(reader, NULL);
	/* As Go prints it just before a panic's message. */
	if (slot.sample && !words[0][strspn(words[0], "0")])
		sample_fail(slot.sample, SAMPLE_FAILED, "it finished no iterations");
	for (size_t i = 1; slot.sample && i < count; i += 2) {
		const char *unit = words[i + 1];
		double value;

		read_figure(words[i], &value);
		if (import_add_value(reader->importer, &slot, unit, unit,
				     (enum better)json_get_int(reader->directions, unit, 0), value))
			return -1;
	}
	return 0;
}

/* A benchmark that fails in its first call is named without -N, and so are its parents. */
static int add_failure(struct reader *reader, const char *name, const char *reason)
{
	const char *below = reader->failed ? text_after(reader->failed, name) : NULL;
	auto_free char *full = NULL;
	struct slot slot;

	if (below && *below == '/')
		return 0;
	full = xasprintf("%s%s", name,
			 reader->procs && !text_ends_with(name, reader->procs) ? reader->procs
									       : "");
	free(reader->failed);
	reader->failed = xstrdup(name);
	set_pending(reader, NULL);
	if (add_sample(reader, full, &slot))
		return -1;
	if (!slot.sample)
		return 0;
	sample_fail(slot.sample, SAMPLE_FAILED, "%.200s", reason);
	return import_add_value(reader->importer, &slot, "ns/op", "ns/op",
				(enum better)json_get_int(reader->directions, "ns/op", 0), NAN);
}

/* "key: value", where the key starts in lower case and has no capitals or blanks. */
static int read_config(struct reader *reader, char *line)
{
	struct importer *importer = reader->importer;
	size_t len = strcspn(line, ":" BLANKS "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
	const char *value;

	if (!islower((unsigned char)*line) || line[len] != ':' || !strchr(BLANKS, line[len + 1]))
		return 0;
	line[len] = '\0';
	value = text_trim(line + len + 1);
	if (!*value || import_listed(importer, &importer->options->ignore, line))
		json_object_del(reader->config, line);
	else
		json_set_text(reader->config, line, value);
	if (json_object_size(reader->config) > IMPORT_MAX_PARAMS)
		return import_over_limit(importer, IMPORT_MAX_PARAMS, "configuration keys");
	if (len + strlen(value) > IMPORT_MAX_NAME)
		return import_over_limit(importer, IMPORT_MAX_NAME, "bytes of configuration");
	return 0;
}

static int read_crash(struct reader *reader, const char *message)
{
	static const char note[] = "a test binary crashed, so later benchmarks may be missing";

	if (!strv_has(reader->importer->notes, note))
		strv_add(reader->importer->notes, note);
	return reader->pending ? add_failure(reader, reader->pending, message) : 0;
}

/* What a benchmark prints comes between its name and its figures. */
static int read_line(struct reader *reader, char *line)
{
	auto_strv split = { 0 };
	const char *rest = line;
	char **words;
	size_t count;

	if (strlen(line) > LONGEST_LINE && is_result_line(line))
		return import_over_limit(reader->importer, LONGEST_LINE, "bytes for a result");
	if (strlen(line) <= LONGEST_LINE)
		strv_split(&split, line, BLANKS);
	words = split.items;
	count = split.count;
	if (count && is_name(words[0])) {
		set_pending(reader, words[0]);
		rest = strstr(line, words[0]) + strlen(words[0]);
		rest += strspn(rest, BLANKS);
		words++;
		count--;
	}
	if (reader->pending && is_result(words, count))
		return add_result(reader, words, count);
	if (rest != line && count && is_count(words[0]) &&
	    (count == 1 || isdigit((unsigned char)words[1][0])))
		return import_fail(reader->importer,
				   "'%.200s' is not a count followed by values with their units; "
				   "mend or delete the line",
				   rest);
	if (count >= 3 && text_equal(words[0], "---") && text_equal(words[1], "FAIL:") &&
	    is_name(words[2]))
		return add_failure(reader, words[2], "go test reported FAIL");
	if (text_after(rest, "panic: ") || text_after(rest, "fatal error: ") ||
	    text_after(rest, "signal: ") || text_after(rest, "SIGQUIT: "))
		return read_crash(reader, rest);
	if (text_equal(line, "PASS") || text_equal(line, "FAIL") || text_after(rest, "--- SKIP"))
		set_pending(reader, NULL);
	return read_config(reader, line);
}

/* A Unit line holds for the whole file, and a failure can come before any result. */
static void survey(struct reader *reader, const char *text)
{
	for (const char *at = text; *at; at = next_line(at)) {
		size_t len = strcspn(at, "\n");
		auto_free char *line = NULL;
		auto_strv words = { 0 };

		if (len > LONGEST_LINE || !(text_after(at, "Unit") || is_result_line(at)))
			continue;
		line = xstrndup(at, len);
		strv_split(&words, line, BLANKS);
		if (is_name(words.items[0])) {
			const char *procs = find_procs(words.items[0]);

			if (!reader->procs)
				reader->procs = xstrdup(procs);
			else if (!text_equal(reader->procs, procs))
				reader->procs[0] = '\0';
		} else if (words.count > 2 && strv_has(&words, "better=higher")) {
			json_set_int(reader->directions, words.items[1], BETTER_HIGHER);
		} else if (words.count > 2 && strv_has(&words, "better=lower")) {
			json_set_int(reader->directions, words.items[1], BETTER_LOWER);
		}
	}
}

int import_read_go(struct importer *importer, char *text)
{
	json_auto_t *config = json_object();
	json_auto_t *directions = json_object();
	struct reader reader = { .importer = importer, .config = config, .directions = directions };
	int ret = 0;

	if (importer->options->metric)
		return import_fail(importer,
				   "Go's metrics are named by their units; drop --metric");
	survey(&reader, text);
	for (size_t number = 1; text && !ret; number++) {
		if (read_line(&reader, strsep(&text, "\n")))
			ret = error_prefix(importer->err, "line %zu: ", number);
	}
	free(reader.procs);
	free(reader.pending);
	free(reader.failed);
	return ret;
}
