/* --pin: which host CPU each vCPU gets. */
#include "target/pin.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "host/cpus.h"
#include "qemu.h"
#include "util/paths.h"
#include "util/text.h"

#define UNPINNED "none"
#define THREADS_MAX 8 /* of a core */

struct core {
	struct cpumask siblings;
	unsigned int cache, node;		 /* the last-level cache goes by its first CPU */
	bool is_small;				 /* an E-core */
	unsigned int cpus[THREADS_MAX], nr_cpus; /* those on offer */
	unsigned int nr_taken;
};

/* The cores on offer, in order of preference, and which one each vCPU got. */
struct pool {
	struct core *cores;
	size_t count;
	struct core *homes[CPUS_MAX];
};

static void pool_free(struct pool *pool)
{
	free(pool->cores);
}

/* Frees the text. */
static struct cpumask take_cpus(char *list)
{
	struct cpumask cpus;

	if (!list || !cpumask_parse(&cpus, list))
		cpus = (struct cpumask){ 0 };
	free(list);
	return cpus;
}

static struct core read_core(unsigned int cpu)
{
	struct cpumask nodes = take_cpus(sysroot_read("/sys/devices/system/node/online"));
	struct cpumask small = take_cpus(sysroot_read("/sys/devices/cpu_atom/cpus"));
	struct cpumask cache = take_cpus(
		sysroot_read("/sys/devices/system/cpu/cpu%u/cache/index3/shared_cpu_list", cpu));
	struct core core = {
		.siblings = take_cpus(sysroot_read(
			"/sys/devices/system/cpu/cpu%u/topology/thread_siblings_list", cpu)),
		.cache = cpumask_next(&cache, 0),
		.is_small = cpumask_has(&small, cpu),
	};

	cpumask_for_each(node, &nodes) {
		struct cpumask cpus =
			take_cpus(sysroot_read("/sys/devices/system/node/node%u/cpulist", node));

		if (cpumask_has(&cpus, cpu))
			core.node = node;
	}
	return core;
}

static void offer(struct pool *pool, unsigned int cpu)
{
	size_t at = 0;

	while (at < pool->count && !cpumask_has(&pool->cores[at].siblings, cpu))
		at++;
	if (at == pool->count || pool->cores[at].nr_cpus == THREADS_MAX) {
		at = pool->count;
		*array_push(pool->cores, pool->count) = read_core(cpu);
	}
	pool->cores[at].cpus[pool->cores[at].nr_cpus++] = cpu;
}

static int offer_list(struct pool *pool, const char *list, unsigned int nr_vcpus, struct error *err)
{
	struct cpumask online, listed = { 0 }, range;
	auto_strv ranges = { 0 };

	if (!cpumask_parse(&range, list))
		return error_set(err, FAULT_INPUT, "write CPUs such as 2-5,8, or '" UNPINNED "'");
	host_online_cpus(&online);
	strv_split(&ranges, list, ",");
	for (size_t i = 0; i < ranges.count && cpumask_parse(&range, ranges.items[i]); i++) {
		cpumask_for_each(cpu, &range) {
			auto_free char *others = NULL;

			if (cpumask_has(&listed, cpu))
				return error_set(err, FAULT_INPUT,
						 "CPU %u is there twice; name each once", cpu);
			if (!cpumask_has(&online, cpu))
				return error_set(err, FAULT_INPUT,
						 "CPU %u is not online here; choose from %s", cpu,
						 others = cpumask_format(&online));
			cpumask_add(&listed, cpu);
			offer(pool, cpu);
		}
	}
	if (cpumask_count(&listed) >= nr_vcpus)
		return 0;
	return error_set(err, FAULT_INPUT,
			 "the guest has %u CPUs; list as many, or give it fewer with --smp",
			 nr_vcpus);
}

/*
 * Our first core, which is CPU 0's unless we were confined, stays with the host: most interrupts go
 * there. Only cores of the fastest kind count, as the guest takes its CPUs to be equal.
 */
static void offer_default(struct pool *pool, const struct cpumask *allowed)
{
	struct cpumask online;
	bool all_small = true;
	size_t kept = 0;

	host_online_cpus(&online);
	cpumask_for_each(cpu, allowed) {
		if (cpumask_has(&online, cpu))
			offer(pool, cpu);
	}
	for (size_t i = 1; i < pool->count; i++)
		all_small &= pool->cores[i].is_small;
	for (size_t i = 1; i < pool->count; i++) {
		if (pool->cores[i].is_small == all_small && cpumask_count(&pool->cores[i].siblings))
			pool->cores[kept++] = pool->cores[i];
	}
	pool->count = kept;
}

/* The vCPUs of one guest node, of which each `width` need a host core to themselves. */
struct demand {
	unsigned int first, end, width;
};

