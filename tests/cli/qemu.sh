#!/usr/bin/env bash
# --kernel without a boot: made-up images, and a stand-in for QEMU that replays a console.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

poke() {
	printf '%b' "$3" | dd of="$1" bs=1 seek=$(($2)) conv=notrunc status=none
}

# make_image FILE [BANNER]: a boot header by Documentation/arch/x86/boot.rst, and no kernel.
make_image() {
	mkdir -p "$(dirname "$1")"
	head -c 8192 /dev/zero >"$1"
	poke "$1" 0x1f1 '\x07'
	poke "$1" 0x1f4 '\x00\x01'
	poke "$1" 0x1fe '\x55\xaa'
	poke "$1" 0x202 'HdrS\x0f\x02'
	poke "$1" 0x20e '\x00\x04'
	poke "$1" 0x236 '\x01\x00\xff\x07'
	poke "$1" 0x600 "${2:-6.12.5 (build@box) #1 SMP}"
}

# make_config FILE VERSION [OPTION_TO_LEAVE_OUT]
make_config() {
	{
		echo "# Linux/x86 $2 Kernel Configuration"
		printf 'CONFIG_%s=y\n' X86_64 BLK_DEV_INITRD BINFMT_ELF BINFMT_SCRIPT TTY SERIAL_8250 \
			SERIAL_8250_CONSOLE PROC_FS SYSFS
		echo CONFIG_NR_CPUS=4
	} | grep -v "CONFIG_${3:-NONE}=" >"$1"
}

# fake_qemu SCRIPT: runs the script in place of a boot. ./arguments has the command line.
fake_qemu() {
	command -v busybox >/dev/null || skip "no busybox"
	mkdir -p bin
	cat >bin/qemu-system-x86_64 <<END
#!/bin/sh
case "\$*" in
--version) echo 'QEMU emulator version 1.2.3'; exit ;;
*-monitor*) ${REHEARSAL:-exit} ;;
esac
echo "\$*" >'$PWD/arguments'
$1
END
	chmod +x bin/qemu-system-x86_64
	PATH=$PWD/bin:$PATH
}

# refused STATUS TEXT OPTION...
refused() {
	expect_status "$1" kgauge run "${@:3}" -- true
	expect_in stderr "$2"
}

test_files_that_are_no_kernel_are_named() {
	refused 2 "--kernel 'absent': No such file" --kernel absent
	refused 2 'a directory' --kernel .
	mkfifo fifo
	refused 2 'no regular file' --kernel fifo
	: >empty
	refused 2 'it is empty' --kernel empty
	seq 1000 >text
	refused 2 'no x86 boot header' --kernel text
	refused 2 'vmlinux' --kernel "$BUILD/kgauge"
	expect_in stderr arch/x86/boot/bzImage
	cp text Image
	poke Image 0x38 ARMd
	refused 2 'an arm64 kernel' --kernel Image
	make_image whole
	head -c 5000 whole >part
	refused 2 'cut short, at 5000 of 8192 bytes' --kernel part
	poke whole 0x236 '\x00'
	refused 2 '32-bit' --kernel whole
}

test_bad_shapes_are_refused() {
	local spec
	make_image k
	for spec in 0 256 two 2,3 ',' -1 4,cores=; do
		refused 2 "--smp '$spec'" --kernel k --smp "$spec"
	done
	refused 2 "did you mean 'sockets'" --kernel k --smp 4,socket=2
	refused 2 '6 CPUs do not fit a topology of 8' --kernel k --smp 6,sockets=2,cores=2,threads=2
	refused 2 'the limit is 255' --kernel k --smp sockets=200,cores=200
	refused 2 'NUMA node' --kernel k --smp 3 --numa 2
	refused 2 'NUMA nodes' --kernel k --smp 4,sockets=1 --numa 2
	for spec in 0 65 2x x2 9x9 2x2x2; do
		refused 2 "--numa '$spec'" --kernel k --numa "$spec"
	done
	for spec in 0 lots 1K 5T G; do
		refused 2 "--memory '$spec'" --kernel k --memory "$spec"
	done
	refused 2 "leave out 'rdinit=/bin/sh'" --kernel k --append 'quiet rdinit=/bin/sh'
	refused 2 'limit is 2047' --kernel k --append "$(printf '%2000s' x)"
	fake_qemu exit
	refused 2 "--memory '16M' is too little" --kernel k --memory 16M
}

test_shape_reaches_qemu() {
	make_image k
	fake_qemu exit
	expect_status 3 kgauge run --kernel k --smp 16,threads=2 --numa 2x2 --memory 1.5G \
		--append 'a=1 b' -- true
	expect_in arguments '-smp cpus=16,maxcpus=16,sockets=4,cores=2,threads=2 -m 1536M'
	expect_in arguments 'size=384M -numa node,nodeid=3,memdev=node3,cpus=12-15'
	expect_in arguments 'src=2,dst=3,val=20'
	expect_in arguments 'src=1,dst=2,val=32'
	expect_in arguments ' a=1 b -chardev'
	expect_in arguments '-nic none'
}

test_config_refuses_a_kernel_before_it_boots() {
	local option
	make_image k
	for option in SERIAL_8250_CONSOLE BLK_DEV_INITRD BINFMT_ELF; do
		make_config .config 6.12.5 $option
		refused 3 "build it with CONFIG_$option=y" --kernel k
	done
	make_config .config 6.12.5
	refused 3 'CONFIG_NR_CPUS=4' --kernel k --smp 6
	refused 3 'CONFIG_NUMA=y' --kernel k --numa 2
}

