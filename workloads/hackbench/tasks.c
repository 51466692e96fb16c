#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "hackbench.h"

#define CACHE_LINE_BYTES 128
#define TASK_LIMITS "(see 'ulimit -u', pids.max and kernel.threads-max)"

/* Global, because a signal handler ends the children. */
static pid_t parent;
static pid_t *children;
static volatile sig_atomic_t nr_children;

static void end_children(void)
{
	if (getpid() != parent)
		return;
	for (int i = 0; i < nr_children; i++) {
		/* The id of one that was reaped may be another process's by now. */
		if (waitpid(children[i], NULL, WNOHANG) == 0)
			kill(children[i], SIGKILL);
	}
	for (int i = 0; i < nr_children; i++)
		waitpid(children[i], NULL, 0);
}

static void end_by_signal(int number)
{
	end_children();
	signal(number, SIG_DFL);
	raise(number);
	/* Reached only as a container's first process, which default actions spare. */
	_exit(128 + number);
}

void tasks_abort(const char *cause)
{
	int error = errno;

	end_children();
	die(EXIT_FAILURE, "%s: %s", cause, strerror(error));
}

void tasks_prepare(const struct options *options)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGTERM };
	const struct sigaction action = { .sa_handler = end_by_signal, .sa_flags = SA_NODEFER };

	parent = getpid();
	signal(SIGPIPE, SIG_IGN);
	if (options->threads)
		return;
	children = allocate(count_workers(options), sizeof(*children));
	signal(SIGCHLD, SIG_DFL); /* if ignored, exit statuses are lost */
	for (size_t i = 0; i < sizeof(endings) / sizeof(endings[0]); i++) {
		struct sigaction inherited;

		if (sigaction(endings[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
			sigaction(endings[i], &action, NULL);
	}
}

/* The padding keeps two threads' buffers out of one cache line. */
static char *allocate_message(const struct options *options)
{
	return allocate(1, (size_t)options->message_bytes + CACHE_LINE_BYTES);
}

static void *run_thread(void *worker)
{
	worker_run(worker);
	return NULL;
}

static void start_thread(struct worker *worker)
{
	pthread_attr_t attributes;

	worker->message = allocate_message(worker->options);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, (size_t)PTHREAD_STACK_MIN);
	errno = pthread_create(&worker->thread, &attributes, run_thread, worker);
	if (errno)
		tasks_abort("cannot create a thread " TASK_LIMITS);
	pthread_attr_destroy(&attributes);
}

static void start_process(struct worker *worker)
{
	pid_t child = fork();

	if (child < 0)
		tasks_abort("cannot create a process " TASK_LIMITS);
	if (child) {
		children[nr_children] = child;
		nr_children++;
		return;
	}
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		_exit(EXIT_FAILURE);
	worker->message = allocate_message(worker->options);
	worker_run(worker);
	_exit(EXIT_SUCCESS);
}

void tasks_start(struct worker *worker)
{
	if (worker->options->threads)
		start_thread(worker);
	else
		start_process(worker);
}

static int compare_pids(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

void tasks_await_ready(const struct options *options, struct channel ready)
{
	char byte;

	if (!options->threads) {
		close(ready.write_fd);
		qsort(children, (size_t)nr_children, sizeof(*children), compare_pids);
	}
	for (size_t left = count_workers(options); left; left--)
		channel_read(ready.read_fd, &byte, 1);
}

/* In order of exit, since the partners of a worker that failed would wait for ever. */
static void reap_processes(void)
{
	for (int left = nr_children; left;) {
		int status;
		pid_t child = wait(&status);

		if (child < 0)
			tasks_abort("cannot wait for the workers");
		/* A shell that ends in exec hands down its own children. */
		if (!bsearch(&child, children, (size_t)nr_children, sizeof(child), compare_pids))
			continue;
		if (status) {
			end_children();
			die(EXIT_FAILURE, "worker %d %s %d, so there is no result", child,
			    WIFSIGNALED(status) ? "was killed by signal" : "exited with status",
			    WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
		}
		left--;
	}
}

void tasks_reap(const struct options *options, struct worker *workers)
{
	if (!options->threads) {
		reap_processes();
		return;
	}
	for (size_t i = 0; i < count_workers(options); i++)
		pthread_join(workers[i].thread, NULL);
}

void tasks_free(const struct options *options, struct worker *workers)
{
	nr_children = 0;
	free(children);
	for (size_t i = 0; i < count_workers(options); i++)
		free(workers[i].message);
}
