#include "view.h"

#include "output/row.h"
#include "util/text.h"

static const char *const state_names[] = {
	[FINDING_OK] = "ok",
	[FINDING_WARNING] = "warning",
	[FINDING_MISSING] = "missing",
};

enum finding_state finding_state_named(const char *name)
{
	enum finding_state state = FINDING_OK;

	while (state < FINDING_MISSING && !text_equal(name, state_names[state]))
		state++;
	return state;
}

static void add_finding(struct document *doc, struct table *table,
			const struct doctor_finding *finding)
{
	const char *remedy = finding->remedy && *finding->remedy ? finding->remedy : NULL;
	const struct cell cells[] = {
		{ "section", CELL_TEXT(finding->section) },
		{ "topic", CELL_TEXT(finding->topic), .title = "" },
		{ "state", CELL_WORD(state_names[finding->state]), .title = "" },
		{ "detail", CELL_TEXT(finding->detail), .title = "" },
		{ "remedy", CELL_TEXT(remedy) },
	};
	auto_row row = { 0 };

	row_add(&row, cells, ARRAY_SIZE(cells));
	if (!doc->record_keys.count)
		row_declare_records(doc, &row);
	row_to_record(doc, &row);
	table_start_row(table);
	row_to_table(table, &row, "topic,state,detail");
	if (remedy)
		table_note(table, "%s", remedy);
}

struct document *view_doctor(const struct doctor_finding *findings, size_t count)
{
	struct document *doc = document_new("doctor");
	struct table *table = document_table(doc);

	for (size_t i = 0; i < count; i++) {
		if (!i || !text_equal(findings[i].section, findings[i - 1].section))
			table_group(table, "%s", findings[i].section);
		add_finding(doc, table, &findings[i]);
	}
	json_object_set(doc->json, "findings", doc->records);
	return doc;
}
