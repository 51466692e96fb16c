/* What this machine has for running guests. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/spawn.h"
#include "qemu.h"

#define VERSION_TIMEOUT_SECONDS 30

char *qemu_find(void)
{
	char *path = path_find_program(QEMU_PROGRAM, NULL);

	/* Red Hat's name and place for it. */
	return path ? path : path_find_program("qemu-kvm", "/usr/libexec");
}

char *qemu_version(const char *program)
{
	CLEANUP(transcript_free) struct transcript transcript = { 0 };
	auto_strv argv = { 0 };
	struct error ignored;
	const char *version;

	strv_add(&argv, program);
	strv_add(&argv, "--version");
	if (spawn_and_wait(&(struct spawn){ .argv = &argv }, NULL, VERSION_TIMEOUT_SECONDS,
			   &transcript, &ignored))
		return NULL;
	version = strstr(buf_str(&transcript.out), "version ");
	if (!version)
		return NULL;
	version += strlen("version ");
	return xstrndup(version, strcspn(version, " \n"));
}

int kvm_probe(void)
{
	auto_free char *path = sysroot_path("/dev/kvm");
	auto_close int fd = open(path, O_RDWR | O_CLOEXEC);

	return fd < 0 ? -errno : 0;
}
