#include "base/fold.h"

#include <ctype.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define MAX_RULE_BYTES 256
#define MAX_COPIES 4096 /* regcomp() writes out every repeat, so nested ones fill memory */
#define DIGITS "0123456789"

struct fold_rule {
	regex_t *regex; /* POSIX does not promise that one can move */
	char *name;
};

/* The most that any part can be repeated, were all repeats nested. */
static double count_copies(const char *regex)
{
	double copies = 1;

	for (const char *at = regex; (at = strpbrk(at, "{+")); at++) {
		char *end;
		double low = (double)strtoul(at + 1, &end, 10);
		double high = *end == ',' ? (double)strtoul(end + 1, NULL, 10) : low;

		if (*at == '{')
			copies *= (high > low ? high : low) + 1;
		else if (at > regex && strchr(")+*?}", at[-1]))
			copies *= 2;
	}
	return copies;
}

static int check_regex(const char *regex, struct error *err)
{
	/* glibc would take these for plain letters, or for back-references. */
	for (const char *at = regex; (at = strchr(at, '\\')) && at[1]; at += 2) {
		if (isalnum((unsigned char)at[1]) && !strchr("sSwWbB", at[1]))
			return error_set(err, FAULT_INPUT,
					 "'%s': a POSIX extended regex has no \\%c; use a class "
					 "such as [0-9]",
					 regex, at[1]);
	}
	if (count_copies(regex) > MAX_COPIES)
		return error_set(err, FAULT_INPUT,
				 "'%s': its repeats multiply to more than the limit of %d; use *",
				 regex, MAX_COPIES);
	return 0;
}

int fold_rules_add(struct fold_rules *rules, const char *text, struct error *err)
{
	const char *equals = strrchr(text, '=');
	auto_free regex_t *regex = xcalloc(1, sizeof(*regex));
	auto_free char *source = NULL;
	struct fold_rule *rule;
	char why[128];
	int ret;

	if (!equals || equals == text || !equals[1])
		return error_set(err, FAULT_INPUT,
				 "'%s' is not REGEX=NAME, such as '^cc1=compiler'", text);
	if (strlen(text) > MAX_RULE_BYTES || rules->count == FOLD_MAX_RULES)
		return error_set(err, FAULT_INPUT,
				 "'%.60s': the limit is %d rules of %d bytes each", text,
				 FOLD_MAX_RULES, MAX_RULE_BYTES);
	source = xstrndup(text, (size_t)(equals - text));
	if (check_regex(source, err))
		return -1;
	ret = regcomp(regex, source, REG_EXTENDED | REG_NOSUB);
	if (ret) {
		regerror(ret, regex, why, sizeof(why));
		return error_set(err, FAULT_INPUT, "'%s' is not a POSIX extended regex: %s", source,
				 why);
	}
	rule = array_push(rules->rules, rules->count);
	*rule = (struct fold_rule){ .regex = regex, .name = xstrdup(equals + 1) };
	regex = NULL;
	return 0;
}

void fold_rules_free(struct fold_rules *rules)
{
	for (size_t i = 0; i < rules->count; i++) {
		regfree(rules->rules[i].regex);
		free(rules->rules[i].regex);
		free(rules->rules[i].name);
	}
	free(rules->rules);
	*rules = (struct fold_rules){ 0 };
}

const char *fold_by_rule(const struct fold_rules *rules, const char *comm)
{
	for (size_t i = 0; i < rules->count; i++) {
		if (regexec(rules->rules[i].regex, comm, 0, NULL, 0) == 0)
			return rules->rules[i].name;
	}
	return NULL;
}

char *fold_digits(const char *comm)
{
	struct buf out = { 0 };

	/* After its numbers, a worker's name tells what it happened to work on last. */
	if (text_after(comm, "kworker/"))
		return xstrdup("kworker");
	while (*comm) {
		size_t digits = strspn(comm, DIGITS), others = strcspn(comm, DIGITS);

		if (digits)
			buf_puts(&out, "<N>");
		else
			buf_add(&out, comm, others);
		comm += digits + others;
	}
	return buf_steal(&out);
}

char *fold_name(const struct fold_rules *rules, const char *comm)
{
	const char *name = fold_by_rule(rules, comm);

	return name ? xstrdup(name) : fold_digits(comm);
}
