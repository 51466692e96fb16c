# shellcheck shell=bash
# Hosts behind the mock in fixtures/ssh, for the tests in tests/cli.

PATH=$FIXTURES/ssh:$PATH
BOX=hosts/box
# Compressing the bundle would cost more than all else in these tests.
export KGAUGE_NO_COMPRESSION=1

make_host() {
	local host=hosts/$1
	mkdir -p "$host"/{home,tmp,bin,root/proc/sys/kernel/random,root/sys/kernel}
	echo "$1" >"$host/root/proc/sys/kernel/hostname"
	echo 5.10.0 >"$host/root/proc/sys/kernel/osrelease"
	echo boot-0 >"$host/root/proc/sys/kernel/random/boot_id"
	cat "$FIXTURES/notes/5.10/sys-kernel-notes.bin" >"$host/root/sys/kernel/notes"
	cp "$FIXTURES/ssh/boot-into" "$host/home"
}

host_is_clean() {
	[[ -z $(ls -A $BOX/tmp) ]]
}
