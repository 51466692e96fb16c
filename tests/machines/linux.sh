#!/usr/bin/env bash
# Debian's Linux source, which kgauge configures, builds and boots. The first run builds three small
# kernels, of 10 to 20 CPU minutes each; the source and the builds are then kept in the cache.
# shellcheck disable=SC2016 # jq expands these
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=../support/commits.sh
source "$SOURCE/tests/support/commits.sh"

LINUX=${KERNEL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kgauge}/linux
HACKBENCH=(quick --only hackbench --set groups=1 --set loops=30 --set ipc=pipe)

fetch_source() {
	[[ ! -e $LINUX/repo ]] || return 0
	apt-get download -qq linux-source-6.12
	dpkg-deb --fsys-tarfile linux-source-*.deb | tar -xO --wildcards '*/linux-source-*.tar.xz' | tar -xJ
	git init -q -b master linux-source-6.12
	git -C linux-source-6.12 -c core.compression=1 add -f -A
	git -C linux-source-6.12 -c gc.auto=0 commit -qm "Linux 6.12 from Debian"
	mkdir -p "$LINUX"
	mv linux-source-6.12 "$LINUX/repo"
}

# edit SUBJECT SED_SCRIPT: a commit to ./repo that changes kernel/sched/core.c.
edit() {
	sed -i "$2" repo/kernel/sched/core.c
	git -C repo commit -qam "$1"
}

# ./repo, whose branch `planted` has a comment, a delay in try_to_wake_up(), and another comment.
plant() {
	"$SOURCE/scripts/install-deps" linux
	fetch_source
	git clone -q --shared --sparse -b master "$LINUX/repo" repo
	git -C repo sparse-checkout set kernel/sched
	git -C repo checkout -qb planted
	edit "sched: Comment on a wake-up" 's|^int wake_up_process(|/* From any context. */\n&|'
	edit "sched: Back off before a wake-up" 's|^#include <linux/delayacct.h>|#include <linux/delay.h>\n&|
		/^int try_to_wake_up(/,/^$/s|^$|\n\tudelay(200);|'
	edit "sched: Comment on a new task" 's|^void wake_up_new_task(|/* Once for each task. */\n&|'
}

test_series_names_the_planted_slowdown() {
	plant
	git -C repo format-patch --base=master --stdout master >three.mbox
	expect_status 0 kgauge series "${HACKBENCH[@]}" -n 2 --repo repo --work "$LINUX/small" \
		--patches three.mbox --format cover
	expect_in stdout 'Patch 2 of 3 made the change ("sched: Back off before a wake-up").'
	expect_in stdout 'Patches 1, 3: not measured, as the kernel is unchanged'
	expect_in stdout ' worse'
}

test_what_the_suite_requires_is_built() {
	plant
	jq -n '{requires: {modules: ["msr"], config: ["CONFIG_HZ_1000"]}, cases: [{name: "loaded",
		command: ["grep", "-q", "^msr ", "/proc/modules"]}]}' >suite.json
	expect_status 0 kgauge run suite.json -n 1 --boots 1 --repo repo --rev master \
		--work "$LINUX/modular" --format json
	expect_json stdout '[.series[].samples[].status] == ["ok"]'
}

# configure FILE FRAGMENT...: the small config, with the fragments.
configure() {
	local fragment
	make -s -C "$LINUX/repo" O="$PWD/out" tinyconfig >/dev/null
	for fragment in "$SOURCE/docs/small-kernel.config" "${@:2}"; do
		cat "$fragment" >>out/.config
		make -s -C out olddefconfig >/dev/null 2>&1
	done
	cp out/.config "$1"
}

test_bisect_finds_the_planted_option() {
	plant
	git -C repo checkout -qb optional master
	printf '\nconfig WAKE_BACKOFF\n\tbool "Back off before a wake-up"\n' >>repo/kernel/Kconfig.preempt
	edit "sched: Optionally back off" 's|^#include <linux/delayacct.h>|#include <linux/delay.h>\n&|
		/^int try_to_wake_up(/,/^$/s|^$|\n\tif (IS_ENABLED(CONFIG_WAKE_BACKOFF))\n\t\tudelay(200);|'
	configure good.config
	{ cat good.config; printf 'CONFIG_%s=y\n' CRC4 CRC7 CRC8 WAKE_BACKOFF X86_CPUID X86_MSR; } >bad.config
	expect_status 0 kgauge bisect "${HACKBENCH[@]}" -n 2 --repo repo --work "$LINUX/small" --rev optional \
		--good-config good.config --bad-config bad.config --format json
	expect_json stdout '.options == ["CONFIG_WAKE_BACKOFF"] and .confirmed'
}

# kgauge takes the host's own config, which is swapped for one that builds in minutes.
test_bisect_with_real_reboots_finds_the_planted_slowdown() {
	plant
	printf '%s\n' CONFIG_MODULES=y CONFIG_X86_MSR=m >modular
	configure host.config "$SOURCE/tests/machines/guest.config" modular
	start_machine bios
	ssh box 'cat >"/boot/config-$(uname -r)"' <host.config
	machine_state >before
	expect_status 0 kgauge bisect "${HACKBENCH[@]}" -n 2 --repo repo --work "$LINUX/machine" \
		--good master --bad planted --ssh box --via kexec --settle 0 --format json
	expect_culprit planted~1
	machine_state | diff before -
}

run_tests
