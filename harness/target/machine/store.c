/*
 * Test kernels' images, modules and initramfs files on this machine. They lie apart from the
 * system's, where no package hook or menu generator looks, so any two may share a release.
 */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "serve.h"
#include "util/file.h"
#include "util/paths.h"
#include "util/text.h"

#define PARTIAL MACHINE_STORE "/partial"
#define LINK_PREFIX ".kgauge/"

/*
 * In a mount namespace of its own, the tool sees only this kernel's modules, and a /boot in which
 * its hooks can change nothing. The arguments are the tool, the release, the modules' place under
 * /lib/modules (empty for none), and the best compression that the kernel reads.
 */
static const char initramfs_script[] =
	"mount -t tmpfs kgauge /boot\n"
	"mkdir /boot/real\n"
	"mount --bind " MACHINE_MODULES " /boot/real\n"
	"mount -t tmpfs kgauge " MACHINE_MODULES "\n"
	"mkdir \"" MACHINE_MODULES "/$2\"\n"
	"if [ -n \"$3\" ]; then\n"
	" mount --bind -o ro \"/boot/real/$3\" \"" MACHINE_MODULES "/$2\"\n"
	"else\n"
	" (cd \"" MACHINE_MODULES "/$2\" && mkdir kernel && touch modules.order modules.builtin)\n"
	" depmod \"$2\"; bare=--no-kernel\n"
	"fi\n"
	"echo CONFIG_RD_GZIP=y >\"/boot/config-$2\"\n"
	"[ \"$4\" = gzip ] && packer=--gzip || echo CONFIG_RD_ZSTD=y >>\"/boot/config-$2\"\n"
	"out=/boot/real/" LINK_PREFIX "partial\n"
	"case $1 in\n"
	"mkinitramfs) mkinitramfs -o $out \"$2\";;\n"
	"dracut) dracut --force $packer $bare $out \"$2\";;\n"
	"mkinitcpio) mkinitcpio -z \"$4\" -g $out -k \"$2\";;\n"
	"esac\n";

static const char *const roles[] = { "image", "modules", "initrd" };

char *store_path(const json_t *plan, const char *role)
{
	const char *name = json_get_text(plan, role);

	if (name && text_equal(role, "modules"))
		return xasprintf(MACHINE_STORE "/%s" MACHINE_MODULES "/%s", name,
				 json_get_text(plan, "release"));
	return name ? xasprintf(MACHINE_STORE "/%s", name) : NULL;
}

/* Its own, or those that the machine has for its release; else NULL. */
static char *find_modules(const json_t *plan)
{
	if (json_get_bool(plan, "borrows_modules"))
		return xasprintf(MACHINE_MODULES "/%s", json_get_text(plan, "release"));
	return store_path(plan, "modules");
}

int store_make_room(json_t *ledger, const json_t *plan, struct error *err)
{
	json_t *pieces = json_object_get(ledger, "pieces");

	for (size_t i = 0; i < ARRAY_SIZE(roles); i++) {
		json_t *name = json_object_get(plan, roles[i]);

		for (size_t j = json_array_size(pieces); j--;) {
			if (json_equal(json_array_get(pieces, j), name))
				json_array_remove(pieces, j);
		}
		if (json_is_string(name))
			json_array_append(pieces, name);
	}
	if (ledger_make_directory(ledger, MACHINE_STORE, err))
		return -1;
	while (json_array_size(pieces) > (size_t)json_get_int(plan, "keep", INT_MAX)) {
		auto_free char *partial = sysroot_path(PARTIAL);
		auto_free char *oldest = sysroot_path(MACHINE_STORE "/%s",
						      json_string_value(json_array_get(pieces, 0)));

		/* Half a tree must never keep its name. */
		rename(oldest, partial);
		if (system_remove(PARTIAL, err))
			return -1;
		json_array_remove(pieces, 0);
	}
	return ledger_save(ledger, err);
}

static int unpack_modules(const char *release, const struct buf *tarball, struct error *err)
{
	auto_free char *partial = sysroot_path(PARTIAL);
	auto_free char *index = xasprintf(PARTIAL MACHINE_MODULES "/%s/modules.dep.bin", release);
	auto_strv tar = { 0 };

	strv_split(&tar, "tar -xzf - -C", " ");
	strv_add(&tar, partial);
	if (system_check(dir_make_all(partial), "make", PARTIAL, err) ||
	    system_run_with(&tar, tarball, NULL, err))
		return -1;
	return system_has(index) ? 0
				 : system_run(NULL, err, "depmod", "-b", partial, release, NULL);
}

static int make_initramfs(const json_t *ledger, const json_t *plan, struct error *err)
{
	const char *tool = json_get_text(json_object_get(ledger, "default"), "initramfs");
	auto_free char *modules = find_modules(plan);

	if (!system_run(NULL, err, "unshare", "--mount", "sh", "-ec", initramfs_script, "sh", tool,
			json_get_text(plan, "release"),
			modules ? modules + strlen(MACHINE_MODULES "/") : "",
			json_get_text(plan, "compression"), NULL))
		return 0;
	return error_prefix(err,
			    "cannot make an initramfs with %s; give one with --initrd: ", tool);
}

int store_put(const json_t *ledger, const json_t *plan, const char *role, const struct buf *bytes,
	      struct error *err)
{
	auto_free char *partial = sysroot_path(PARTIAL);
	auto_free char *whole = sysroot_path(MACHINE_STORE "/%s", json_get_text(plan, role));
	struct error ignored;
	int ret;

	if (system_remove(PARTIAL, err))
		return -1;
	if (text_equal(role, "modules"))
		ret = unpack_modules(json_get_text(plan, "release"), bytes, err);
	else if (bytes->len)
		ret = system_write(PARTIAL, bytes->data, bytes->len, err);
	else
		ret = make_initramfs(ledger, plan, err);
	sync();
	if (!ret && rename(partial, whole))
		ret = system_check(-errno, "rename", PARTIAL, err);
	system_remove(PARTIAL, &ignored);
	return ret;
}

int store_link_modules(const json_t *plan, struct error *err)
{
	auto_free char *modules = sysroot_path(MACHINE_MODULES), *link = NULL;
	auto_free char *own = store_path(plan, "modules");
	auto_strv names = { 0 };

	dir_list(modules, &names);
	for (size_t i = 0; i < names.count; i++) {
		auto_free char *path = path_under(modules, names.items[i]);
		char start[sizeof(LINK_PREFIX)] = { 0 };

		if (readlink(path, start, sizeof(start) - 1) > 0 &&
		    text_equal(start, LINK_PREFIX) && unlink(path))
			return system_check(-errno, "remove", path, err);
	}
	if (!own)
		return 0;
	link = path_under(modules, json_get_text(plan, "release"));
	if (symlink(own + strlen(MACHINE_MODULES "/"), link) && errno != EEXIST)
		return system_check(-errno, "make", link, err);
	return 0;
}
