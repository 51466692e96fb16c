#include "model/run_program.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/run_machine.h"

#define HASH_DIGITS 16

const char *trait_name(enum program_trait trait)
{
	static const char *const names[] = {
		[TRAIT_IMPL] = "impl",
		[TRAIT_BINARY] = "binary_hash",
		[TRAIT_ARGV] = "argv",
	};

	return names[trait];
}

/* Where kgauge is installed is no part of what it ran. */
static char *portable_argv(const struct series *series)
{
	struct buf text = { 0 };

	for (size_t i = 0; i < series->argv.count; i++) {
		const char *word = series->argv.items[i], *slash = strrchr(word, '/');

		if (slash && (i == 0 || (series->impl && strstr(word, "/workloads/"))))
			word = slash + 1;
		if (i)
			buf_putc(&text, ' ');
		text_shell_quote(&text, word);
	}
	return text.data;
}

char *trait_value(const struct series *series, enum program_trait trait)
{
	if (trait == TRAIT_ARGV)
		return portable_argv(series);
	if (trait == TRAIT_IMPL)
		return xstrdup_or_null(series->impl);
	return series->binary_hash ? xstrndup(series->binary_hash, HASH_DIGITS) : NULL;
}

static bool trait_varies(const struct series_list *list, enum program_trait trait)
{
	auto_free char *first = trait_value(list->items[0].series, trait);

	for (size_t i = 1; i < list->count; i++) {
		auto_free char *value = trait_value(list->items[i].series, trait);

		if (!text_equal(first, value))
			return true;
	}
	return false;
}

static int refuse_to_pool(const struct series_list *list, enum program_trait trait,
			  const char *name, struct error *err)
{
	auto_free char *title = series_title(list->items[0].series);
	auto_buf runs = { 0 };

	for (size_t i = 0; i < list->count; i++) {
		auto_free char *value = trait_value(list->items[i].series, trait);

		buf_printf(&runs, "\n  %s  %s", list->items[i].run->id, value ? value : "unknown");
	}
	return error_set(err, FAULT_INPUT,
			 "the runs of '%s' differ in the %s of '%s', so they cannot be pooled; "
			 "name one by its id:%s",
			 name, trait_name(trait), title, buf_str(&runs));
}

int series_list_check_one_program(const struct series_list *list, const char *name,
				  struct error *err)
{
	for (enum program_trait trait = 0; list->count > 1 && trait < NR_TRAITS; trait++) {
		if (trait_varies(list, trait))
			return refuse_to_pool(list, trait, name, err);
	}
	return 0;
}

int run_set_check_one_program(const struct run_set *set, struct series_ref like, struct error *err)
{
	auto_free struct series_ref *items = xcalloc(set->count, sizeof(*items));
	struct series_list list = { items, 0 };

	for (size_t i = 0; i < set->count; i++) {
		const struct series *series = run_find_series(set->runs[i], like.series);

		if (series && !series_skip_reason(series) &&
		    run_same_machine(set->runs[i], like.run))
			items[list.count++] = (struct series_ref){ set->runs[i], series };
	}
	return series_list_check_one_program(&list, set->name, err);
}
