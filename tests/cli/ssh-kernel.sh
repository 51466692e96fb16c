#!/usr/bin/env bash
# shellcheck disable=SC2016 # variables in single quotes are jq's, or the host's
# --ssh --kernel on a host behind the mock ssh, whose system programs are stand-ins under its sysroot.
# tests/machines has real reboots.
# shellcheck source=tests/cli/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/support/hosts.sh
. "$SOURCE/tests/support/hosts.sh"

ROOT=$BOX/root
VERSION='#1 SMP Thu Jan 1'

poke() {
	printf '%b' "$3" | dd of="$1" bs=1 seek=$(($2)) conv=notrunc status=none
}

# make_image FILE RELEASE [CONFIG_LINE...]: a boot header, and in place of a kernel, 6.1's notes.
make_image() {
	local size
	head -c 4096 /dev/zero >"$1"
	gzip <"$FIXTURES/notes/6.1/sys-kernel-notes.bin" >>"$1"
	size=$(($(wc -c <"$1") - 4096))
	poke "$1" 0x1f1 '\x07'
	poke "$1" 0x202 'HdrS\x0f\x02'
	poke "$1" 0x20e '\x00\x04'
	poke "$1" 0x236 '\x01'
	poke "$1" 0x24c "$(printf '\\x%02x\\x%02x' $((size % 256)) $((size / 256)))"
	poke "$1" 0x600 "$2 (build@box) $VERSION"
	(($# == 2)) || printf 'CONFIG_%s\n' X86_64=y "${@:3}" >"$1.config"
}

program() {
	printf '#!/bin/sh\n%s\n' "$2" >"$ROOT/usr/bin/$1"
	chmod +x "$ROOT/usr/bin/$1"
}

# A host that GRUB has booted. A "reboot" follows next_entry, into the notes named in $BOX/notes.
make_box() {
	[[ $(uname -m) == x86_64 ]] || skip "the images are x86-64's"
	make_host box
	mkdir -p $ROOT/{run/systemd/system,etc/systemd/system,var/lib,lib/modules/5.10.0,boot/grub,usr/bin,proc/self}
	printf '#!/bin/sh\nexit 1\n' >$BOX/bin/sudo
	chmod +x $BOX/bin/sudo
	echo 'BOOT_IMAGE=/vmlinuz root=/dev/sda1 panic=0 quiet' | tee $BOX/cmdline >$ROOT/proc/cmdline
	echo "$VERSION" >$ROOT/proc/sys/kernel/version
	echo '/dev/sda1 / ext4 rw 0 0' >$ROOT/proc/self/mounts
	echo 0 >$ROOT/sys/kernel/kexec_loaded
	echo 'set default="${next_entry}"; source custom.cfg' >$ROOT/boot/grub/grub.cfg
	echo '# GRUB Environment Block' >$ROOT/boot/grub/grubenv
	echo 6.1 >$BOX/notes
	program cp 'exec /bin/cp "$@"'
	program kexec 'exit 1'
	program grub-mkrelpath 'echo /boot/grub'
	program grub-probe 'case $1 in *=abstraction) cat "$MOCK/layers" || true;; *=fs) echo ext2;; *) echo 1234;; esac'
	program grub-editenv 'sed -i /^next_entry=/d "$1"; [ "$2" = unset ] || echo "$3" >>"$1"'
	program systemctl '[ "$2" = reboot ] || { [ "$1" = daemon-reload ] && rm "$MOCK/fragile"; } || exit 0
		cd "$KGAUGE_SYSROOT"
		cp boot/grub/custom.cfg "$MOCK/entry"
		notes=5.10 release=5.10.0 cmdline=$(cat "$MOCK/cmdline")
		if grep -q next_entry=kgauge boot/grub/grubenv && [ ! -e "$MOCK/deaf" ]; then
			sed -i s/=kgauge/=/ boot/grub/grubenv
			grep -q doomed "$MOCK/entry" || notes=$(cat "$MOCK/notes") release=6.1.0 cmdline=kgauge.once
		fi
		cat "$FIXTURES/notes/$notes/sys-kernel-notes.bin" >sys/kernel/notes
		echo $release >proc/sys/kernel/osrelease
		echo "$cmdline" >proc/cmdline
		echo $notes >>"$MOCK/boots"
		echo "boot-$(wc -l <"$MOCK/boots")" >proc/sys/kernel/random/boot_id'
	make_image k 6.1.0
	box_state >before
}

box_state() {
	(cd $ROOT && find boot etc lib run var | sort && cat boot/grub/grubenv proc/cmdline)
}

expect_as_before() {
	box_state >after
	diff before after || fail "the host is not as it was"
}

# refused STATUS TEXT OPTION...
refused() {
	expect_status "$1" kgauge run --ssh box "${@:3}" -- true
	expect_in stderr "$2"
	expect_as_before
}

boot_once() {
	expect_status "$1" kgauge run --ssh box --kernel k --boots 1 -n 1 --warmup 0 --settle 0 "${@:2}" -- true
	expect_as_before
}

test_a_kernel_boots_once_and_is_removed() {
	make_box
	boot_once 0
	expect_equal "$(xargs <$BOX/boots)" '6.1 5.10'
	expect_status 0 kgauge show last --format json
	expect_json stdout '.side.via == "grub", .kernel.release == "6.1.0"'
}

test_another_build_is_a_failed_boot() {
	make_box
	echo 6.12 >$BOX/notes
	boot_once 1
	expect_in stderr 'which is not this build of 6.1.0'
}

# With this seed the last side boots first.
test_only_a_boot_from_the_default_kernel_counts_as_failed() {
	make_box
	expect_status 1 kgauge ab --ssh box --kernel k --boots 1 --rounds 2 --warmup 0 --settle 0 --seed 1 \
		--side bad --append doomed --side good -- true
	expect_in stderr 'trying again from the default kernel'
	expect_not_in stdout 'unknown host'
	expect_not_in stdout 'configs are unknown'
	expect_equal "$(xargs <$BOX/boots)" '6.1 5.10 5.10'
	expect_as_before
}

test_a_crash_just_after_the_check_gives_no_samples_of_the_default_kernel() {
	make_box
	program modprobe 'exit 0'
	touch $BOX/fragile
	mkdir -p $ROOT/sys/fs/pstore
	echo 'Kernel panic' >$ROOT/sys/fs/pstore/dmesg-efi-01
	seq 100 >$ROOT/sys/fs/pstore/dmesg-efi-02
	touch -d tomorrow $ROOT/sys/fs/pstore/*
	boot_once 1
	expect_in stderr '6.1.0 crashed or hung'
	expect_in stderr '| Kernel panic'
}

test_a_loader_that_ignores_the_entry_is_not_the_kernels_fault() {
	make_box
	touch $BOX/deaf
	boot_once 3 --append "a=\"b c\" \$d;'e"
	expect_in stderr 'ignored the one-time entry'
	expect_in $BOX/entry "'root=/dev/sda1' 'quiet' 'a=b c' '\$d;'\\''e'; then"
}

test_the_plan_avoids_an_entry_that_would_stick() {
	make_box
	echo lvm >$BOX/layers
	expect_status 0 kgauge run --ssh box --kernel k --dry-run -- true
	expect_in stdout 'reboot by kexec with: kgauge.once panic=5'
	expect_not_in stdout grubenv
	refused 3 'grubenv is on lvm, where GRUB cannot write' --kernel k --via grub
	echo 'none [integrity]' | install -D /dev/stdin $ROOT/sys/kernel/security/lockdown
	refused 3 'is locked down' --kernel k
}

test_a_kernel_that_could_not_boot_is_refused() {
	make_box
	make_image modular 6.1.0 EXT4_FS=m
	refused 3 'as it has CONFIG_EXT4_FS=m; give its --modules' --kernel modular
	make_image odd ../6.1.0
	refused 2 'is not fit for a path' --kernel odd
	expect_status 2 kgauge ab --ssh box --kernel k --side a --via grub --side b --via kexec -- true
	expect_in stderr 'give them the same'
	mkdir -p $ROOT/sys/firmware/efi/efivars
	printf '..systemd-boot' | iconv -t UTF-16LE \
		>$ROOT/sys/firmware/efi/efivars/LoaderInfo-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f
	program bootctl 'echo /boot'
	refused 3 'CONFIG_EFI_STUB=y' --kernel k
}

run_tests_overlapped
