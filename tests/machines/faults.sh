# shellcheck shell=bash disable=SC2016 # variables in single quotes are jq's, or the guest's
# Test kernels that panic or hang, and getting the machine back. CI runs the test_core_* ones.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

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

test_a_hang_before_the_login_is_ended_by_the_watchdog() {
	start_machine bios -device i6300esb
	ssh box 'mkdir /etc/systemd/system/ssh.service.d; cat >/etc/systemd/system/ssh.service.d/hang.conf' <<-'END'
		[Service]
		ExecStartPre=sh -c 'grep -q panic=0 /proc/cmdline || exit 0; sleep 10; echo c >/proc/sysrq-trigger'
	END
	fail_alone --via kexec --append panic=0 -- true
	expect_log 'fell back to its default kernel'
	expect_in "$MACHINE/console" 'end Kernel panic'
}

test_pstore_tells_of_a_panic() {
	start_machine uefi
	ssh box 'echo efi_pstore >>/etc/modules'
	fail_alone -- sh -c 'echo c >/proc/sysrq-trigger'
	expect_log 'Kernel panic - not syncing: sysrq triggered crash'
}

run_tests
