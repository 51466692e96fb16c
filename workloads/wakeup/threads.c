#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "wakeup.h"

#define STACK_BYTES ((size_t)256 << 10)

/* A futex that one thread waits on and others post. */
enum {
	IDLE,
	POSTED,
	ASLEEP
};

struct run {
	const struct options *options;
	pthread_barrier_t start;
	uint64_t start_ns;
	atomic_uint nr_requests; /* counted only up to the least that is asked for */
	atomic_bool over;
};

struct dispatcher {
	struct run *run;
	pthread_t thread;
	_Atomic(struct worker *) queue; /* the latest first */
	atomic_uint event;
	char apart[128]; /* from the next one's cache lines */
};

struct worker {
	struct dispatcher *dispatcher;
	pthread_t thread;
	struct worker *next;
	atomic_uint event;
	uint64_t posted_ns, end_ns;
	struct histogram wakeups, requests;
};

static void event_post(atomic_uint *event)
{
	if (atomic_exchange(event, POSTED) == ASLEEP)
		syscall(SYS_futex, event, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

static void event_wait(atomic_uint *event)
{
	while (atomic_exchange(event, ASLEEP) != POSTED) {
		if (syscall(SYS_futex, event, FUTEX_WAIT_PRIVATE, ASLEEP, NULL, NULL, 0) &&
		    errno != EAGAIN && errno != EINTR)
			die(EXIT_FAILURE, "futex: %s", strerror(errno));
	}
	atomic_exchange(event, IDLE);
}

/* The second wait lets the main thread read the clock when all are ready. */
static void wait_for_start(struct run *run)
{
	pthread_barrier_wait(&run->start);
	pthread_barrier_wait(&run->start);
}

static struct worker *take_queue_in_order(struct dispatcher *dispatcher)
{
	struct worker *latest = atomic_exchange(&dispatcher->queue, NULL), *first = NULL;

	while (latest) {
		struct worker *earlier = latest->next;

		latest->next = first;
		first = latest;
		latest = earlier;
	}
	return first;
}

static void *dispatch(void *argument)
{
	struct dispatcher *dispatcher = argument;
	const struct options *options = dispatcher->run->options;
	uint64_t nr_posted = 0;

	wait_for_start(dispatcher->run);
	while (!atomic_load(&dispatcher->run->over)) {
		struct worker *worker = take_queue_in_order(dispatcher);

		if (!worker)
			event_wait(&dispatcher->event);
		while (worker) {
			struct worker *next = worker->next; /* once woken, it may queue again */

			worker->posted_ns = now_ns();
			if (options->late_every && ++nr_posted % options->late_every == 0)
				sleep_us(options->late_us);
			event_post(&worker->event);
			worker = next;
		}
	}
	return NULL;
}

static void wait_for_request(struct worker *worker)
{
	struct dispatcher *dispatcher = worker->dispatcher;

	worker->next = atomic_load(&dispatcher->queue);
	while (!atomic_compare_exchange_weak(&dispatcher->queue, &worker->next, worker))
		;
	event_post(&dispatcher->event);
	event_wait(&worker->event);
}

/* Counts a request that has just ended. */
static bool is_enough(struct run *run, uint64_t end_ns)
{
	unsigned int least = run->options->least_requests;

	if (atomic_load(&run->nr_requests) < least &&
	    atomic_fetch_add(&run->nr_requests, 1) + 1 < least)
		return false;
	return end_ns - run->start_ns >= run->options->seconds * NS_PER_SECOND;
}

/* A wake-up that is pending when the time is up still counts: it may be the worst. */
static void *work(void *argument)
{
	struct worker *worker = argument;
	struct run *run = worker->dispatcher->run;
	struct matrices matrices;

	matrices_init(&matrices, run->options->footprint_kib);
	wait_for_start(run);
	do {
		uint64_t woken_ns;

		wait_for_request(worker);
		woken_ns = now_ns();
		request_serve(run->options, &matrices);
		worker->end_ns = now_ns();
		histogram_add(&worker->wakeups, woken_ns - worker->posted_ns);
		histogram_add(&worker->requests, worker->end_ns - woken_ns);
	} while (!is_enough(run, worker->end_ns));
	free(matrices.cells);
	return NULL;
}

static void start_thread(pthread_t *thread, void *(*body)(void *), void *argument)
{
	pthread_attr_t attributes;
	int error;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	error = pthread_create(thread, &attributes, body, argument);
	pthread_attr_destroy(&attributes);
	if (error)
		die(EXIT_FAILURE,
		    "cannot start a thread: %s; use fewer, or raise `ulimit -u` and pids.max",
		    strerror(error));
}

static void collect(const struct run *run, struct worker *worker, struct results *results)
{
	histogram_merge(&results->wakeups, &worker->wakeups);
	histogram_merge(&results->requests, &worker->requests);
	if (worker->end_ns - run->start_ns > results->elapsed_ns)
		results->elapsed_ns = worker->end_ns - run->start_ns;
}

void run_threads(const struct options *options, struct results *results)
{
	unsigned int nr_workers = options->nr_dispatchers * options->nr_workers;
	struct dispatcher *dispatchers = allocate(options->nr_dispatchers, sizeof(*dispatchers));
	struct worker *workers = allocate(nr_workers, sizeof(*workers));
	struct run run = { .options = options };

	pthread_barrier_init(&run.start, NULL, options->nr_dispatchers + nr_workers + 1);
	for (unsigned int i = 0; i < options->nr_dispatchers; i++) {
		dispatchers[i].run = &run;
		start_thread(&dispatchers[i].thread, dispatch, &dispatchers[i]);
	}
	for (unsigned int i = 0; i < nr_workers; i++) {
		workers[i].dispatcher = &dispatchers[i / options->nr_workers];
		start_thread(&workers[i].thread, work, &workers[i]);
	}
	pthread_barrier_wait(&run.start);
	run.start_ns = now_ns();
	pthread_barrier_wait(&run.start);
	for (unsigned int i = 0; i < nr_workers; i++)
		pthread_join(workers[i].thread, NULL);
	atomic_store(&run.over, true);
	for (unsigned int i = 0; i < options->nr_dispatchers; i++) {
		event_post(&dispatchers[i].event);
		pthread_join(dispatchers[i].thread, NULL);
	}
	for (unsigned int i = 0; i < nr_workers; i++)
		collect(&run, &workers[i], results);
	free(workers);
	free(dispatchers);
}
