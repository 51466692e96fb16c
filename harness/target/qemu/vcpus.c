/* Finds the threads of a paused QEMU's vCPUs through QMP, and sets and checks their affinity. */
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "qemu.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/signals.h"

struct monitor {
	int fd;
	uint64_t deadline_ns;
	struct buf unread;
};

static void monitor_free(struct monitor *monitor)
{
	buf_free(&monitor->unread);
}

static int read_message(struct monitor *monitor, json_t **message, struct error *err)
{
	struct pollfd readable = { .fd = monitor->fd, .events = POLLIN };
	struct buf *unread = &monitor->unread;
	size_t len;

	while (!unread->data || !strchr(unread->data, '\n')) {
		ssize_t got;

		if (signals_check(err))
			return -1;
		if (clock_now_ns() >= monitor->deadline_ns)
			return error_set(err, FAULT_UNABLE, "QEMU's monitor does not answer");
		if (!clock_poll_until(&readable, 1, monitor->deadline_ns))
			continue;
		got = read(monitor->fd, buf_reserve(unread, BUFSIZ), BUFSIZ);
		if (got <= 0)
			return error_set(err, FAULT_UNABLE, "QEMU closed its monitor");
		buf_set_len(unread, unread->len + (size_t)got);
	}
	len = strcspn(unread->data, "\n");
	*message = json_loadb(unread->data, len, 0, NULL);
	memmove(unread->data, unread->data + len + 1, unread->len - len - 1);
	buf_set_len(unread, unread->len - len - 1);
	return 0;
}

/* The greeting and events are passed over. The result may be NULL. */
static int execute(struct monitor *monitor, const char *command, json_t **result, struct error *err)
{
	auto_free char *line = xasprintf("{\"execute\": \"%s\"}\n", command);

	send(monitor->fd, line, strlen(line), MSG_NOSIGNAL);
	for (;;) {
		json_auto_t *message = NULL;
		const char *refusal;

		if (read_message(monitor, &message, err))
			return -1;
		refusal = json_get_text(json_object_get(message, "error"), "desc");
		if (refusal)
			return error_set(err, FAULT_UNABLE, "QEMU refuses %s: %s", command,
					 refusal);
		if (result)
			*result = json_incref(json_object_get(message, "return"));
		if (json_object_get(message, "return"))
			return 0;
	}
}

/* A thread of 0 is ours. */
static bool has_affinity(pid_t thread, const struct cpumask *cpus)
{
	struct cpumask now = { 0 };

	return !sched_getaffinity(thread, sizeof(now), (cpu_set_t *)&now) &&
	       !memcmp(&now, cpus, sizeof(now));
}

static bool set_affinity(pid_t thread, const struct cpumask *cpus)
{
	return !sched_setaffinity(thread, sizeof(*cpus), (const cpu_set_t *)cpus) &&
	       has_affinity(thread, cpus);
}

static struct cpumask cpu_of(const struct pinning *pinning, unsigned int vcpu)
{
	struct cpumask cpus = { 0 };

	cpumask_add(&cpus, pinning->cpus[vcpu]);
	return cpus;
}

void vcpus_read_allowed(struct pinning *pinning)
{
	sched_getaffinity(0, sizeof(pinning->allowed), (cpu_set_t *)&pinning->allowed);
}

/* Isolated CPUs lie outside our affinity and are still to be had, so only a trial tells. */
int vcpus_check_cpuset(const struct pinning *pinning, struct error *err)
{
	int ret = 0;

	for (unsigned int vcpu = 0; vcpu < pinning->nr_cpus && !ret; vcpu++) {
		struct cpumask cpus = cpu_of(pinning, vcpu);

		if (!set_affinity(0, &cpus))
			ret = error_set(err, FAULT_UNABLE,
					"cannot pin a vCPU to CPU %u, which kgauge's cpuset lacks; "
					"widen that, or give --pin other CPUs or 'none'",
					pinning->cpus[vcpu]);
	}
	vcpus_release(pinning);
	return ret;
}

void vcpus_make_way(const struct pinning *pinning)
{
	if (cpumask_count(&pinning->rest))
		set_affinity(0, &pinning->rest);
}

void vcpus_release(const struct pinning *pinning)
{
	if (pinning->nr_cpus)
		set_affinity(0, &pinning->allowed);
}

static int pin_threads(struct pinning *pinning, const json_t *vcpus, pid_t qemu, struct error *err)
{
	const json_t *entry;
	size_t i;

	memset(pinning->threads, 0, sizeof(pinning->threads));
	json_array_foreach(vcpus, i, entry) {
		size_t vcpu = (size_t)json_get_int(entry, "cpu-index", -1);

		if (vcpu < pinning->nr_cpus)
			pinning->threads[vcpu] = (pid_t)json_get_int(entry, "thread-id", 0);
	}
	for (unsigned int vcpu = 0; vcpu < pinning->nr_cpus; vcpu++) {
		struct cpumask cpus = cpu_of(pinning, vcpu);
		pid_t thread = pinning->threads[vcpu];

		/* From a QEMU in a container, the number would be that of a stranger. */
		if (thread <= 0 || getpgid(thread) != qemu)
			return error_set(err, FAULT_UNABLE,
					 "QEMU names no thread of its own for vCPU %u", vcpu);
		if (!set_affinity(thread, &cpus))
			return error_set(err, FAULT_UNABLE,
					 "CPU %u is offline or outside our cpuset",
					 pinning->cpus[vcpu]);
		log_debug("vCPU %u is thread %d, on CPU %u", vcpu, thread, pinning->cpus[vcpu]);
	}
	if (!vcpus_are_pinned(pinning))
		return error_set(err, FAULT_UNABLE, "QEMU runs several of them in one thread");
	return 0;
}

int vcpus_pin_and_start(struct pinning *pinning, int monitor_fd, pid_t qemu, struct error *err)
{
	CLEANUP(monitor_free)
	struct monitor monitor = { .fd = monitor_fd, .deadline_ns = clock_deadline(START_SECONDS) };
	json_auto_t *vcpus = NULL;

	if (execute(&monitor, "qmp_capabilities", NULL, err) ||
	    execute(&monitor, "query-cpus-fast", &vcpus, err) ||
	    pin_threads(pinning, vcpus, qemu, err))
		return -1;
	return execute(&monitor, "cont", NULL, err);
}

bool vcpus_are_pinned(const struct pinning *pinning)
{
	for (unsigned int vcpu = 0; vcpu < pinning->nr_cpus; vcpu++) {
		struct cpumask cpus = cpu_of(pinning, vcpu);

		if (!has_affinity(pinning->threads[vcpu], &cpus))
			return false;
	}
	return true;
}
