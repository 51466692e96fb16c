#include <netinet/in.h>
#include <sys/socket.h>

#include "hackbench.h"

static int open_loopback_pair(int fds[2])
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t len = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	if (listener < 0 || bind(listener, (struct sockaddr *)&address, len) ||
	    getsockname(listener, (struct sockaddr *)&address, &len) || listen(listener, 1))
		return -1;
	fds[1] = socket(AF_INET, SOCK_STREAM, 0);
	if (fds[1] < 0 || connect(fds[1], (struct sockaddr *)&address, len))
		return -1;
	fds[0] = accept(listener, NULL, NULL);
	return fds[0] < 0 ? -1 : close(listener);
}

static int open_pair(enum transport transport, int fds[2])
{
	if (transport == TRANSPORT_PIPE)
		return pipe(fds);
	if (transport == TRANSPORT_INET)
		return open_loopback_pair(fds);
	return socketpair(AF_UNIX, SOCK_STREAM, 0, fds);
}

struct channel channel_open(enum transport transport)
{
	int fds[2];

	if (open_pair(transport, fds))
		tasks_abort(errno == EMFILE ? "cannot open a channel (raise 'ulimit -n')"
					    : "cannot open a channel");
	return (struct channel){ .read_fd = fds[0], .write_fd = fds[1] };
}

void channel_read(int fd, char *bytes, size_t len)
{
	while (len) {
		ssize_t got = read(fd, bytes, len);

		if (got == 0)
			errno = EPIPE;
		if (got <= 0)
			tasks_abort("a worker's message did not arrive");
		bytes += got;
		len -= (size_t)got;
	}
}

void channel_write(int fd, const char *bytes, size_t len)
{
	while (len) {
		ssize_t written = write(fd, bytes, len);

		if (written < 0)
			tasks_abort("cannot write to a worker");
		bytes += written;
		len -= (size_t)written;
	}
}
