/*
 * The ways to boot a kernel once. A boot loader gets one entry and one copy of one kernel, at a
 * fixed path, so its partition never fills and all sides have the same command line.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "serve.h"
#include "util/file.h"
#include "util/paths.h"
#include "util/text.h"

#define FILE_MAX_BYTES ((size_t)2 << 30)

#define GRUB_ENTRY "kgauge"
#define GRUB_BEGIN "\n### BEGIN kgauge ###\n"
#define GRUB_END "### END kgauge ###\n"
#define GRUB_WRITES_TO "ext2 xfs fat" /* as grub-probe names them */

#define LOADER_VARIABLE "/sys/firmware/efi/efivars/%s-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
#define EFI_ATTRIBUTE_BYTES 4
/* Without a configured default, the highest name is taken. */
#define LOADER_ENTRY "a-kgauge.conf"
#define TITLE "kgauge test kernel"

/* Copies the image and any initrd into the loader's directory, in place of the last ones. */
static int stage(json_t *ledger, const json_t *facts, const json_t *plan, struct error *err)
{
	static const char *const roles[] = { "image", "initrd" };
	const char *directory = json_get_text(facts, "directory");

	if (ledger_note(ledger, directory, err) || system_remove(directory, err) ||
	    ledger_make_directory(ledger, directory, err))
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++) {
		auto_free char *from = store_path(plan, roles[i]);
		auto_free char *real = sysroot_path("%s", from ? from : "");
		auto_free char *to = sysroot_path("%s/%s", directory, roles[i]);
		auto_buf bytes = { 0 };

		/* An initramfs may hold keys. */
		if (from &&
		    (system_check(file_read(real, FILE_MAX_BYTES, &bytes), "read", from, err) ||
		     system_check(
			     file_replace_as(AT_FDCWD, to, FILE_PRIVATE, bytes.data, bytes.len),
			     "write", to, err)))
			return -1;
	}
	return 0;
}

static void set_directory(json_t *facts, const char *home)
{
	auto_free char *directory = path_under(home, "kgauge");

	json_set_text(facts, "home", home);
	json_set_text(facts, "directory", directory);
	json_set_int(facts, "free", system_free_bytes(home));
}

/* One of systemd-boot's EFI variables, which are ASCII in UTF-16; "" if it is not set. */
static char *read_loader_variable(const char *name)
{
	auto_free char *path = sysroot_path(LOADER_VARIABLE, name);
	auto_buf wide = { 0 }, text = { 0 };

	file_read(path, BUFSIZ, &wide);
	for (size_t i = EFI_ATTRIBUTE_BYTES; i < wide.len && wide.data[i]; i += 2)
		buf_putc(&text, wide.data[i]);
	return buf_steal(&text);
}

static bool systemd_boot_has_booted(void)
{
	auto_free char *loader = read_loader_variable("LoaderInfo");

	return text_after(loader, "systemd-boot");
}

static int refuse_pending(const char *entry, struct error *err)
{
	return error_set(err, FAULT_UNABLE,
			 "someone has chosen '%s' for the next boot; reboot first", entry);
}

static int systemd_boot_survey(json_t *facts, struct error *err)
{
	auto_free char *pending = read_loader_variable("LoaderEntryOneShot");
	auto_free char *home = NULL, *changes = NULL;

	if (!systemd_boot_has_booted())
		return error_set(err, FAULT_UNABLE, "it did not boot this machine");
	if (*pending && !text_equal(pending, LOADER_ENTRY))
		return refuse_pending(pending, err);
	if (system_run(&home, err, "bootctl", "--print-boot-path", NULL))
		return -1;
	set_directory(facts, home);
	changes = xasprintf("add %s/loader/entries/" LOADER_ENTRY
			    ", and choose it with bootctl set-oneshot",
			    home);
	json_set_text(facts, "changes", changes);
	return 0;
}

