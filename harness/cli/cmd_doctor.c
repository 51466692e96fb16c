#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "pmu/probe.h"
#include "target/checkup.h"

/* A probe's message is the cause, then "; ", then the remedy. */
static void add_probed(struct checkup *checkup, const char *topic, enum finding_state state,
		       const char *message)
{
	const char *split = strstr(message, "; ");

	checkup_add(checkup, topic, state, split ? split + 2 : NULL, "%.*s",
		    (int)(split ? (size_t)(split - message) : strlen(message)), message);
}

static void check_modes(struct checkup *checkup)
{
	for (size_t i = 0; collectors[i]; i++) {
		const struct collector *collector = collectors[i];
		auto_buf limits = { 0 };
		struct error why;

		if (collector->probe && collector->probe(&limits, &why))
			add_probed(checkup, collector->name, FINDING_MISSING, why.text);
		else if (limits.len)
			add_probed(checkup, collector->name, FINDING_WARNING, limits.data);
		else
			checkup_add(checkup, collector->name, FINDING_OK, NULL, "%s",
				    collector->summary);
	}
}

static void check_machine(struct checkup *checkup)
{
	struct identity identity;

	identity_read(&identity, NULL);
	checkup_host(checkup, &identity);
	identity_free(&identity);
}

static const struct {
	const char *title;
	void (*check)(struct checkup *checkup);
} sections[] = {
	{ "Modes", check_modes },
	{ "Machine", check_machine },
	{ "Performance events", pmu_checkup },
	{ "Targets", target_checkup },
};

static int run_doctor(struct cli *cli, struct error *err)
{
	static const enum doctor_state states[] = { [FINDING_OK] = DOCTOR_OK,
						    [FINDING_WARNING] = DOCTOR_WARNING,
						    [FINDING_MISSING] = DOCTOR_MISSING };
	CLEANUP(checkup_free) struct checkup checkup = { 0 };
	auto_free struct doctor_finding *findings = NULL;
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		sections[i].check(&checkup);
		while (count < checkup.count) {
			const struct finding *found = &checkup.findings[count];

			*array_push(findings, count) =
				(struct doctor_finding){ sections[i].title, found->topic,
							 states[found->state], found->detail,
							 found->remedy };
		}
	}
	return cli_print(cli, view_doctor(findings, count), err);
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "say what this machine can measure, and how to get the rest",
	.usage = "doctor [OPTIONS]",
	.description = "Says what each mode can do here, what adds noise, and what would help.\n"
		       "It changes nothing.",
	.examples = "kgauge doctor",
	.parts = VIEW_DOCTOR,
	.run = run_doctor,
};
