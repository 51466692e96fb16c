/* The tree mode's metrics. */
#pragma once

#include "model/run.h"
#include "tree_log.h"

/* Checks the tasks against the log's totals and losses, and notes in the list what is amiss. */
void tree_audit(struct task_list *list, const struct tree_log *log, bool expects_waits);
void tree_add_metrics(const struct task_list *list, const struct tree_log *log,
		      struct sample *sample);