static char *loader_entry_path(const json_t *facts)
{
	return xasprintf("%s/loader/entries/" LOADER_ENTRY, json_get_text(facts, "home"));
}

static int systemd_boot_arm(json_t *ledger, const json_t *facts, const json_t *plan,
			    struct error *err)
{
	auto_free char *loader = path_under(json_get_text(facts, "home"), "loader");
	auto_free char *path = loader_entry_path(facts), *home = NULL, *menu = NULL;
	auto_free char *entry =
		xasprintf("title " TITLE "\nlinux /kgauge/image\n%soptions %s\n",
			  json_get_text(plan, "initrd") ? "initrd /kgauge/initrd\n" : "",
			  json_get_text(plan, "cmdline"));

	/* This fails under a test kernel that could not mount the partition. */
	if (system_run(&home, err, "bootctl", "--print-boot-path", NULL) ||
	    stage(ledger, facts, plan, err) || ledger_make_directory(ledger, loader, err) ||
	    ledger_write(ledger, path, entry, strlen(entry), err) ||
	    system_run(&menu, err, "bootctl", "--no-pager", "list", NULL))
		return -1;
	if (strstr(menu, TITLE " (default)"))
		return error_set(err, FAULT_UNABLE,
				 "systemd-boot would make a new entry its default; choose one "
				 "with bootctl set-default, or use --via kexec");
	return system_run(NULL, err, "bootctl", "set-oneshot", LOADER_ENTRY, NULL);
}

static bool systemd_boot_is_armed(const json_t *facts)
{
	auto_free char *pending = read_loader_variable("LoaderEntryOneShot");

	(void)facts;
	return text_equal(pending, LOADER_ENTRY);
}

static int systemd_boot_disarm(const json_t *facts, struct error *err)
{
	auto_free char *path = loader_entry_path(facts);

	if (systemd_boot_is_armed(facts) &&
	    system_run(NULL, err, "bootctl", "set-oneshot", "", NULL))
		return -1;
	return system_remove(path, err);
}

/* Fedora and SUSE say grub2, for the directory and for the programs. */
static int grub_run(const json_t *facts, char **output, const char *tool, const char *first,
		    const char *second, const char *third, struct error *err)
{
	auto_free char *program =
		xasprintf("%s-%s", path_basename(json_get_text(facts, "home")), tool);

	return system_run(output, err, program, first, second, third, NULL);
}

static char *grub_file(const json_t *facts, const char *name)
{
	return sysroot_path("%s/%s", json_get_text(facts, "home"), name);
}

/* NULL if the file is not there. */
static char *grub_read(const json_t *facts, const char *name)
{
	auto_free char *path = grub_file(facts, name);
	auto_buf text = { 0 };

	return file_read(path, FILE_MAX_BYTES, &text) ? NULL : buf_steal(&text);
}

/* NULL if the variable is not there. GRUB leaves it empty after use. */
static char *grub_next_entry(const json_t *facts)
{
	auto_free char *block = grub_read(facts, "grubenv");
	const char *line = block ? strstr(block, "\nnext_entry=") : NULL;
	const char *value = line ? strchr(line, '=') + 1 : NULL;

	return value ? xstrndup(value, strcspn(value, "\n")) : NULL;
}

/* GRUB itself must clear the choice, or a kernel that panics would boot for ever. */
static int grub_check_writable(const json_t *facts, struct error *err)
{
	auto_free char *block = grub_file(facts, "grubenv"), *layers = NULL, *type = NULL;

	if (grub_run(facts, &layers, "probe", "--target=abstraction", block, NULL, err) ||
	    grub_run(facts, &type, "probe", "--target=fs", block, NULL, err))
		return -1;
	if (!*layers && text_is_one_of(type, GRUB_WRITES_TO))
		return 0;
	return error_set(err, FAULT_UNABLE,
			 "%s/grubenv is on %.*s, where GRUB cannot write, so a one-time entry "
			 "would stick",
			 json_get_text(facts, "home"), (int)strcspn(*layers ? layers : type, " \n"),
			 *layers ? layers : type);
}

