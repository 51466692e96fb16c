/* kgauge's end of the keeper. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "keeper_protocol.h"

enum {
	OURS,
	THEIRS
};

static struct {
	pid_t pid;
	int socket, gate, out, err;
} keeper;

/* As a pair of sockets has it: ends[OURS] and ends[THEIRS]. */
static bool make_pipe(int ends[2], bool we_read)
{
	int fds[2];

	if (pipe2(fds, O_CLOEXEC))
		return false;
	ends[OURS] = fds[!we_read];
	ends[THEIRS] = fds[we_read];
	return !we_read || fcntl(ends[OURS], F_SETFL, O_NONBLOCK) == 0;
}

int keeper_start(struct error *err)
{
	int socket[2], gate[2], out[2], errors[2];
	int *channels[] = { socket, gate, out, errors };

	if (keeper.pid > 0)
		return 0;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, socket))
		return error_set(err, FAULT_UNABLE, "cannot make a socket pair: %s%s",
				 strerror(errno),
				 errno == EMFILE ? "" : "; the kernel needs CONFIG_UNIX");
	if (!make_pipe(gate, false) || !make_pipe(out, true) || !make_pipe(errors, true))
		return error_set(err, FAULT_UNABLE, "cannot make a pipe: %s", strerror(errno));
	keeper.pid = fork();
	if (keeper.pid < 0)
		return error_set(err, FAULT_UNABLE, "cannot fork: %s", strerror(errno));
	for (size_t i = 0; i < ARRAY_SIZE(channels); i++)
		close(channels[i][keeper.pid ? THEIRS : OURS]);
	if (keeper.pid == 0)
		keeper_serve(&(struct keeper_channels){ socket[THEIRS], gate[THEIRS], out[THEIRS],
							errors[THEIRS] });
	keeper.socket = socket[OURS];
	keeper.gate = gate[OURS];
	keeper.out = out[OURS];
	keeper.err = errors[OURS];
	return 0;
}

void keeper_stop(void)
{
	if (keeper.pid <= 0)
		return;
	close(keeper.socket);
	close(keeper.gate);
	close(keeper.out);
	close(keeper.err);
	waitpid(keeper.pid, NULL, 0);
	keeper.pid = 0;
}

struct keeper_fds keeper_fds(void)
{
	return (struct keeper_fds){ .out = keeper.out, .err = keeper.err, .ended = keeper.socket };
}

static int lost_keeper(struct error *err)
{
	return error_set(err, FAULT_UNABLE,
			 "the process that starts workloads (kg-keeper, pid %d) was killed",
			 keeper.pid);
}

static void add_strings(struct buf *message, const struct strv *strings)
{
	for (size_t i = 0; i < strings->count; i++)
		buf_add(message, strings->items[i], strlen(strings->items[i]) + 1);
}

static int send_launch(const struct launch *launch, struct error *err)
{
	struct order order = { .kind = ORDER_LAUNCH,
			       .has_policy = launch->policy != NULL,
			       .nr_args = launch->argv->count,
			       .nr_variables = launch->env->count };
	auto_buf message = { 0 };

	order.has_cpus = launch->cpus && cpumask_parse(&order.cpus, launch->cpus);
	if (launch->policy && policy_parse(launch->policy, &order.policy, err))
		return -1;
	buf_repeat(&message, 0, sizeof(order));
	buf_add(&message, launch->program, strlen(launch->program) + 1);
	buf_add(&message, launch->directory, strlen(launch->directory) + 1);
	add_strings(&message, launch->argv);
	add_strings(&message, launch->env);
	order.nr_bytes = message.len - sizeof(order);
	memcpy(message.data, &order, sizeof(order));
	return fd_write_all(keeper.socket, message.data, message.len) ? lost_keeper(err) : 0;
}

static int launch_refused(const struct launch *launch, const struct report *report,
			  struct error *err)
{
	const char *cause = report->step_errno ? strerror(report->step_errno) : "it was killed";

	switch (report->step) {
	case STEP_DIRECTORY:
		return error_set(err, FAULT_UNABLE, "cannot start workloads in %s: %s",
				 launch->directory, cause);
	case STEP_CPUS:
		return error_set(
			err, FAULT_UNABLE,
			"--cpus %s: not all of these CPUs are online and allowed here; see /sys/devices/system/cpu/online and the cpuset",
			launch->cpus);
	case STEP_POLICY:
		return error_set(
			err, FAULT_UNABLE,
			"--policy %s: %s; it takes root or CAP_SYS_NICE, or a high enough `ulimit -r`, and a cgroup with real-time runtime",
			launch->policy, cause);
	default:
		return error_set(err, FAULT_UNABLE, "cannot start a workload: %s", cause);
	}
}

int keeper_hold(const struct launch *launch, pid_t *pid, struct error *err)
{
	struct report report;

	if (send_launch(launch, err))
		return -1;
	if (!keeper_receive(keeper.socket, &report, sizeof(report)))
		return lost_keeper(err);
	if (!report.held)
		return launch_refused(launch, &report, err);
	*pid = report.pid;
	return 0;
}

/* These two cannot usefully fail: if the keeper is gone, keeper_reap() says so. */
void keeper_release(void)
{
	fd_write_all(keeper.gate, "", 1);
}

void keeper_kill(void)
{
	static const struct order order = { .kind = ORDER_KILL };

	fd_write_all(keeper.socket, &order, sizeof(order));
}

int keeper_reap(struct ending *ending, struct error *err)
{
	struct report report;

	if (!keeper_receive(keeper.socket, &report, sizeof(report)))
		return lost_keeper(err);
	*ending = report.ending;
	if (report.nr_survivors)
		return error_set(
			err, FAULT_UNABLE,
			"%u of the workload's processes cannot be killed, and would disturb every later sample; they are stuck in the kernel or belong to another user",
			report.nr_survivors);
	return 0;
}
