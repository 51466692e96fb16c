#include "runner/plan.h"

#include <stdlib.h>

/* With equal parameters, would the two cases do and check the same? */
static bool differ_only_in_params(const struct suite_case *a, const struct suite_case *b)
{
	json_auto_t *rest_a = json_copy(a->written), *rest_b = json_copy(b->written);
	static const char *const ignored[] = { "params", "name", "description" };

	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++) {
		json_object_del(rest_a, ignored[i]);
		json_object_del(rest_b, ignored[i]);
	}
	return json_equal(rest_a, rest_b);
}

/* `owners` maps the key of each point so far to the index of its case. */
static int expand_case(const struct suite *suite, size_t index, const struct strv *picks,
		       unsigned int nr_cpus, json_t *owners, struct plan *plan, struct error *err)
{
	json_auto_t *params = suite_case_narrow(&suite->cases[index], picks, err);
	struct suite_case narrowed = suite->cases[index];
	const struct suite_case *entry = &narrowed;

	if (!params)
		return -1;
	narrowed.params = params;
	for (size_t i = 0; i < suite_case_count_points(entry); i++) {
		CLEANUP(suite_point_free) struct suite_point point = { 0 };
		auto_free char *key = NULL;
		json_int_t owner;

		if (suite_case_point(entry, i, nr_cpus, &point, err))
			return -1;
		key = suite_point_key(entry->name, point.params);
		owner = json_get_int(owners, key, -1);
		if (owner < 0) {
			json_set_int(owners, key, (json_int_t)index);
			*array_push(plan->cases, plan->nr_cases) = point;
			point = (struct suite_point){ 0 };
		} else if (!differ_only_in_params(entry, &suite->cases[owner])) {
			return error_set(
				err, FAULT_INPUT,
				"%s: on %u CPUs this gives the same series as an earlier case, "
				"%s; give one of them another \"name\"",
				entry->place, nr_cpus, key);
		}
	}
	return 0;
}

int plan_expand_side(const struct suite *suite, const struct strv *picks, unsigned int nr_cpus,
		     struct plan *plan, struct error *err)
{
	json_auto_t *owners = json_object();

	*plan = (struct plan){ 0 };
	for (size_t i = 0; i < suite->nr_cases; i++) {
		if (expand_case(suite, i, picks, nr_cpus, owners, plan, err)) {
			plan_free(plan);
			return -1;
		}
	}
	return 0;
}

int plan_expand(const struct suite *suite, unsigned int nr_cpus, struct plan *plan,
		struct error *err)
{
	return plan_expand_side(suite, &(struct strv){ 0 }, nr_cpus, plan, err);
}

void plan_free(struct plan *plan)
{
	for (size_t i = 0; i < plan->nr_cases; i++)
		suite_point_free(&plan->cases[i]);
	free(plan->cases);
	*plan = (struct plan){ 0 };
}