static int grub_survey(json_t *facts, struct error *err)
{
	const char *home = system_has("/boot/grub2/grub.cfg") ? "/boot/grub2" : "/boot/grub";
	auto_free char *cmdline = sysroot_read("/proc/cmdline"), *real = sysroot_path("%s", home);
	auto_free char *menu = NULL, *custom = NULL, *pending = NULL, *uuid = NULL, *place = NULL;
	auto_free char *changes = xasprintf(
		"add an entry to %s/custom.cfg, and set next_entry in %s/grubenv", home, home);

	set_directory(facts, home);
	menu = grub_read(facts, "grub.cfg");
	if (!menu || !cmdline || !strstr(cmdline, "BOOT_IMAGE=") || systemd_boot_has_booted())
		return error_set(err, FAULT_UNABLE, "it did not boot this machine");
	if (!strstr(menu, "next_entry") || !strstr(menu, "custom.cfg"))
		return error_set(err, FAULT_UNABLE,
				 "%s/grub.cfg ignores next_entry or custom.cfg; make it with "
				 "grub-mkconfig",
				 home);
	pending = grub_next_entry(facts);
	if (pending && *pending && !text_equal(pending, GRUB_ENTRY))
		return refuse_pending(pending, err);
	if (grub_check_writable(facts, err) ||
	    grub_run(facts, &uuid, "probe", "--target=fs_uuid", real, NULL, err) ||
	    grub_run(facts, &place, "mkrelpath", real, NULL, NULL, err))
		return -1;
	custom = grub_read(facts, "custom.cfg");
	json_set_bool(facts, "had_custom", custom);
	json_set_bool(facts, "had_next_entry", pending);
	json_set_text(facts, "uuid", uuid);
	json_set_text(facts, "place", place);
	json_set_text(facts, "changes", changes);
	return 0;
}

/* Puts the entry, which may be NULL, in place of our last one. The owner's own lines stay. */
static int grub_set_entry(const json_t *facts, const char *entry, struct error *err)
{
	auto_free char *path = path_under(json_get_text(facts, "home"), "custom.cfg");
	auto_free char *old = grub_read(facts, "custom.cfg");
	const char *begin = old ? strstr(old, GRUB_BEGIN) : NULL;
	const char *end = begin ? strstr(begin, GRUB_END) : NULL;
	auto_buf text = { 0 };

	if (!end && !entry)
		return 0;
	if (end)
		buf_printf(&text, "%.*s%s", (int)(begin - old), old, end + strlen(GRUB_END));
	else if (old)
		buf_puts(&text, old);
	if (entry)
		buf_printf(&text, GRUB_BEGIN "%s" GRUB_END, entry);
	if (!text.len && !json_get_bool(facts, "had_custom"))
		return system_remove(path, err);
	return system_write(path, buf_str(&text), text.len, err);
}

/* GRUB joins the words again, and puts double quotes around one that has a space. */
static void grub_add_words(struct buf *script, const char *cmdline)
{
	bool quoted = false;

	buf_puts(script, " '");
	for (const char *c = cmdline; *c; c++) {
		if (*c == '"')
			quoted = !quoted;
		else if (*c == ' ' && !quoted)
			buf_puts(script, c[1] == ' ' ? "" : "' '");
		else if (*c == '\'')
			buf_puts(script, "'\\''");
		else
			buf_putc(script, *c);
	}
	buf_putc(script, '\'');
}