/* How close together their cores must be, from the best to the last resort. */
static const struct reach {
	bool one_cache, one_node, unused_node;
} reaches[] = { { true, true, true },
		{ false, true, true },
		{ true, true, false },
		{ false, true, false },
		{ false, false, false } };

static bool node_is_used(const struct pool *pool, unsigned int node)
{
	for (size_t i = 0; i < pool->count; i++) {
		if (pool->cores[i].nr_taken && pool->cores[i].node == node)
			return true;
	}
	return false;
}

static bool place_near(struct pool *pool, struct demand demand, const struct core *near,
		       struct reach reach)
{
	unsigned int vcpu = demand.first;

	if (near->nr_taken || (reach.unused_node && node_is_used(pool, near->node)))
		return false;
	for (struct core *core = pool->cores; core < pool->cores + pool->count; core++) {
		if (core->nr_taken || core->nr_cpus < demand.width ||
		    (reach.one_cache && core->cache != near->cache) ||
		    (reach.one_node && core->node != near->node))
			continue;
		for (unsigned int i = 0; i < demand.width && vcpu < demand.end; i++)
			pool->homes[vcpu++] = core;
	}
	return vcpu == demand.end;
}

static bool place_node(struct pool *pool, struct demand demand, struct pinning *pinning)
{
	for (size_t reach = 0; reach < ARRAY_SIZE(reaches); reach++) {
		for (size_t i = 0; i < pool->count; i++) {
			if (!place_near(pool, demand, &pool->cores[i], reaches[reach]))
				continue;
			for (unsigned int vcpu = demand.first; vcpu < demand.end; vcpu++)
				pinning->cpus[vcpu] =
					pool->homes[vcpu]->cpus[pool->homes[vcpu]->nr_taken++];
			return true;
		}
	}
	return false;
}

static void take_back(struct pool *pool)
{
	for (size_t i = 0; i < pool->count; i++)
		pool->cores[i].nr_taken = 0;
}

/* Fails unless each guest core gets a host core; or each thread, where the host has no SMT. */
static bool place(struct pool *pool, const struct shape *shape, struct pinning *pinning)
{
	unsigned int per_node = shape->nr_possible_cpus / shape->nr_nodes;
	struct demand demand = { .width = 1 };

	take_back(pool);
	for (size_t i = 0; i < pool->count; i++) {
		if (pool->cores[i].nr_cpus >= shape->threads_per_core)
			demand.width = shape->threads_per_core;
	}
	for (; demand.first < shape->nr_cpus; demand.first = demand.end) {
		demand.end = MIN(demand.first + per_node, shape->nr_cpus);
		if (!place_node(pool, demand, pinning))
			return false;
	}
	return true;
}

/* For a list that has enough CPUs, but not the cores. A thread still joins its sibling if it can.
 */
static void place_anyhow(struct pool *pool, const struct shape *shape, struct pinning *pinning)
{
	take_back(pool);
	for (unsigned int vcpu = 0; vcpu < shape->nr_cpus; vcpu++) {
		struct core *sibling =
			vcpu % shape->threads_per_core ? pool->homes[vcpu - 1] : NULL;
		struct core *best = pool->cores;

		for (struct core *core = best; core < pool->cores + pool->count; core++) {
			if (core->nr_taken < core->nr_cpus &&
			    (best->nr_taken == best->nr_cpus || core == sibling ||
			     (best != sibling && core->nr_taken < best->nr_taken)))
				best = core;
		}
		pool->homes[vcpu] = best;
		pinning->cpus[vcpu] = best->cpus[best->nr_taken++];
	}
}

/* Or else a large guest would float while the one that it is compared with is pinned. */
static bool every_side_fits(struct pool *pool, const struct request *request)
{
	bool fits = true;

	for (const struct side *side = request->sides;
	     fits && side < request->sides + request->nr_sides; side++) {
		struct error reported_for_that_side;
		struct shape shape = { 0 };

		if (!side->pin && target_kind_of(side)->type == TARGET_QEMU &&
		    !shape_parse(side, &shape, &reported_for_that_side))
			fits = place(pool, &shape, &(struct pinning){ 0 });
		free(shape.smp);
	}
	return fits;
}

/* Where the guest's picture of its CPUs is false. */
static void note_mismatches(const struct pool *pool, const struct shape *shape,
			    struct pinning *pinning)
{
	static const char *const words[] = { "guest cores share a host core",
					     "SMT siblings are on separate host cores",
					     "guest nodes share a host node",
					     "a guest node spans host nodes",
					     "P-cores and E-cores are mixed" };
	unsigned int threads = shape->threads_per_core;
	unsigned int per_node = shape->nr_possible_cpus / shape->nr_nodes;
	bool found[ARRAY_SIZE(words)] = { false };

