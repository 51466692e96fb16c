/* The parts of the QEMU transport. */
#pragma once

#include "target/bundle.h"
#include "target/transport.h"
#include "util/cpumask.h"

#define MIB (UINT64_C(1) << 20)
#define CPUS_MAX 255 /* what QEMU's PC takes without an IOMMU */
#define NODES_MAX 64
#define START_SECONDS 60 /* for QEMU to build the machine; far less, unless the host is busy */
#define QEMU_PROGRAM "qemu-system-x86_64"
#define QEMU_REMEDY "install QEMU (Debian: qemu-system-x86; Fedora: qemu-system-x86-core)"

/* What a bzImage's header tells. The caller frees the strings. */
struct image {
	char *banner;  /* "6.12.0 (user@host) #1 SMP date" */
	char *release; /* its first word */
	uint64_t unpacked_bytes;
	size_t cmdline_max;
};

/* Appends the file to bytes. Fails with FAULT_INPUT unless it is a whole x86-64 bzImage. */
int image_read(const char *path, struct image *image, struct buf *bytes, struct error *err);

/* The guest's hardware. */
struct shape {
	char *smp; /* for QEMU's -smp */
	unsigned int nr_cpus, nr_possible_cpus, threads_per_core;
	unsigned int nr_nodes, nodes_per_group; /* both 1 without NUMA */
	uint64_t memory_mib;			/* 0 until it is given or fitted */
};

/* From --smp, --numa and --memory. Fails with FAULT_INPUT. */
int shape_parse(const struct side *side, struct shape *shape, struct error *err);
/* Chooses the memory, or checks that the given one can hold kernel and initramfs. */
int shape_fit_memory(const struct side *side, const struct image *image, uint64_t initramfs_bytes,
		     struct shape *shape, struct error *err);
/* host_nodes has the host's node for the memory of each of the guest's, or is NULL. */
void shape_add_arguments(const struct shape *shape, const unsigned int *host_nodes,
			 struct strv *argv);

/* Where a guest runs on the host. */
struct pinning {
	struct cpumask allowed;	     /* kgauge's own affinity */
	unsigned int nr_cpus;	     /* 0 if the guest is not pinned */
	unsigned int cpus[CPUS_MAX]; /* by vCPU */
	pid_t threads[CPUS_MAX];
	unsigned int nodes[NODES_MAX]; /* by guest node, if places_memory */
	bool places_memory;
	struct cpumask rest; /* for kgauge and QEMU's other threads; may be empty */
	struct buf mismatch; /* how it falls short of the guest's topology, in words */
};

/* Both fail with FAULT_INPUT for a bad --pin. Choosing starts from `allowed`, and changes nothing.
 */
int pin_check(const struct side *side, const struct shape *shape, struct error *err);
int pin_choose(const struct request *request, const struct side *side, const struct shape *shape,
	       bool uses_kvm, struct pinning *pinning, struct error *err);
/* Such as "2,10,3-5": in the order given. */
char *pin_format(const unsigned int *numbers, unsigned int count) NEVER_NULL;

void vcpus_read_allowed(struct pinning *pinning);
int vcpus_check_cpuset(const struct pinning *pinning, struct error *err);
/* Moves kgauge, and so a QEMU that it starts, off the vCPUs' cores; and back. */
void vcpus_make_way(const struct pinning *pinning);
void vcpus_release(const struct pinning *pinning);
/* For a QEMU that was started with -S, and leads its process group. */
int vcpus_pin_and_start(struct pinning *pinning, int monitor_fd, pid_t qemu, struct error *err);
/* CPU hotplug, a change of cpuset or a daemon such as numad can undo it. */
bool vcpus_are_pinned(const struct pinning *pinning);

/*
 * The text of the config that the image was built from, or NULL. Says in passed_over why a file
 * that lies in a config's place was not taken.
 */
char *config_find(const char *image_path, const struct image *image, struct buf *passed_over);
/* Fails with FAULT_UNABLE if that kernel cannot start kgauge, or would ignore part of the shape. */
int config_check(const char *text, const struct side *side, const struct shape *shape,
		 struct error *err);

/* As the transport's is_doomed() and explain(), for all that the console can tell. */
bool console_shows_end(const struct buf *log, size_t from);
bool console_explain(const struct link *link, enum link_fault fault, double timeout_seconds,
		     struct error *err);

/* The path, or NULL if QEMU is not installed. */
char *qemu_find(void);
/* Such as "7.2.19". NULL if the program does not tell. */
char *qemu_version(const char *program);

struct kvm_obstacle {
	const char *cause, *remedy;
};

/* NULL if nothing is known to stand in the way of KVM. */
const struct kvm_obstacle *kvm_probe(void);
