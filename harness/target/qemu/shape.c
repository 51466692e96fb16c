/* --smp, --numa and --memory. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "qemu.h"
#include "util/text.h"

#define MEMORY_MAX_MIB (UINT64_C(4) << 20)
#define NODE_MIN_MIB 32	 /* for the kernel's own data on each node */
#define DISTANCE_NEAR 20 /* 10 is local; each distinct distance makes a level of NUMA domains */
#define DISTANCE_FAR 32

enum smp_key {
	SMP_CPUS,
	SMP_MAXCPUS,
	SMP_SOCKETS,
	SMP_DIES,
	SMP_CLUSTERS,
	SMP_MODULES,
	SMP_CORES,
	SMP_THREADS,
	NR_SMP_KEYS
};

static const char *const smp_keys[NR_SMP_KEYS] = { "cpus",     "maxcpus", "sockets", "dies",
						   "clusters", "modules", "cores",   "threads" };

static bool read_count(const char *text, unsigned int most, unsigned int *count)
{
	uint64_t value;

	if (!text_to_u64(text, &value) || value < 1 || value > most)
		return false;
	*count = (unsigned int)value;
	return true;
}

static int read_smp_word(char *word, bool first, unsigned int *values, struct error *err)
{
	char *equals = strchr(word, '=');
	const char *number = equals ? equals + 1 : word;
	size_t key = SMP_CPUS;

	if (equals) {
		*equals = '\0';
		while (key < NR_SMP_KEYS && !text_equal(smp_keys[key], word))
			key++;
	}
	if (key == NR_SMP_KEYS) {
		auto_free char *hint = text_suggest(word, smp_keys, NR_SMP_KEYS);

		return error_set(err, FAULT_INPUT, "there is no key '%s'%s", word, hint);
	}
	if ((!equals && !first) || !read_count(number, CPUS_MAX, &values[key]))
		return error_set(err, FAULT_INPUT,
				 "cannot use '%s'; write counts from 1 to %d, as in 4 or "
				 "8,sockets=2,cores=2,threads=2",
				 number, CPUS_MAX);
	return 0;
}

/* Fills in what is left out, the same way on every version of QEMU: spare CPUs become cores. */
static int complete_smp(unsigned int *values, unsigned int nr_nodes, struct error *err)
{
	unsigned int total = values[SMP_MAXCPUS] ? values[SMP_MAXCPUS] : values[SMP_CPUS];
	enum smp_key spare = !values[SMP_CORES]	    ? SMP_CORES
			     : !values[SMP_SOCKETS] ? SMP_SOCKETS
						    : SMP_THREADS;
	uint64_t product = 1;

	if (!values[SMP_SOCKETS] && (spare != SMP_SOCKETS || !total))
		values[SMP_SOCKETS] = nr_nodes;
	for (size_t key = SMP_SOCKETS; key < NR_SMP_KEYS; key++)
		product *= values[key] ? values[key] : 1;
	if (!values[spare] && total && total % product == 0) {
		values[spare] = (unsigned int)(total / product);
		product = total;
	}
	if (product > CPUS_MAX)
		return error_set(err, FAULT_INPUT, "that is %" PRIu64 " CPUs, and the limit is %d",
				 product, CPUS_MAX);
	if ((total && total != product) || values[SMP_CPUS] > product)
		return error_set(err, FAULT_INPUT,
				 "%u CPUs do not fit a topology of %" PRIu64
				 "; the count must be sockets x cores x threads%s",
				 total > values[SMP_CPUS] ? total : values[SMP_CPUS], product,
				 nr_nodes > 1 ? ", with a socket or more for each NUMA node" : "");
	if (values[SMP_SOCKETS] % nr_nodes)
		return error_set(err, FAULT_INPUT,
				 "sockets=%u cannot be shared among %u NUMA nodes; give each node "
				 "equally many",
				 values[SMP_SOCKETS], nr_nodes);
	values[SMP_MAXCPUS] = (unsigned int)product;
	values[SMP_CPUS] = values[SMP_CPUS] ? values[SMP_CPUS] : values[SMP_MAXCPUS];
	return 0;
}

static int parse_smp(const char *text, struct shape *shape, struct error *err)
{
	unsigned int values[NR_SMP_KEYS] = { 0 };
	auto_strv words = { 0 };
	struct buf smp = { 0 };

	strv_split(&words, text, ",");
	if (!words.count)
		return error_set(err, FAULT_INPUT, "it has no count; write one like 4");
	for (size_t i = 0; i < words.count; i++) {
		if (read_smp_word(words.items[i], i == 0, values, err))
			return -1;
	}
	if (complete_smp(values, shape->nr_nodes, err))
		return -1;
	for (size_t key = 0; key < NR_SMP_KEYS; key++) {
		if (values[key])
			buf_printf(&smp, "%s%s=%u", key ? "," : "", smp_keys[key], values[key]);
	}
	shape->smp = buf_steal(&smp);
	shape->nr_cpus = values[SMP_CPUS];
	shape->nr_possible_cpus = values[SMP_MAXCPUS];
	shape->threads_per_core = values[SMP_THREADS] ? values[SMP_THREADS] : 1;
	return 0;
}

