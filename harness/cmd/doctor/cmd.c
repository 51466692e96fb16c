/* `kgauge doctor`. */

#include "cli/cli.h"
#include "perf/events.h"
#include "runner/mode.h"
#include "target/doctor.h"
#include "util/text.h"
#include "view.h"

static void check_modes(struct doctor *doctor)
{
	for_each_mode(ops) {
		const struct collector *collector = ops->collector;
		auto_buf limits = { 0 };
		struct error why;

		if (collector->probe && collector->probe(&limits, &why))
			doctor_add_cause(doctor, ops->name, FINDING_MISSING, why.text);
		else if (limits.len)
			doctor_add_cause(doctor, ops->name, FINDING_WARNING, limits.data);
		else
			doctor_add(doctor, ops->name, FINDING_OK, NULL, "%s", ops->summary);
	}
}

/* As `run -m NAME` would find it. */
static int probe_profiler(struct request *request, const char *name, struct error *err)
{
	CLEANUP(modes_free) struct modes modes = { 0 };
	auto_strv command = { 0 };
	auto_buf limits = { 0 };

	strv_add(&command, "true");
	strv_add(&request->modes, name);
	request->directory = xstrdup("/");
	if (suite_from_command(&command, &request->suite, err) ||
	    suite_add_shipped_profilers(request->suite, name, err) ||
	    modes_resolve(request, &modes, err))
		return -1;
	return mode_probe(&modes.items[0], &limits, err);
}

static void check_profilers(struct doctor *doctor)
{
	auto_strv names = { 0 };

	profilers_list_shipped(&names);
	strv_sort(&names);
	for (size_t i = 0; i < names.count; i++) {
		CLEANUP(request_free) struct request request = { 0 };
		const char *name = names.items[i], *description;
		struct error why;

		if (probe_profiler(&request, name, &why)) {
			doctor_add_cause(doctor, name, FINDING_MISSING, why.text);
			continue;
		}
		description = suite_find_profiler(request.suite, name)->description;
		doctor_add(doctor, name, FINDING_OK, NULL, "%s",
			   description ? description : "it can run");
	}
}

static const struct {
	const char *title;
	void (*check)(struct doctor *doctor);
} sections[] = {
	{ "Modes", check_modes },
	{ "External profilers", check_profilers },
	{ "Machine", doctor_check_host },
	{ "Performance events", doctor_check_events },
	{ "Targets", doctor_check_targets },
};

static const char *destination;

/* Its targets are left out, since guests and ssh start from here. */
static void add_reported(struct doctor *doctor, const json_t *report, size_t section)
{
	const json_t *finding;
	size_t i;

	json_array_foreach(json_object_get(report, "findings"), i, finding) {
		const char *topic = json_get_text(finding, "topic");
		const char *detail = json_get_text(finding, "detail");

		if (topic && detail && sections[section].check != doctor_check_targets &&
		    text_equal(json_get_text(finding, "section"), sections[section].title))
			doctor_add(doctor, topic,
				   finding_state_named(json_get_text(finding, "state")),
				   json_get_text(finding, "remedy"), "%s", detail);
	}
}

static int run_doctor(struct cli *cli, struct error *err)
{
	CLEANUP(doctor_free) struct doctor doctor = { 0 };
	json_auto_t *report = destination ? doctor_ask_host(destination, err) : NULL;

	if (destination && !report)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		doctor.section = sections[i].title;
		if (report)
			add_reported(&doctor, report, i);
		else
			sections[i].check(&doctor);
	}
	doctor.section = "Test kernels";
	if (destination)
		doctor_check_test_boots(&doctor, destination);
	else
		doctor_check_here(&doctor);
	return cli_print(cli, view_doctor(doctor.findings, doctor.count), err);
}

static const struct option_group doctor_options = {
	"Options",
	(const struct option_spec[]){
		{ "ssh", 0, "DEST", "check that host instead, and how it could boot a test kernel",
		  OPT_TEXT(&destination) },
		{ 0 },
	},
};

const struct command doctor_command = {
	.name = "doctor",
	.summary = "check what this machine can measure, and what adds noise",
	.usage = "doctor [OPTIONS]",
	.description =
		"Checks which modes, profilers and targets work on this machine and what adds\n"
		"noise, and says how to fix each problem. It changes nothing.",
	.examples = "kgauge doctor\nkgauge doctor --ssh box",
	.groups = { &doctor_options },
	.without_store = true,
	.parts = VIEW_DOCTOR,
	.run = run_doctor,
};
