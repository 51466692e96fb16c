/* What this machine offers a test kernel, and what it asks of one. Changes nothing. */
#include <ctype.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "serve.h"
#include "util/file.h"
#include "util/paths.h"
#include "util/text.h"

#define SECURE_BOOT "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
#define WATCHDOG "/sys/class/watchdog/watchdog0"
#define EFI_ATTRIBUTE_BYTES 4
#define STACKED_DEVICES_MAX 64

/* The last name of what the link leads to, or NULL. */
static char *name_behind(const char *path)
{
	auto_free char *real = realpath(path, NULL);

	return real ? xstrdup(path_basename(real)) : NULL;
}

/* Those of the disk and of each controller above it. Adds the devices that it is made of. */
static void add_disk_drivers(const char *name, struct strv *devices, struct strv *drivers)
{
	auto_free char *link = sysroot_path("/sys/class/block/%s", name);
	auto_free char *slaves = path_under(link, "slaves"), *device = realpath(link, NULL);

	dir_list(slaves, devices);
	for (; device && *device; *strrchr(device, '/') = '\0') {
		auto_free char *path = path_under(device, "driver"), *driver = name_behind(path);

		if (driver)
			strv_add_once(drivers, driver);
	}
}

/* The root's file system type is the first. */
static json_t *list_root_drivers(void)
{
	auto_free char *path = sysroot_path("/proc/self/mounts");
	auto_strv drivers = { 0 }, devices = { 0 };
	FILE *mounts = setmntent(path, "re");
	const struct mntent *mount;

	while (mounts && (mount = getmntent(mounts))) {
		auto_free char *node = NULL, *name = NULL;

		if (!text_equal(mount->mnt_dir, "/") || *mount->mnt_fsname != '/')
			continue;
		node = sysroot_path("%s", mount->mnt_fsname);
		name = name_behind(node);
		strv_add_once(&drivers, mount->mnt_type);
		strv_add(&devices, name ? name : path_basename(node));
	}
	if (mounts)
		endmntent(mounts);
	for (size_t i = 0; i < devices.count && i < STACKED_DEVICES_MAX; i++)
		add_disk_drivers(devices.items[i], &devices, &drivers);
	return json_from_strv(&drivers);
}

/* Our own are links, or hidden. */
static json_t *list_releases(void)
{
	auto_free char *modules = sysroot_path(MACHINE_MODULES);
	auto_strv names = { 0 }, releases = { 0 };

	dir_list(modules, &names);
	for (size_t i = 0; i < names.count; i++) {
		auto_free char *path = path_under(modules, names.items[i]);
		auto_free char *real = realpath(path, NULL);

		if (real && !strstr(real, strrchr(MACHINE_STORE, '/')))
			strv_add(&releases, names.items[i]);
	}
	return json_from_strv(&releases);
}

static json_int_t initrd_bytes(const char *release)
{
	auto_free char *debian = sysroot_path("/boot/initrd.img-%s", release);
	auto_free char *fedora = sysroot_path("/boot/initramfs-%s.img", release);
	struct stat status;

	return !stat(debian, &status) || !stat(fedora, &status) ? status.st_size : 0;
}

static const char *find_initramfs_tool(void)
{
	static const char *const tools[] = { "mkinitramfs", "dracut", "mkinitcpio" };

	for (size_t i = 0; i < ARRAY_SIZE(tools); i++) {
		if (system_has_program(tools[i]))
			return tools[i];
	}
	return NULL;
}

/* Its module's name. A driver that names no parent device tends to start its identity with that. */
static char *find_watchdog(void)
{
	auto_free char *link = sysroot_path(WATCHDOG "/device/driver/module");
	auto_free char *identity = sysroot_read(WATCHDOG "/identity");
	char *name = name_behind(link);

	if (name || !identity || text_equal(identity, "Software Watchdog"))
		return name;
	name = xstrndup(identity, strcspn(identity, " "));
	for (char *c = name; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	return name;
}

static bool has_secure_boot(void)
{
	auto_free char *path = sysroot_path(SECURE_BOOT);
	auto_buf value = { 0 };

	return !file_read(path, BUFSIZ, &value) && value.len > EFI_ATTRIBUTE_BYTES &&
	       value.data[EFI_ATTRIBUTE_BYTES];
}

static json_t *survey_ways(void)
{
	json_t *ways = json_object();
	auto_strv names = { 0 };

	strv_split(&names, MACHINE_WAYS, " ");
	for (size_t i = 0; i < names.count; i++) {
		json_t *facts = json_object();
		struct error obstacle;

		if (way_find(names.items[i])->survey(facts, &obstacle))
			json_set_text(facts, "obstacle", obstacle.text);
		json_object_set_new(ways, names.items[i], facts);
	}
	return ways;
}

json_t *survey_machine(void)
{
	auto_free char *release = sysroot_read("/proc/sys/kernel/osrelease");
	auto_free char *cmdline = sysroot_read("/proc/cmdline");
	auto_free char *lockdown = sysroot_read("/sys/kernel/security/lockdown");
	auto_free char *watchdog = find_watchdog();
	json_t *facts = json_object();

	json_set_text(facts, "release", release ? release : "");
	json_set_text(facts, "cmdline", cmdline ? cmdline : "");
	json_object_set_new(facts, "root_drivers", list_root_drivers());
	json_set_int(facts, "initrd_bytes", release ? initrd_bytes(release) : 0);
	json_object_set_new(facts, "releases", list_releases());
	json_set_text(facts, "initramfs", find_initramfs_tool());
	json_set_text(facts, "watchdog", watchdog);
	json_set_bool(facts, "secure_boot", has_secure_boot());
	json_set_bool(facts, "lockdown", lockdown && !strstr(lockdown, "[none]"));
	json_object_set_new(facts, "ways", survey_ways());
	return facts;
}
