/* Configuring and building Linux, out of tree. */
#include <stdlib.h>
#include <string.h>

#include "parsers/kconfig.h"
#include "target/here.h"
#include "util/embed.h"
#include "util/file.h"
#include "util/text.h"
#include "work.h"

#define LEAST_NR_CPUS 64 /* so that another --smp seldom means another build */

extern const char small_config[];
EMBED(small_config, "docs/small-kernel.config");

/* Its own release, so that its modules never meet those of a kernel that a host has. */
#define KBUILD                                                                                     \
	"set -e; unset KBUILD_OUTPUT KCONFIG_CONFIG; out=$KGAUGE_OUTPUT\n"                         \
	"case ${MAKEFLAGS-} in *-j*) jobs= ;; *) jobs=-j$(nproc) ;; esac\n"                        \
	"kbuild() { make $jobs O=\"$out\" LOCALVERSION=-kgauge \"$@\"; }\n"

static const char complete_script[] = KBUILD "kbuild olddefconfig";
static const char small_script[] = KBUILD "mv \"$out/.config\" \"$out/wanted.config\"\n"
					  "kbuild tinyconfig\n"
					  "cat \"$out/wanted.config\" >>\"$out/.config\"\n"
					  "kbuild olddefconfig";
static const char build_script[] = KBUILD
	"rm -rf \"$out/" LINUX_MODULES "\"\n"
	"kbuild olddefconfig\n"
	"kbuild\n"
	"cp \"$out/$(kbuild -s image_name)\" \"$out/" LINUX_IMAGE "\"\n"
	"grep -q '^CONFIG_MODULES=y' \"$out/.config\" || exit 0\n"
	"kbuild modules_install INSTALL_MOD_STRIP=1 INSTALL_MOD_PATH=\"$out/" LINUX_MODULES "\"";

bool is_linux_source(struct git *git, const char *commit)
{
	return git_tracks(git, commit, "Kbuild") && git_tracks(git, commit, "Kconfig") &&
	       git_tracks(git, commit, "kernel");
}

/* Writes the config, less what would spoil the build. A later line overrides an earlier one. */
static int write_config(const struct builds *builds, const struct buf *config, struct error *err)
{
	/* A distribution's config names keys that only its own builders have. */
	static const char *const keys[][2] = { { "CONFIG_SYSTEM_TRUSTED_KEYS", "" },
					       { "CONFIG_SYSTEM_REVOCATION_KEYS", "" },
					       { "CONFIG_MODULE_SIG_KEY",
						 "certs/signing_key.pem" } };
	json_auto_t *options = kconfig_parse(config->data, config->len);
	auto_buf text = { 0 };

	/* With the commit in the release, every patch would change the kernel. */
	buf_printf(&text, "%s\n# CONFIG_LOCALVERSION_AUTO is not set\n", buf_str(config));
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const char *file = json_get_text(options, keys[i][0]);
		auto_free char *path = path_under(builds->checkout, file ? file : "");

		if (file && *file && !file_exists(path))
			buf_printf(&text, "%s=\"%s\"\n", keys[i][0], keys[i][1]);
	}
	return work_write(builds->output, ".config", &text, err);
}

int linux_build(const struct builds *builds, const char *commit, struct build *build,
		struct error *err)
{
	if (write_config(builds, &builds->config, err))
		return -1;
	return work_run(builds, "build", commit, build_script, build, err);
}

static int configure(struct builds *builds, const char *commit, const char *script,
		     const struct buf *config, struct buf *result, struct error *err)
{
	auto_free char *path = path_under(builds->output, ".config");
	CLEANUP(build_free) struct build build = { 0 };
	int ret;

	if (here_before_build(err) || git_check_out(&builds->git, builds->checkout, commit, err) ||
	    write_config(builds, config, err) ||
	    work_run(builds, "config", commit, script, &build, err))
		return -1;
	if (build.failure)
		return error_set(err, FAULT_UNABLE,
				 "cannot configure Linux: %s\nThe whole log: %s\n"
				 "It needs make, gcc, flex, bison, bc and libelf's headers.",
				 build.failure, build.log);
	ret = file_read(path, KCONFIG_MAX_BYTES, result);
	return ret ? work_cannot_use(path, -ret, err) : 0;
}

int builds_complete_config(struct builds *builds, const char *commit, const struct buf *config,
			   struct buf *complete, struct error *err)
{
	return configure(builds, commit, complete_script, config, complete, err);
}

/* From the line of a Makefile such as "obj-$(CONFIG_X86_MSR) += msr.o". */
static int add_module(struct builds *builds, const char *commit, const char *module,
		      struct strv *options, struct error *err)
{
	auto_buf pattern = { 0 };
	auto_strv lines = { 0 };

	buf_puts(&pattern, "^obj-\\$\\(CONFIG_[A-Za-z0-9_]+\\).*[=[:space:]]");
	for (const char *at = module; *at; at++)
		buf_printf(&pattern, strchr("-_", *at) ? "[%c_-]" : "[%c]", *at == '-' ? '_' : *at);
	buf_puts(&pattern, "\\.o([[:space:]]|$)");
	if (git_ask(&builds->git,
		    WORDS("grep", "-hE", "--no-color", "--no-line-number", "--no-column",
			  pattern.data, commit, "--", "*Makefile", "*Kbuild"),
		    &lines, err))
		return -1;
	strv_add_once(options, "CONFIG_MODULES=y");
	for (size_t i = 0; i < lines.count; i++) {
		const char *name = lines.items[i] + strlen("obj-$(");

		/* A name may be in several Makefiles, most of them for other machines. */
		strv_take(options, xasprintf("%.*s=m", (int)strcspn(name, ")"), name));
	}
	return 0;
}

