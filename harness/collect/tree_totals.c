#include "tree_totals.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"

#define TOLERANCE 0.05

struct sum {
	uint64_t total;
	size_t nr_absent;
};

static struct sum sum_of(const struct task_list *list, enum task_value value)
{
	struct sum sum = { 0 };

	for (size_t i = 0; i < list->count; i++) {
		if (list->tasks[i].values[value] == TASK_ABSENT)
			sum.nr_absent++;
		else
			sum.total += list->tasks[i].values[value];
	}
	return sum;
}

static void audit_counts(struct task_list *list)
{
	size_t nr_absent = 0;

	for (size_t i = 0; i < list->count && list->events.count; i++)
		nr_absent += *task_counts(list, i) == TASK_ABSENT;
	if (nr_absent && !list->lost)
		strv_take(
			&list->notes,
			xasprintf(
				"%zu tasks were not counted for all of their time, and have no counts; stop other users of the PMU, other modes too",
				nr_absent));
}

void tree_audit(struct task_list *list, const struct tree_log *log, bool expects_waits)
{
	struct sum cpu = sum_of(list, TASK_CPU_NS);
	double share = (double)cpu.total / (double)log->totals[COUNT_CPU_NS];
	size_t nr_unreported = expects_waits ? sum_of(list, TASK_WAIT_NS).nr_absent : 0;

	list->lost = log->lost + nr_unreported;
	if (list->lost)
		strv_take(
			&list->notes,
			xasprintf(
				"at least %" PRIu64
				" records were lost, so %s; leave kgauge a CPU (--cpus), or raise `ulimit -l`",
				list->lost,
				log->incomplete ? "tasks and figures are missing"
						: "figures are missing"));
	if (log->has_totals && !cpu.nr_absent && fabs(share - 1) > TOLERANCE)
		strv_take(
			&list->notes,
			xasprintf(
				"the tasks' CPU times add up to %.0f%% of the measured total, so those of short tasks are off; KGAUGE_TREE_METHOD=ptrace measures each",
				share * 100));
	audit_counts(list);
}

static void add_metric(struct sample *sample, const char *name, double value,
		       const char *why_absent)
{
	if (why_absent)
		json_set_text(sample->absent, name, why_absent);
	else
		json_set_number(sample->metrics, name, value);
}

void tree_add_metrics(const struct task_list *list, const struct tree_log *log,
		      struct sample *sample)
{
	auto_free char *notes = strv_join(&list->notes, "; ");
	const char *gaps = *notes ? notes : "the kernel did not tell it for every task";
	const char *incomplete = log->incomplete ? gaps : NULL;
	struct sum cpu = sum_of(list, TASK_CPU_NS), wait = sum_of(list, TASK_WAIT_NS);
	uint64_t elapsed_ns = 0;
	size_t nr_processes = 0;

	for (size_t i = 0; i < list->count; i++) {
		uint64_t end_ns = list->tasks[i].values[TASK_END_NS];

		nr_processes += list->tasks[i].tid == list->tasks[i].pid;
		if (end_ns != TASK_ABSENT && end_ns > elapsed_ns)
			elapsed_ns = end_ns;
	}
	if (log->has_totals)
		cpu = (struct sum){ .total = log->totals[COUNT_CPU_NS] };
	add_metric(sample, "tree.tasks", (double)list->count, incomplete);
	add_metric(sample, "tree.processes", (double)nr_processes, incomplete);
	add_metric(sample, "tree.cpu_time", ns_to_seconds(cpu.total), cpu.nr_absent ? gaps : NULL);
	add_metric(sample, "tree.wait_time", ns_to_seconds(wait.total),
		   wait.nr_absent ? gaps : incomplete);
	add_metric(sample, "tree.on_core", (double)cpu.total / (double)elapsed_ns,
		   cpu.nr_absent || !elapsed_ns ? gaps : incomplete);
}
