# shellcheck shell=bash disable=SC2016 # variables in single quotes are jq's, or the guest's
# Installing kernels over ssh, in a machine that really reboots. CI runs the test_core_* ones.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

QUICK=(--boots 1 --rounds 2 --warmup 0 --settle 0)

# kernel_options NAME: sets the array `kernel`. 6.12 has the release of the machine's own kernel.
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

# compare_kernels WAY OPTION...: the workload fails unless it sees the side's own modules.
compare_kernels() {
	local old new side
	kernel_options 6.1 && old=("${kernel[@]}")
	kernel_options 6.12 && new=("${kernel[@]}")
	machine_state >before
	expect_status 0 kgauge ab "${QUICK[@]}" "${@:2}" --format json \
		--side 6.1 "${old[@]}" --side 6.12 "${new[@]}" -- \
		sh -c 'cd "/lib/modules/$(uname -r)/kernel" && [ -d drivers/block ] && [ ! -d crypto ]'
	expect_json stdout '.rows[0] | .side == "6.12", .failed == 0, .baseline > 0, .value > 0'
	for side in 6.1 6.12; do
		expect_status 0 kgauge show $side --format json
		expect_json stdout '.kernel.release == $release, .side.via == $way, .host.name == "box"' \
			--arg release "$(kernel_release $side)" --arg way "$1"
		jq .conditions.cmdline stdout >>cmdlines
	done
	expect_equal "$(uniq cmdlines | wc -l)" 1
	expect_as_before
}

test_core_two_kernels_by_kexec_and_sudo() {
	start_machine
	compare_kernels kexec --ssh admin@box --via kexec
}

test_two_kernels_by_grub() {
	start_machine
	ssh box 'printf "# mine, without a newline" >/boot/grub/custom.cfg'
	compare_kernels grub --ssh box --boots 2
}

test_two_kernels_by_systemd_boot() {
	start_machine uefi
	compare_kernels systemd-boot --ssh box
}

# survive REASON APPEND OPTION...: a side with those kernel parameters fails, and the other does not.
survive() {
	kernel_options 6.12
	machine_state >before
	expect_status 1 kgauge ab "${QUICK[@]}" --ssh box "${kernel[@]}" "${@:3}" \
		--side good --side bad --append "$2" -- true
	expect_log "$1"
	expect_status 0 kgauge show good --format json
	expect_json stdout '[.series[0].samples[].status] == ["ok", "ok"]'
	expect_status 0 kgauge show bad --format json
	expect_json stdout '[.boots[].failed] == [true], ([.series[].samples[] | select(.status == "ok")] == [])'
	expect_as_before
}

test_core_a_panic_under_grub_is_survived() {
	start_machine
	survive 'fell back to its default kernel' 'rdinit=/bin/false' --initrd "$(default_initrd)"
	expect_in "$MACHINE/console" 'Kernel panic'
}

default_initrd() {
	ssh box 'cat /boot/initrd.img-*' >initrd
	echo initrd
}

# Without a reboot after it, a panic is a hang before any program has run.
test_an_early_hang_is_ended_by_a_power_cycle() {
	start_machine
	survive 'so --power-cycle ran' 'rdinit=/bin/false panic=0' --initrd "$(default_initrd)" \
		--via kexec --boot-timeout "$BOOT_SECONDS" --power-cycle power-cycle
	[[ -s $MACHINE/power-cycles ]]
}

# fail_alone OPTION...: a campaign of one boot, which fails.
fail_alone() {
	kernel_options 6.12
	machine_state >before
	expect_status 1 kgauge run "${QUICK[@]}" --ssh box "${kernel[@]}" --initrd "$(default_initrd)" \
		--boot-timeout "$BOOT_SECONDS" "$@"
	expect_as_before
}

test_a_kernel_without_a_network_leaves_by_itself() {
	start_machine
	fail_alone --via kexec --append systemd.mask=network.service -- true
	expect_log 'fell back to its default kernel'
	expect_log 'Kernel command line: kgauge.once'
}

test_a_hang_under_the_workload_is_ended_by_the_watchdog() {
	start_machine bios -device i6300esb
	fail_alone --via kexec -- sh -c 'echo 0 >/proc/sys/kernel/panic; echo c >/proc/sysrq-trigger'
	expect_log 'crashed or hung'
}

test_pstore_tells_of_a_panic() {
	start_machine uefi
	ssh box 'echo efi_pstore >>/etc/modules'
	fail_alone -- sh -c 'echo c >/proc/sysrq-trigger'
	expect_log 'Kernel panic - not syncing: sysrq triggered crash'
}

test_a_killed_campaign_holds_the_machine_until_it_is_abandoned() {
	local campaign
	start_machine
	kernel_options 6.12
	machine_state >before
	kgauge run "${QUICK[@]}" --ssh box "${kernel[@]}" --initrd "$(default_initrd)" --via kexec -- \
		sh -c 'touch /run/measuring; sleep 1000' &
	campaign=$!
	WAIT_SECONDS=600 wait_until ssh -o ConnectTimeout=5 box test -e /run/measuring
	expect_status 3 kgauge run --ssh box "${kernel[@]}" -- true
	expect_in stderr "another kgauge (pid $campaign "
	kill -KILL $campaign
	wait $campaign || true
	expect_status 0 kgauge doctor --ssh box
	expect_in stdout 'an unfinished campaign'
	expect_status 0 kgauge resume last --abandon
	expect_as_before
}

run_tests