/* As lines of a config. `required` gets those without which a case would be skipped. */
static int list_wanted(struct builds *builds, const struct request *request, const char *commit,
		       struct strv *required, struct strv *options, struct error *err)
{
	unsigned int most_cpus = LEAST_NR_CPUS;
	auto_strv modules = { 0 }, bare = { 0 };

	for (size_t i = 0; i < request->nr_sides; i++) {
		const struct side *side = &request->sides[i];
		const struct target_kind *kind = target_kind_of(side);
		unsigned int nr_cpus = 0;

		if (kind->count_cpus && kind->count_cpus(side, &nr_cpus, err))
			return -1;
		most_cpus = nr_cpus > most_cpus ? nr_cpus : most_cpus;
		if (side->numa)
			strv_add_once(options, "CONFIG_NUMA=y");
	}
	strv_take(options, xasprintf("CONFIG_NR_CPUS=%u", most_cpus));
	for (size_t i = 0; i < request->suite->nr_cases; i++) {
		json_to_strv(json_object_get(request->suite->cases[i].requires, "config"), &bare);
		json_to_strv(json_object_get(request->suite->cases[i].requires, "modules"),
			     &modules);
	}
	for (size_t i = 0; i < modules.count; i++) {
		if (add_module(builds, commit, modules.items[i], options, err))
			return -1;
	}
	for (size_t i = 0; i < bare.count; i++) {
		auto_free char *line =
			xasprintf("%s%s", bare.items[i], strchr(bare.items[i], '=') ? "" : "=y");

		strv_add_once(required, line);
	}
	strv_extend(options, required);
	return 0;
}

static int check_required(const struct strv *required, const struct buf *config, struct error *err)
{
	json_auto_t *got = kconfig_parse(config->data, config->len);

	for (size_t i = 0; i < required->count; i++) {
		const char *line = required->items[i];
		auto_free char *name = xstrndup(line, strcspn(line, "="));
		json_auto_t *wanted = kconfig_parse(line, strlen(line));

		if (!text_equal(json_get_text(wanted, name), json_get_text(got, name)))
			return error_set(
				err, FAULT_INPUT,
				"the suite requires %s, which the small config cannot take: "
				"this Linux lacks it, or it depends on other options. "
				"Require those too, or give --config",
				line);
	}
	return 0;
}

int linux_default_config(struct builds *builds, const struct request *request, const char *commit,
			 struct buf *config, struct error *err)
{
	auto_free char *cache = path_under(builds->root, "configs");
	auto_free char *identity = NULL, *name = NULL, *path = NULL;
	auto_strv required = { 0 }, options = { 0 };
	auto_buf wanted = { 0 };

	if (target_kind_of(builds->side)->installs)
		return target_read_config(builds->side, config, err);
	if (list_wanted(builds, request, commit, &required, &options, err))
		return -1;
	buf_puts(&wanted, small_config);
	for (size_t i = 0; i < options.count; i++)
		buf_printf(&wanted, "%s\n", options.items[i]);
	identity = xasprintf("%s %s %s", commit, builds->key, wanted.data);
	name = short_hash(identity);
	path = path_under(cache, name);
	if (file_read(path, KCONFIG_MAX_BYTES, config) &&
	    (configure(builds, commit, small_script, &wanted, config, err) ||
	     work_write(cache, name, config, err)))
		return -1;
	return check_required(&required, config, err);
}

/* These say what the toolchain is and can do. Nobody chose them, so they are listed last. */
static bool is_of_toolchain(const char *name)
{
	static const char *const prefixes[] = { "CC_",	"GCC_",	  "CLANG_",  "AS_",   "LD_",
						"LLD_", "RUSTC_", "PAHOLE_", "TOOLS_" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (text_after(name + strlen("CONFIG_"), prefixes[i]))
			return true;
	}
	return false;
}

json_t *linux_config_changes(const struct buf *given, const char *image)
{
	auto_free char *path = xasprintf("%s.config", image);
	/* A defconfig leaves the rest to olddefconfig on purpose. */
	bool is_whole = strstr(buf_str(given), "Automatically generated") != NULL;
	json_auto_t *before = kconfig_parse(given->data, given->len);
	json_auto_t *after = NULL, *both = json_object();
	auto_strv names = { 0 }, chosen = { 0 }, probed = { 0 };
	auto_buf built = { 0 };

	file_read(path, KCONFIG_MAX_BYTES, &built);
	after = kconfig_parse(built.data, built.len);
	json_object_update(both, before);
	json_object_update(both, after);
	json_keys_to_strv(both, &names);
	for (size_t i = 0; i < names.count; i++) {
		const char *name = names.items[i];
		const char *was = json_get_text(before, name), *is = json_get_text(after, name);
		auto_free char *unset = xasprintf("# %s is not set", name);

		if (text_equal(was, is) || !(was || is_whole || strstr(buf_str(given), unset)))
			continue;
		strv_take(is_of_toolchain(name) ? &probed : &chosen, xasprintf("%s: %s -> %s", name,
									       !was   ? "n"
									       : *was ? was
										      : "\"\"",
									       !is   ? "n"
									       : *is ? is
										     : "\"\""));
	}
	strv_extend(&chosen, &probed);
	return json_from_strv(&chosen);
}
