#include "fake_pmu.h"

#include <errno.h>
#include <string.h>

#include "testing.h"

#define ANY_THREAD (UINT64_C(1) << 21)

struct fake_pmu fake_pmu;
static const struct perf_calls *real_calls;

static size_t counters_needed(int leader)
{
	size_t count = 0;

	for (int fd = leader; fd >= 0; fd = fake_pmu.events[fd].next)
		count += fake_pmu.events[fd].attr.type != PERF_TYPE_SOFTWARE;
	return count;
}

static int fake_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd)
{
	int fd = fake_pmu.first_free;

	if (fake_pmu.paranoid > 2 || (fake_pmu.paranoid > 1 && !attr->exclude_kernel) ||
	    (fake_pmu.paranoid > 0 && (pid < 0 || (attr->config & ANY_THREAD))))
		return -EACCES;
	if (attr->type != PERF_TYPE_SOFTWARE && !fake_pmu.nr_counters)
		return -ENOENT;
	if (group_fd >= 0 && counters_needed(group_fd) >= fake_pmu.nr_counters)
		return -EINVAL;
	while (fd < FAKE_PMU_MAX_EVENTS && fake_pmu.events[fd].open)
		fd++;
	if (fd == FAKE_PMU_MAX_EVENTS)
		return -EMFILE;
	fake_pmu.events[fd] = (struct fake_event){ true, *attr, pid, cpu, -1 };
	fake_pmu.first_free = fd + 1;
	while (group_fd >= 0 && fake_pmu.events[group_fd].next >= 0)
		group_fd = fake_pmu.events[group_fd].next;
	if (group_fd >= 0)
		fake_pmu.events[group_fd].next = fd;
	return fd;
}

static ssize_t fake_read(int leader, void *bytes, size_t len)
{
	const struct fake_event *first = &fake_pmu.events[leader];
	uint64_t words[3 + EVENT_GROUP_MAX] = { 0, fake_pmu.enabled_ns, fake_pmu.enabled_ns };

	if (fake_pmu.nr_echild) {
		fake_pmu.nr_echild--;
		return -ECHILD;
	}
	if (counters_needed(leader) + fake_pmu.nr_pinned > fake_pmu.nr_counters)
		words[2] = 0;
	else if (first->pid && fake_pmu.running_ns && counters_needed(leader))
		words[2] = fake_pmu.running_ns(first);
	for (int fd = leader; fd >= 0; fd = fake_pmu.events[fd].next) {
		uint64_t value = fake_pmu.value ? fake_pmu.value(&fake_pmu.events[fd]) : 1000;

		words[3 + words[0]++] = words[2] ? value : 0;
	}
	assert_true(len >= (3 + words[0]) * sizeof(*words));
	memcpy(bytes, words, (3 + words[0]) * sizeof(*words));
	return (ssize_t)((3 + words[0]) * sizeof(*words));
}

static int fake_enable(int leader, bool on)
{
	fake_pmu.events[leader].attr.disabled = !on;
	return 0;
}

static void fake_close(int fd)
{
	assert_true(fake_pmu.events[fd].open);
	fake_pmu.events[fd].open = false;
	if (fd < fake_pmu.first_free)
		fake_pmu.first_free = fd;
}

int fake_pmu_setup(void **state)
{
	static const struct perf_calls calls = { fake_open, fake_read, fake_enable, fake_close };

	memset(&fake_pmu, 0, sizeof(fake_pmu));
	fake_pmu.nr_counters = 8;
	fake_pmu.paranoid = -1;
	fake_pmu.enabled_ns = 1000000;
	real_calls = perf_calls;
	perf_calls = &calls;
	return scratch_setup(state);
}

int fake_pmu_teardown(void **state)
{
	perf_calls = real_calls;
	for (size_t fd = 0; fd < ARRAY_SIZE(fake_pmu.events); fd++)
		assert_false(fake_pmu.events[fd].open);
	return scratch_teardown(state);
}

void fake_pmu_file(const char *relative, const char *text)
{
	auto_free char *path = xasprintf("sys/bus/event_source/devices/%s", relative);

	scratch_write(path, text);
}

void fake_pmu_make_hybrid(void)
{
	fake_pmu_file("cpu_core/type", "4\n");
	fake_pmu_file("cpu_core/cpus", "0-1\n");
	fake_pmu_file("cpu_atom/type", "10\n");
	fake_pmu_file("cpu_atom/cpus", "2-5\n");
}
