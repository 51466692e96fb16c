/*
 * mock-service serve ADDRESS PORT [tcp|udp]: prints "up", and answers each connection's byte with
 *	that byte. An 'x' makes it exit with status 9.
 * mock-service ask PORT BYTE: asks 127.0.0.1, and exits 0 if the answer came.
 */
#include <arpa/inet.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void require(bool worked, const char *what)
{
	if (worked)
		return;
	perror(what);
	exit(1);
}

static struct sockaddr_in address_of(const char *host, const char *port)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons((uint16_t)strtoul(port, NULL, 10)) };

	require(inet_pton(AF_INET, host, &address.sin_addr) == 1, host);
	return address;
}

static _Noreturn void serve(struct sockaddr_in address, bool udp)
{
	int listener = socket(AF_INET, udp ? SOCK_DGRAM : SOCK_STREAM, 0), on = 1;
	socklen_t size = sizeof(address);

	require(listener >= 0, "socket");
	setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	require(!bind(listener, (struct sockaddr *)&address, size), "bind");
	require(udp || !listen(listener, SOMAXCONN), "listen");
	getsockname(listener, (struct sockaddr *)&address, &size);
	printf("up on %u\n", ntohs(address.sin_port));
	fflush(stdout);
	if (udp)
		pause();
	for (;;) {
		int client = accept(listener, NULL, NULL);
		char byte = 0;

		require(client >= 0 && read(client, &byte, 1) == 1, "read");
		if (byte == 'x') {
			puts("giving up");
			exit(9);
		}
		require(write(client, &byte, 1) == 1, "write");
		close(client);
	}
}

static int ask(struct sockaddr_in address, char byte)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	require(fd >= 0 && !connect(fd, (struct sockaddr *)&address, sizeof(address)), "connect");
	return write(fd, &byte, 1) != 1 || read(fd, &byte, 1) != 1;
}

int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;
	if (!strcmp(argv[1], "serve"))
		serve(address_of(argv[2], argv[3]), argc > 4 && !strcmp(argv[4], "udp"));
	return ask(address_of("127.0.0.1", argv[2]), argv[3][0]);
}
