# shellcheck shell=bash
# Tests on a whole Debian machine in QEMU, which really reboots. They source this.
#
#   start_machine [bios|uefi] [QEMU_OPTION...]
#
# boots a fresh copy of the disk of scripts/make-machine, through GRUB or systemd-boot, into
# Debian's 6.12. `ssh box` is then root there, `admin@box` has sudo and `guest@box` has not.
# `power-cycle` resets it, and $MACHINE/console is its serial console. Its port is forwarded from
# 127.0.0.1 only, it reaches no network, and it ends with the test.

# shellcheck source=../kernels/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../kernels/lib.sh"

# Enough for an emulated boot on a busy machine. Tests of hangs wait this long.
export BOOT_SECONDS=${BOOT_SECONDS:-120}

# ssh finds its config through the password file, not $HOME, so it is wrapped.
write_machine_commands() {
	local image=$1 port=$2
	cat >"$MACHINE/config" <<-END
		Host box
		HostName 127.0.0.1
		Port $port
		User root
		HostKeyAlias box
		IdentityFile "$image/key"
		IdentitiesOnly yes
		IdentityAgent none
		UserKnownHostsFile "$image/known_hosts"
		StrictHostKeyChecking yes
		UpdateHostKeys no
	END
	printf '#!/bin/sh\nexec %q -F %q "$@"\n' "$(command -v ssh)" "$MACHINE/config" >"$MACHINE/bin/ssh"
	printf '#!/bin/sh\necho system_reset | tee -a %q >%q\n' "$MACHINE/power-cycles" \
		"$MACHINE/monitor.in" >"$MACHINE/bin/power-cycle"
	chmod +x "$MACHINE"/bin/*
	PATH=$MACHINE/bin:$PATH
}

machine_answers() {
	ssh -o BatchMode=yes -o ConnectTimeout=5 box true 2>/dev/null
}

start_machine() {
	local image firmware=()
	image=$(KGAUGE_CACHE=$KERNEL_CACHE "$SOURCE/scripts/make-machine") || fail "cannot build the disk"
	# shellcheck disable=SC2031 # tests run in the subshell that sets it
	MACHINE=$SCRATCH/machine
	mkdir -p "$MACHINE/bin"
	if [[ ${1:-bios} == uefi ]]; then
		cp /usr/share/OVMF/OVMF_VARS.fd "$MACHINE/variables"
		firmware=(-drive "if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/OVMF_CODE.fd"
			-drive "if=pflash,format=raw,file=$MACHINE/variables")
	fi
	qemu-img create -q -f qcow2 -F qcow2 -b "$image/disk.qcow2" "$MACHINE/disk.qcow2"
	mkfifo "$MACHINE/monitor.in"
	touch "$MACHINE/monitor.out" "$MACHINE/power-cycles"
	qemu-system-x86_64 -accel tcg,thread=single,tb-size=256 -cpu qemu64,+rdrand,-svm -m 768M \
		-nodefaults -display none "${firmware[@]}" -drive "file=$MACHINE/disk.qcow2,if=virtio,cache=unsafe" \
		-netdev user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:0-:22 \
		-device virtio-net-pci,netdev=net,romfile= \
		-serial "file:$MACHINE/console" -monitor "pipe:$MACHINE/monitor" "${@:2}" &
	echo 'info usernet' >"$MACHINE/monitor.in"
	wait_until grep -q 'HOST_FORWARD.* 22 ' "$MACHINE/monitor.out"
	write_machine_commands "$image" "$(awk '/HOST_FORWARD/ { print $4 }' "$MACHINE/monitor.out")"
	WAIT_SECONDS=600 wait_until machine_answers
}

# small_modules KERNEL: copies the few modules that this machine needs, without their index, to
# ./KERNEL-modules. All of them would take an emulated machine long to unpack.
small_modules() {
	local to=$PWD/$1-modules
	mkdir "$to"
	(cd "$(kernel_dir "$1")/modules" && find modules.{builtin,order} kernel -regextype egrep -regex \
		'modules.*|.*/(virtio(_(ring|pci.*|blk|net))?|(net_)?failover|watchdog|softdog|i6300esb|v?fat|nls_(ascii|cp437)|autofs4|efivarfs|efi-pstore)\.ko.*' \
		-exec cp --parents -t "$to" {} +)
}

# Prints all that must be the same after a campaign as before it. Contents count, but for modules.
machine_state() {
	ssh box 'cat /proc/cmdline /sys/kernel/kexec_loaded; uname -rv; ls -A /
		find /boot /efi/ /lib/modules/ /etc/systemd /var/lib -path /var/lib/systemd -prune -o \
			-path /var/lib/dpkg -prune -o -path /var/lib/sudo -prune -o \
			-type d -print -o -printf "%p %s %l\n" | sort
		find /boot/grub /efi/ -name "*.cfg" -o -name grubenv -o -name "*.conf" | sort | xargs md5sum
		find /sys/firmware -name "LoaderEntry[DO]*"; ls -A /tmp /var/tmp | grep kgauge || true'
}

# shellcheck disable=SC2034 # for the tests
QUICK=(--boots 1 --rounds 2 --warmup 0 --settle 0)

# kernel_options NAME: sets the array `kernel`. 6.12 has the release of the machine's own kernel.
# shellcheck disable=SC2034
kernel_options() {
	[[ -d $1-modules ]] || small_modules "$1"
	kernel=(--kernel "$(kernel_image "$1")" --modules "$1-modules")
}

expect_as_before() {
	machine_state >after
	diff before after || fail "the machine is not as it was"
}

expect_log() {
	find results -name '*boot.txt*' -exec zcat -f {} + >logs
	expect_in logs "$1"
}

# Copies the machine's own, which suits 6.12 and saves making one.
default_initrd() {
	ssh box 'cat /boot/initrd.img-*' >initrd
	echo initrd
}