static int grub_arm(json_t *ledger, const json_t *facts, const json_t *plan, struct error *err)
{
	auto_free char *block = grub_file(facts, "grubenv");
	const char *place = json_get_text(facts, "place");
	auto_buf entry = { 0 };

	if (!file_exists(block))
		return error_set(err, FAULT_UNABLE, "%s is gone; mount /boot", block);
	buf_printf(&entry,
		   "menuentry '" TITLE "' --id " GRUB_ENTRY " --unrestricted {\n"
		   "\tsearch --no-floppy --fs-uuid --set=root %s\n"
		   "\tif linux '%s/kgauge/image'",
		   json_get_text(facts, "uuid"), place);
	grub_add_words(&entry, json_get_text(plan, "cmdline"));
	buf_puts(&entry, "; then\n");
	if (json_get_text(plan, "initrd"))
		buf_printf(&entry, "\t\tinitrd '%s/kgauge/initrd'\n", place);
	/* After a failure GRUB would wait at its menu. */
	buf_puts(&entry, "\t\tboot\n\tfi\n\treboot\n}\n");
	if (stage(ledger, facts, plan, err) || grub_set_entry(facts, entry.data, err))
		return -1;
	return grub_run(facts, NULL, "editenv", block, "set", "next_entry=" GRUB_ENTRY, err);
}

static bool grub_is_armed(const json_t *facts)
{
	auto_free char *pending = grub_next_entry(facts);

	return text_equal(pending, GRUB_ENTRY);
}

static int grub_disarm(const json_t *facts, struct error *err)
{
	auto_free char *block = grub_file(facts, "grubenv"), *pending = grub_next_entry(facts);
	bool had = json_get_bool(facts, "had_next_entry");

	if ((text_equal(pending, GRUB_ENTRY) || (text_equal(pending, "") && !had)) &&
	    grub_run(facts, NULL, "editenv", block, had ? "set" : "unset",
		     had ? "next_entry=" : "next_entry", err))
		return -1;
	return grub_set_entry(facts, NULL, err);
}

static int kexec_survey(json_t *facts, struct error *err)
{
	auto_free char *disabled = sysroot_read("/proc/sys/kernel/kexec_load_disabled");

	if (!system_has("/sys/kernel/kexec_loaded"))
		return error_set(err, FAULT_UNABLE, "the running kernel lacks CONFIG_KEXEC");
	if (text_equal(disabled, "1"))
		return error_set(err, FAULT_UNABLE, "kernel.kexec_load_disabled is set");
	if (!system_has_program("kexec"))
		return error_set(err, FAULT_UNABLE, "the program is missing; install kexec-tools");
	json_set_text(facts, "changes",
		      "load the kernel with kexec; the boot loader is not touched");
	return 0;
}

static int kexec_arm(json_t *ledger, const json_t *facts, const json_t *plan, struct error *err)
{
	auto_free char *image = store_path(plan, "image"), *initrd = store_path(plan, "initrd");
	auto_strv words = { 0 };

	(void)ledger, (void)facts;
	strv_split(&words, "kexec --kexec-syscall-auto --load", " ");
	strv_add(&words, image);
	strv_take(&words, xasprintf("--command-line=%s", json_get_text(plan, "cmdline")));
	if (initrd)
		strv_take(&words, xasprintf("--initrd=%s", initrd));
	return system_run_with(&words, NULL, NULL, err);
}

static bool kexec_is_armed(const json_t *facts)
{
	auto_free char *loaded = sysroot_read("/sys/kernel/kexec_loaded");

	(void)facts;
	return text_equal(loaded, "1");
}

static int kexec_disarm(const json_t *facts, struct error *err)
{
	if (!kexec_is_armed(facts))
		return 0;
	return system_run(NULL, err, "kexec", "--kexec-syscall-auto", "--unload", NULL);
}

const struct way *way_find(const char *name)
{
	static const struct way ways[] = {
		{ "systemd-boot", systemd_boot_survey, systemd_boot_arm, systemd_boot_is_armed,
		  systemd_boot_disarm, "reboot" },
		{ "grub", grub_survey, grub_arm, grub_is_armed, grub_disarm, "reboot" },
		{ "kexec", kexec_survey, kexec_arm, kexec_is_armed, kexec_disarm, "kexec" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		if (text_equal(ways[i].name, name))
			return &ways[i];
	}
	return NULL;
}
