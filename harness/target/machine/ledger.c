/* The list of what kgauge has changed on this machine. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "serve.h"
#include "util/file.h"
#include "util/paths.h"

#define LEDGER MACHINE_STATE "/ledger.json"

int ledger_load(json_t **ledger, struct error *err)
{
	auto_free char *path = sysroot_path(LEDGER);

	*ledger = json_load_file(path, 0, NULL);
	if (!system_has(LEDGER) || json_is_array(json_object_get(*ledger, "made")))
		return 0;
	return error_set(err, FAULT_UNABLE,
			 LEDGER " is damaged; remove it, and whatever has kgauge in its name under "
				"/boot, " MACHINE_MODULES " and " MACHINE_UNITS);
}

int ledger_save(json_t *ledger, struct error *err)
{
	auto_free char *directory = sysroot_path(MACHINE_STATE);
	auto_buf text = { 0 };

	json_set_int(ledger, "seen", time(NULL));
	json_print(ledger, false, &text);
	/* Private, since a kernel command line or log may hold secrets. */
	if (mkdir(directory, 0700) && errno != EEXIST)
		return system_check(-errno, "make", MACHINE_STATE, err);
	return system_write(LEDGER, text.data, text.len, err);
}

int ledger_note(json_t *ledger, const char *path, struct error *err)
{
	json_t *made = json_object_get(ledger, "made");
	json_auto_t *entry = json_text(path);

	if (json_array_has(made, entry))
		return 0;
	if (system_has(path))
		return error_set(err, FAULT_UNABLE,
				 "%s exists, and kgauge did not make it; move it away", path);
	json_array_append(made, entry);
	return ledger_save(ledger, err);
}

/* Others may put files in a directory such as loader/entries, though we made it. */
static bool is_ours_alone(const char *path)
{
	return strstr(path_basename(path), "kgauge");
}

int ledger_make_directory(json_t *ledger, const char *path, struct error *err)
{
	auto_free char *real = sysroot_path("%s", path);

	if ((is_ours_alone(path) || !dir_exists(real)) && ledger_note(ledger, path, err))
		return -1;
	return system_check(mkdir(real, 0755) && errno != EEXIST ? -errno : 0, "make", path, err);
}

int ledger_write(json_t *ledger, const char *path, const void *bytes, size_t len, struct error *err)
{
	auto_free char *directory = path_directory(path);

	if (ledger_make_directory(ledger, directory, err) || ledger_note(ledger, path, err))
		return -1;
	return system_write(path, bytes, len, err);
}

int ledger_undo(const json_t *ledger, struct error *err)
{
	auto_strv made = { 0 };

	json_to_strv(json_object_get(ledger, "made"), &made);
	for (size_t i = made.count; i--;) {
		const char *path = made.items[i];
		auto_free char *real = sysroot_path("%s", path);

		if (!is_ours_alone(path))
			rmdir(real);
		else if (system_remove(path, err))
			return -1;
	}
	sync();
	return system_remove(MACHINE_STATE, err);
}
