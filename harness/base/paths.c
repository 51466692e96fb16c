#include "base/paths.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"

__attribute__((format(printf, 3, 0))) static char *
join_formatted(const char *root, const char *separator, const char *format, va_list args)
{
	auto_free char *rest = NULL;

	if (vasprintf(&rest, format, args) < 0)
		abort(); /* out of memory */
	return xasprintf("%s%s%s", root ? root : "", separator, rest);
}

char *sysroot_path(const char *format, ...)
{
	va_list args;
	char *path;

	va_start(args, format);
	path = join_formatted(getenv("KGAUGE_SYSROOT"), "", format, args);
	va_end(args);
	return path;
}

char *sysroot_read(const char *format, ...)
{
	auto_free char *path = NULL;
	va_list args;

	va_start(args, format);
	path = join_formatted(getenv("KGAUGE_SYSROOT"), "", format, args);
	va_end(args);
	return file_read_text(path);
}

char *home_path(const char *format, ...)
{
	const char *chosen = getenv("KGAUGE_HOME");
	auto_free char *program = realpath("/proc/self/exe", NULL);
	auto_free char *beside = path_directory(program ? program : ".");
	va_list args;
	char *path;

	va_start(args, format);
	path = join_formatted(chosen && *chosen ? chosen : beside, "/", format, args);
	va_end(args);
	return path;
}