static bool parse_numa(const char *text, struct shape *shape)
{
	const char *times = strchr(text, 'x');
	auto_free char *groups = times ? xstrndup(text, (size_t)(times - text)) : xstrdup("1");
	unsigned int nr_groups;

	if (!read_count(groups, NODES_MAX, &nr_groups) ||
	    !read_count(times ? times + 1 : text, NODES_MAX / nr_groups, &shape->nodes_per_group))
		return false;
	shape->nr_nodes = nr_groups * shape->nodes_per_group;
	return true;
}

/* A bare number is in MiB, as for QEMU. */
static bool parse_memory(const char *text, uint64_t *mib)
{
	auto_free char *size =
		xasprintf("%s%s", text, text[strspn(text, "0123456789.")] ? "" : "M");
	uint64_t bytes;

	if (!text_to_bytes(size, &bytes) || bytes < MIB || bytes > MEMORY_MAX_MIB * MIB)
		return false;
	*mib = (bytes + MIB - 1) / MIB;
	return true;
}

int shape_parse(const struct side *side, struct shape *shape, struct error *err)
{
	auto_free char *default_smp = NULL;

	*shape = (struct shape){ .nr_nodes = 1, .nodes_per_group = 1 };
	if (side->numa && !parse_numa(side->numa, shape))
		return error_set(err, FAULT_INPUT,
				 "--numa '%s': write a number of nodes, such as 2, or GROUPSxNODES "
				 "for two levels, such as 2x2; the limit is %d nodes",
				 side->numa, NODES_MAX);
	if (side->memory && !parse_memory(side->memory, &shape->memory_mib))
		return error_set(err, FAULT_INPUT,
				 "--memory '%s': write a size such as 512M or 2G, up to 4T",
				 side->memory);
	/* Two for each node, so that there is a domain below the NUMA ones. */
	default_smp = xasprintf("%u", 2 * shape->nr_nodes);
	if (parse_smp(side->smp ? side->smp : default_smp, shape, err))
		return error_prefix(err, "--smp '%s': ", side->smp ? side->smp : default_smp);
	return 0;
}

int qemu_count_cpus(const struct side *side, unsigned int *nr_cpus, struct error *err)
{
	struct shape shape = { 0 };
	int ret = shape_parse(side, &shape, err) ? -1 : pin_check(side, &shape, err);

	*nr_cpus = shape.nr_cpus;
	free(shape.smp);
	return ret;
}

int shape_fit_memory(const struct side *side, const struct image *image, uint64_t initramfs_bytes,
		     struct shape *shape, struct error *err)
{
	/* The archive and its unpacked copy are there at once, and rootfs may fill only half. */
	uint64_t boot_mib = (image->unpacked_bytes + 3 * initramfs_bytes) / MIB +
			    (uint64_t)NODE_MIN_MIB * shape->nr_nodes;
	uint64_t ample_mib = 512 + 3 * initramfs_bytes / MIB + UINT64_C(64) * shape->nr_cpus;

	/* Whole GiB, so that sides whose files differ a little still get equal guests. */
	if (!shape->memory_mib)
		shape->memory_mib =
			((ample_mib > boot_mib ? ample_mib : boot_mib) / 1024 + 1) * 1024;
	if (shape->memory_mib < boot_mib)
		return error_set(
			err, FAULT_INPUT,
			"--memory '%s' is too little to unpack the kernel and an initramfs "
			"of %" PRIu64 " MiB; give %" PRIu64 "M or more",
			side->memory, initramfs_bytes / MIB + 1, boot_mib);
	return 0;
}

static void add_node(const struct shape *shape, unsigned int node, const unsigned int *host_nodes,
		     struct strv *argv)
{
	unsigned int cpus = shape->nr_possible_cpus / shape->nr_nodes;
	uint64_t mib = shape->memory_mib / shape->nr_nodes +
		       (node ? 0 : shape->memory_mib % shape->nr_nodes);
	/* Not "bind", under which a full node would get QEMU killed. */
	auto_free char *place =
		host_nodes ? xasprintf(",host-nodes=%u,policy=preferred", host_nodes[node])
			   : xstrdup("");

	strv_add(argv, "-object");
	strv_take(argv,
		  xasprintf("memory-backend-ram,id=node%u,size=%" PRIu64 "M%s", node, mib, place));
	strv_add(argv, "-numa");
	strv_take(argv, xasprintf("node,nodeid=%u,memdev=node%u,cpus=%u-%u", node, node,
				  node * cpus, (node + 1) * cpus - 1));
	for (unsigned int other = 0; other < node; other++) {
		bool near = other / shape->nodes_per_group == node / shape->nodes_per_group;

		strv_add(argv, "-numa");
		strv_take(argv, xasprintf("dist,src=%u,dst=%u,val=%d", other, node,
					  near ? DISTANCE_NEAR : DISTANCE_FAR));
	}
}

void shape_add_arguments(const struct shape *shape, const unsigned int *host_nodes,
			 struct strv *argv)
{
	strv_add(argv, "-smp");
	strv_add(argv, shape->smp);
	strv_add(argv, "-m");
	strv_take(argv, xasprintf("%" PRIu64 "M", shape->memory_mib));
	for (unsigned int node = 0; shape->nr_nodes > 1 && node < shape->nr_nodes; node++)
		add_node(shape, node, host_nodes, argv);
}
