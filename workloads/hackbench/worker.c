#include <poll.h>

#include "hackbench.h"

static void await_start(const struct worker *worker)
{
	struct pollfd wake = { .fd = worker->wake.read_fd, .events = POLLIN };

	channel_write(worker->ready.write_fd, "*", 1);
	/* So that the parent reads end of file, rather than waits, for one that died early. */
	if (!worker->options->threads)
		close(worker->ready.write_fd);
	if (poll(&wake, 1, -1) != 1)
		tasks_abort("cannot wait for the start");
}

static void send_messages(const struct worker *worker)
{
	const struct options *options = worker->options;

	for (unsigned int loop = 0; loop < options->loops; loop++) {
		for (unsigned int i = 0; i < options->fds; i++)
			channel_write(worker->channels[i].write_fd, worker->message,
				      options->message_bytes);
	}
}

static void receive_messages(const struct worker *worker)
{
	const struct options *options = worker->options;

	for (uint64_t left = (uint64_t)options->fds * options->loops; left; left--)
		channel_read(worker->channels->read_fd, worker->message, options->message_bytes);
}

void worker_run(const struct worker *worker)
{
	/* Faults the buffer in before the clock starts. */
	memset(worker->message, '-', worker->options->message_bytes);
	if (!worker->sends && !worker->options->threads)
		close(worker->channels->write_fd);
	await_start(worker);
	if (worker->sends)
		send_messages(worker);
	else
		receive_messages(worker);
}
