/* What was compared. A reader must learn of a stray difference before seeing any number. */
#include "base/text.h"
#include "compare_view.h"
#include "describe.h"

#define MOST_CONFIG_OPTIONS 8
#define MOST_RUN_IDS 4

static void add_difference(struct document *doc, const struct comparison *comparison,
			   const struct difference *difference)
{
	auto_buf text = { 0 };

	for (size_t i = 0; i < comparison->nr_sides; i++) {
		const char *value = difference->values[i] ? difference->values[i] : "(none)";

		if (comparison->nr_sides == 2)
			buf_printf(&text, "%s%s", i ? " -> " : "", value);
		else
			buf_printf(&text, "%s%s: %s", i ? "; " : "", side_name(comparison, i),
				   value);
	}
	if (difference->host)
		buf_printf(&text, " (on %s)", difference->host);
	document_field(doc, difference->key, "%s", buf_str(&text));
}

/* Two builds may differ in their config without that showing. */
static bool config_unchecked(const struct comparison *comparison)
{
	const struct run *first = comparison->sides[0].runs[0];
	bool unknown = false, builds_differ = false;

	for (size_t i = 0; i < comparison->nr_sides; i++) {
		const struct run *run = comparison->sides[i].runs[0];

		unknown = unknown || !run->config;
		builds_differ = builds_differ || !text_equal(json_get_text(run->kernel, "build_id"),
							     json_get_text(first->kernel, "build_id"));
	}
	return unknown && builds_differ;
}

static void add_stray_differences(struct document *doc, const struct comparison *comparison)
{
	size_t nr_stray = 0, nr_config = 0;

	for (size_t i = 0; i < comparison->nr_differences; i++) {
		const struct difference *difference = &comparison->differences[i];

		if (difference->under_test)
			continue;
		if (!nr_stray++)
			document_heading(doc, "Besides what is under test, the sides differ in");
		if (!text_after(difference->key, "CONFIG_") || ++nr_config <= MOST_CONFIG_OPTIONS)
			add_difference(doc, comparison, difference);
	}
	if (nr_config > MOST_CONFIG_OPTIONS)
		document_field(doc, "config", "%zu more option%s; --format json has all %zu",
			       nr_config - MOST_CONFIG_OPTIONS,
			       plural(nr_config - MOST_CONFIG_OPTIONS), nr_config);
	if (!nr_stray)
		document_paragraph(doc, "No recorded condition differs besides what is under test.");
	if (config_unchecked(comparison))
		document_paragraph(doc, "A side's kernel config is unknown, so it may differ too.");
}

static void add_side(struct document *doc, const struct comparison *comparison, size_t side)
{
	const struct run_set *set = &comparison->sides[side];
	auto_free char *setup_text = NULL;
	auto_free char *id_text = NULL;
	auto_strv setups = { 0 };
	auto_strv ids = { 0 };

	for (size_t i = 0; i < set->count; i++) {
		const struct run *run = set->runs[i];
		auto_free char *kernel = describe_kernel(run);
		auto_free char *options = describe_pairs(run->side);
		auto_free char *setup = xasprintf("%s%s%s%s", kernel, *options ? ", " : "", options,
						  run_emulated(run) ? ", emulated" : "");

		add_once(&setups, setup);
		strv_add(&ids, run->id);
	}
	setup_text = strv_join(&setups, "; ");
	id_text = describe_some(&ids, MOST_RUN_IDS);
	document_field(doc, side ? "Side" : "Baseline", "%s: %s", side_name(comparison, side),
		       setup_text);
	document_field(doc, "", "run%s %s", plural(ids.count), id_text);
}

static void add_machines(struct document *doc, const struct comparison *comparison)
{
	auto_strv machines = { 0 };

	for (size_t side = 0; side < comparison->nr_sides; side++) {
		for (size_t i = 0; i < comparison->sides[side].count; i++) {
			auto_free char *machine = describe_machine(comparison->sides[side].runs[i]);

			add_once(&machines, machine);
		}
	}
	for (size_t i = 0; i < machines.count; i++)
		document_field(doc, "Host", "%s", machines.items[i]);
}

void compare_view_setup(struct document *doc, const struct comparison *comparison)
{
	add_stray_differences(doc, comparison);
	document_heading(doc, "Under test");
	for (size_t side = 0; side < comparison->nr_sides; side++)
		add_side(doc, comparison, side);
	for (size_t i = 0; i < comparison->nr_differences; i++) {
		const struct difference *difference = &comparison->differences[i];

		/* The sides' own lines show their kernels and options. */
		if (difference->under_test && !text_after(difference->key, "kernel.") &&
		    !text_after(difference->key, "side."))
			add_difference(doc, comparison, difference);
	}
	add_machines(doc, comparison);
}