test_config_is_found_in_each_place() {
	local place
	make_image tree/arch/x86/boot/bzImage
	ln -s tree/arch/x86/boot/bzImage link
	for place in arch/x86/boot/{bzImage.config,config-6.12.5,config,.config} .config; do
		make_config "tree/$place" 6.12.5 TTY
		touch tree/arch/x86/boot/bzImage
		refused 3 CONFIG_TTY=y --kernel link
		expect_in stderr 'by its config'
		rm "tree/$place"
	done
}

test_config_of_another_kernel_is_passed_over() {
	fake_qemu exit
	make_image a/bzImage
	make_config a/.config 6.12.50 TTY
	refused 3 'is for another version' --kernel a/bzImage
	expect_not_in stderr 'by its config'

	make_config a/.config 6.12.5 TTY
	make_image a/patched '6.12.5 (build@box) #2 SMP'
	refused 3 'may belong to another image' --kernel a/bzImage

	make_image a/arch/x86/boot/bzImage '6.12.5 (build@box) #2 SMP'
	refused 3 'belongs to another build' --kernel a/bzImage
	refused 3 'by its config' --kernel a/patched
	touch -d '1 hour ago' a/arch/x86/boot/bzImage
	refused 3 'was changed after the image was built' --kernel a/arch/x86/boot/bzImage
}

test_qemu_that_is_missing_or_refuses() {
	make_image k
	[[ -e /usr/libexec/qemu-kvm ]] || {
		expect_status 3 env PATH=/nowhere "$BUILD/kgauge" run --kernel k -- /bin/true
		expect_in stderr 'qemu-system-x86_64, which is not in PATH'
	}
	REHEARSAL='echo "qemu: dies not supported" >&2; exit 1' fake_qemu exit
	refused 2 'qemu: dies not supported' --kernel k --smp 4,dies=2
	refused 3 'check the installation' --kernel k
}

test_kvm_is_used_if_it_works() {
	make_image k
	mkdir -p root/dev root/proc
	touch root/dev/kvm
	export KGAUGE_SYSROOT=$PWD/root
	fake_qemu exit
	printf 'processor : 0\nflags : fpu svm_lock hypervisor\n' >root/proc/cpuinfo
	expect_status 3 kgauge run --kernel k -- true
	expect_in arguments '-accel tcg'
	printf 'processor : 0\nflags : fpu svm\n' >root/proc/cpuinfo
	KGAUGE_NO_KVM=1 expect_status 3 kgauge run --kernel k -- true
	expect_in arguments '-accel tcg'
	expect_status 3 kgauge run --kernel k -- true
	expect_in arguments '-accel kvm -cpu host'
	REHEARSAL='case "$*" in *"accel kvm"*) echo busy >&2; exit 1;; esac; exit' fake_qemu exit
	refused 3 'emulated, since QEMU fails with KVM' --kernel k
	expect_in arguments '-accel tcg,thread=single'
}

# console_means LINE CAUSE
console_means() {
	fake_qemu "echo '[    1.000000] $1'; seq 50"
	refused 3 "$2" --kernel k
	expect_in stderr "'$1'"
	expect_in stderr '  | 50'
}

test_console_names_the_cause() {
	local panic='Kernel panic - not syncing:'
	make_image k
	console_means "$panic Fatal exception" 'the kernel panicked'
	console_means "$panic VFS: Unable to mount root fs on unknown-block(0,0)" CONFIG_BLK_DEV_INITRD
	console_means "$panic System is deadlocked on memory" --memory
	console_means 'Failed to execute /init (error -8)' CONFIG_BINFMT_ELF
	console_means 'Warning: unable to open an initial console.' 'no serial console'
	console_means 'reboot: Power down' 'powered off without a result'
	fake_qemu 'kill -9 $$'
	refused 3 'QEMU itself ended, with signal 9' --kernel k
}

# tests/unit/test_wire.c has the guest that falls silent after some output.
test_silent_guest_is_ended() {
	make_image k
	fake_qemu 'exec sleep 100'
	MARK=$PWD refused 3 'no serial console' --kernel k --boot-timeout 0.3
	if grep -qsxzF "MARK=$PWD" /proc/[0-9]*/environ; then fail "QEMU outlived kgauge"; fi
}

test_an_option_of_another_kind_of_target_is_refused() {
	refused 2 "--smp '4' needs --kernel" --smp 4
	refused 2 "--append 'quiet' needs --kernel" --ssh box --append quiet --dry-run
	refused 2 "--boot 'true' needs --ssh" --kernel k --boot true
	refused 2 '--smp does not go with --ssh --kernel' --kernel k --ssh box --smp 2 --dry-run
	expect_status 2 kgauge ab --ssh box --dry-run --side a --side b --boot true -- true
	expect_in stderr "--side a: it has no --boot, so it would run on whichever kernel 'b' left on box"
}

test_doctor_lists_the_targets() {
	fake_qemu exit
	expect_status 0 kgauge doctor
	expect_in stdout Targets
	expect_in stdout 'version 1.2.3'
}

test_fetch_kernel_uses_its_cache() {
	mkdir -p 'my cache/6.1'
	KGAUGE_CACHE='my cache' expect_status 0 "$SOURCE/scripts/fetch-kernel" 6.1
	expect_equal "$(<stdout)" "$PWD/my cache/6.1"
	expect_status 2 "$SOURCE/scripts/fetch-kernel" 6.10
	expect_in stderr "'6.10'; choose from: 5.10, 6.1"
}

run_tests
