#!/usr/bin/env bash
# A kgauge inside a guest, with its store on a disk image: the power fails, and the clock is stepped.
# shellcheck disable=SC2016 # the guest's shell and jq expand these
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=ssh_guest.bash
source "$(dirname "$0")/ssh_guest.bash"

GUEST_MODULES=(virtio_pci virtio_blk crc32c)
PATH=$PATH:/usr/sbin:/sbin

# The guest runs the script on standard input, in its disk.
build_initrd() {
	mkdir -p root/{bin,dev,disk,proc,run,sys,tmp,opt}
	copy_program root busybox
	copy_modules root 6.12
	kgauge bundle -o bundle.tar.gz >/dev/null
	tar -xzf bundle.tar.gz -C root/opt --strip-components 1
	cat >root/init <<-'END'
		#!/bin/busybox sh
		/bin/busybox --install -s /bin
		mount -t proc proc /proc
		mount -t sysfs sysfs /sys
		mount -t devtmpfs devtmpfs /dev
		for module in /modules/*/*; do insmod $module; done
		mount -t ext4 /dev/vda /disk && cd /disk && PATH=/opt:/opt/bin:/bin sh -e /script && echo script done
		cd / && umount /disk
		poweroff -f
	END
	chmod +x root/init
	cat >root/script
	(cd root && find . | busybox cpio -o -H newc -R 0:0 2>/dev/null) >initrd
	truncate -s 64M disk.img
	mke2fs -q -t ext4 disk.img
}

boot() {
	: >console
	qemu-system-x86_64 -accel tcg,thread=single -m 384 -smp 1 -cpu qemu64,+rdrand -nodefaults \
		-display none -no-reboot -kernel "$(kernel_image 6.12)" -initrd initrd \
		-append 'console=ttyS0 quiet panic=-1' -serial file:console \
		-drive file=disk.img,format=raw,if=virtio &
	qemu=$!
}

has_said() {
	grep -q "$1" console || { ! kill -0 "$qemu" 2>/dev/null && ! grep -q "$1" console &&
		fail "the guest ended"$'\n'"$(tail -n 40 console)"; }
}

finish_and_copy_the_disk() {
	wait_until has_said 'script done'
	wait "$qemu"
	debugfs -R 'rdump / .' disk.img 2>/dev/null
}

# Call 4 lasts over a second, so the four so far are due on the disk. Calls 5 and 6 may be lost.
test_a_power_cut_costs_at_most_a_second_of_samples() {
	build_initrd <<-'END'
		if [ -e results ]; then
			kgauge show last --format json >after-cut.json
			cp -r results/*/*/artifacts after-cut
			echo 100 >/tmp/calls
			exec kgauge resume last --format json >resumed.json
		fi
		echo 0 >/tmp/calls
		kgauge run -n 9 --warmup 0 -- sh -c 'read n </tmp/calls; n=$((n + 1)); echo $n >/tmp/calls
			echo call $n; [ $n != 4 ] || sleep 1.1; [ $n != 7 ] || { echo cut now >/dev/console; sleep 600; }'
	END
	boot
	wait_until has_said 'cut now'
	kill -KILL "$qemu"
	wait "$qemu" || true
	boot
	finish_and_copy_the_disk
	expect_json after-cut.json '.status == "interrupted", [.series[0].samples[:4][].round] == [0, 1, 2, 3]'
	expect_equal "$(cat after-cut/s0-r[0-3]-stdout.txt | xargs)" "call 1 call 2 call 3 call 4"
	expect_json resumed.json '.status == "complete", (.series[0].samples |
		map(.round) == [range(9)], (map(.boot_id) | unique | length) == 2,
		.[:4] == $before[0].series[0].samples[:4])' --slurpfile before after-cut.json
}

# The first call of each run steps the clock by a year or more, past any time-out and budget.
test_clock_steps_change_no_duration_and_no_order() {
	build_initrd <<-'END'
		step='[ -e /tmp/$0 ] || { touch /tmp/$0; date -s @$0; }'
		date -s @1800000000
		kgauge run -n 3 --warmup 0 --timeout 1h --label forwards -- sh -c "$step" 1900000000
		kgauge run -n 3 --warmup 0 --label backwards -- sh -c "$step" 1700000000
		kgauge run --warmup 0 --precision 0.0001 --budget 2s --label budget -- sh -c "$step" 1600000000 2>budget.txt
		for name in last~2 last~1 last; do kgauge show $name --format json; done >runs
	END
	boot
	finish_and_copy_the_disk
	jq -s . runs >runs.json
	expect_json runs.json 'map(.label) == ["forwards", "backwards", "budget"], .[2].started < 1.8e9,
		(.[].series[0].samples | map(.started) == (map(.started) | unique),
			all(.status == "ok" and .metrics.wall_time > 0 and .metrics.wall_time < 3600))'
	expect_in budget.txt "the budget of 2"
}

run_tests