	for (unsigned int a = 0; a < shape->nr_cpus; a++) {
		const struct core *one = pool->homes[a];

		for (unsigned int b = 0; b < a; b++) {
			bool same_core = a / threads == b / threads;
			bool same_node = a / per_node == b / per_node;

			found[0] |= !same_core && one == pool->homes[b];
			found[1] |= same_core && one != pool->homes[b];
			found[2] |= !same_node && one->node == pool->homes[b]->node;
			found[3] |= same_node && one->node != pool->homes[b]->node;
			found[4] |= one->is_small != pool->homes[b]->is_small;
		}
		pinning->nodes[a / per_node] = one->node;
	}
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (found[i])
			buf_join(&pinning->mismatch, "; ", words[i]);
	}
	/* With one node, first touch puts memory in the right place. */
	pinning->places_memory = shape->nr_nodes > 1 && !found[2] && !found[3] &&
				 shape->nr_cpus == shape->nr_possible_cpus;
}

/* The other cores if there are any, else the vCPUs' idle siblings, else nothing. */
static void choose_rest(const struct pool *pool, const struct cpumask *allowed,
			struct pinning *pinning)
{
	struct cpumask idle = { 0 };

	cpumask_for_each(cpu, allowed) {
		bool taken = false, beside = false;

		for (unsigned int vcpu = 0; vcpu < pinning->nr_cpus; vcpu++) {
			taken |= pinning->cpus[vcpu] == cpu;
			beside |= cpumask_has(&pool->homes[vcpu]->siblings, cpu);
		}
		if (!taken)
			cpumask_add(beside ? &idle : &pinning->rest, cpu);
	}
	if (!cpumask_count(&pinning->rest))
		pinning->rest = idle;
	if (!cpumask_count(&pinning->rest))
		buf_join(&pinning->mismatch, "; ",
			 "kgauge and QEMU's other threads share the vCPUs' CPUs");
}

static int read_option(struct pool *pool, const struct side *side, const struct shape *shape,
		       struct error *err)
{
	if (!side->pin || text_equal(side->pin, UNPINNED) ||
	    !offer_list(pool, side->pin, shape->nr_cpus, err))
		return 0;
	return error_prefix(err, "--pin '%s': ", side->pin);
}

int pin_check(const struct side *side, const struct shape *shape, struct error *err)
{
	CLEANUP(pool_free) struct pool pool = { 0 };

	return read_option(&pool, side, shape, err);
}

int pin_choose(const struct request *request, const struct side *side, const struct shape *shape,
	       bool uses_kvm, struct pinning *pinning, struct error *err)
{
	CLEANUP(pool_free) struct pool pool = { 0 };

	if (read_option(&pool, side, shape, err))
		return -1;
	if (!side->pin && uses_kvm)
		offer_default(&pool, &pinning->allowed);
	if (!pool.count || (!side->pin && !every_side_fits(&pool, request)))
		return 0;
	pinning->nr_cpus = shape->nr_cpus;
	if (uses_kvm) {
		if (!place(&pool, shape, pinning))
			place_anyhow(&pool, shape, pinning);
		note_mismatches(&pool, shape, pinning);
	}
	for (unsigned int vcpu = 0; !uses_kvm && vcpu < shape->nr_cpus; vcpu++) {
		pool.homes[vcpu] = pool.cores;
		pinning->cpus[vcpu] = pool.cores->cpus[0];
	}
	if (!uses_kvm && shape->nr_cpus > 1)
		buf_puts(&pinning->mismatch, "one thread emulates all vCPUs");
	choose_rest(&pool, &pinning->allowed, pinning);
	return 0;
}

char *pin_format(const unsigned int *numbers, unsigned int count)
{
	struct buf list = { 0 };

	for (unsigned int i = 0, last; i < count; i = last + 1) {
		for (last = i; last + 1 < count && numbers[last + 1] == numbers[last] + 1;)
			last++;
		buf_printf(&list, "%s%u", i ? "," : "", numbers[i]);
		if (last > i)
			buf_printf(&list, "-%u", numbers[last]);
	}
	return buf_steal(&list);
}

void pin_like(struct side *side, const struct run *run)
{
	const char *cpus = json_get_text(run->side, "pin");

	if (side->pin || target_kind_of(side)->type != TARGET_QEMU)
		return;
	if (!cpus)
		side->pin = xstrdup(UNPINNED);
	else if (!run_emulated(run) && text_equal(side->smp, json_get_text(run->side, "smp")) &&
		 text_equal(side->numa, json_get_text(run->side, "numa")))
		side->pin = xstrdup(cpus);
}

void pin_as_begun(struct request *request, struct run *const *runs)
{
	const struct run *model = NULL;

	for (size_t i = 0; i < request->nr_sides && !model; i++) {
		if (!request->sides[i].pin &&
		    target_kind_of(&request->sides[i])->type == TARGET_QEMU)
			model = runs[i];
	}
	for (size_t i = 0; model && i < request->nr_sides; i++)
		pin_like(&request->sides[i], runs[i] ? runs[i] : model);
}
