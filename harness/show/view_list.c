/* The stored runs, under a heading for each kernel build. */
#include "show/describe.h"
#include "show/views.h"

static void add_columns(struct row *row, const struct run *run)
{
	const unsigned int flat = PART_BLOCKS | PART_RECORDS;
	auto_free char *source = describe_source(run, true);
	json_t *cited = json_text(source);
	const struct cell cells[] = {
		{ "id", CELL_WORD(run->id), .title = "run" },
		{ "label", CELL_TEXT(run->label) },
		{ "status", CELL_WORD(run_status_name(run->status)) },
		{ "suite", CELL_TEXT(run->suite) },
		{ "started", CELL_NUMBER(run->started), .title = "started (UTC)",
		  .shown = describe_time(run->started) },
		{ "kernel", CELL_JSON(json_incref(run->kernel)) },
		{ "kernel", CELL_WORD(kernel_facts(run->kernel).release), .only = flat },
		{ "build_id", CELL_WORD(kernel_facts(run->kernel).build_id), .only = flat },
		{ "host", CELL_JSON(json_incref(run->host)) },
		{ "host", CELL_TEXT(host_facts(run->host).name), .only = flat },
		{ "side", CELL_PAIRS(run->side) },
		{ "directory", CELL_TEXT(run->directory) },
		{ "emulated", CELL_BOOL(run_emulated(run)) },
		{ "source", CELL_JSON(json_incref(run->source)) },
		{ "source", CELL_TEXT(json_string_value(cited)), .owned = cited, .only = flat },
	};

	row_add(row, cells, ARRAY_SIZE(cells));
}

void list_example_columns(struct row *row)
{
	add_columns(row, &(struct run){ 0 });
}

/* {heading: [index]}, in the order of each build's first run. */
static json_t *group_by_build(const struct run_set *set)
{
	json_t *groups = json_object();

	for (size_t i = 0; i < set->count; i++) {
		auto_free char *kernel = describe_kernel(set->runs[i]);
		auto_free char *source = describe_source(set->runs[i], true);
		auto_free char *heading =
			xasprintf("%s%s%s, on %s%s", source ? source : "", source ? ", " : "",
				  kernel, describe_host(set->runs[i]),
				  run_emulated(set->runs[i]) ? ", under software emulation" : "");

		if (!json_object_get(groups, heading))
			json_object_set_new_nocheck(groups, heading, json_array());
		json_array_append_new(json_object_get(groups, heading),
				      json_integer((json_int_t)i));
	}
	return groups;
}

static void add_table(struct document *doc, const struct run_set *set)
{
	json_auto_t *groups = group_by_build(set);
	struct table *table = document_table(doc);
	const char *heading;
	json_t *indexes;

	json_object_foreach(groups, heading, indexes) {
		table_group(table, "%s", heading);
		for (size_t i = 0; i < json_array_size(indexes); i++) {
			auto_row row = { 0 };

			add_columns(&row,
				    set->runs[json_integer_value(json_array_get(indexes, i))]);
			table_start_row(table);
			row_to_main_table(table, &row, "id,label,suite,status");
		}
	}
}

struct document *view_list(const struct run_set *set)
{
	struct document *doc = document_new("list");
	json_t *runs = json_array();
	auto_row row = { 0 };

	list_example_columns(&row);
	row_declare_records(doc, &row);
	for (size_t i = 0; i < set->count; i++) {
		row_clear(&row);
		add_columns(&row, set->runs[i]);
		json_array_append_new(runs, row_to_json(&row));
		row_to_record(doc, &row);
	}
	json_object_set_new(doc->json, "runs", runs);
	if (set->count)
		add_table(doc, set);
	else
		document_paragraph(doc, "No runs are stored. Make one with: kgauge run quick");
	return doc;
}
