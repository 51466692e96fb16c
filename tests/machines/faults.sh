# shellcheck shell=bash disable=SC2016 # variables in single quotes are jq's, or the guest's
# Test kernels that panic or hang, and getting the machine back. CI runs the test_core_* ones.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

# With this seed the bad side boots first.
test_core_the_campaign_goes_on_after_a_panic_under_grub() {
	start_machine
	kernel_options 6.12
	machine_state >before
	expect_status 1 kgauge ab "${QUICK[@]}" --seed 1 --ssh box "${kernel[@]}" --initrd "$(default_initrd)" \
		--side good --side bad --append rdinit=/bin/false -- true
	expect_not_in stderr 'trying again'
	expect_log 'fell back to its default kernel'
	expect_in "$MACHINE/console" 'Kernel panic'
	expect_status 0 kgauge show good --format json
	expect_json stdout '[.series[0].samples[].status] == ["ok", "ok"]'
	expect_status 0 kgauge show bad --format json
	expect_json stdout '[.boots[].failed] == [true], ([.series[].samples[] | select(.status == "ok")] == [])'
	expect_as_before
}

# fail_alone OPTION...: a campaign of one boot, which fails.
fail_alone() {
	kernel_options 6.12
	machine_state >before
	expect_status 1 kgauge run "${QUICK[@]}" --ssh box "${kernel[@]}" --initrd "$(default_initrd)" \
		--boot-timeout "$BOOT_SECONDS" "$@"
	expect_as_before
}

# Without a reboot after it, a panic is a hang before any program has run.
test_an_early_hang_is_ended_by_a_power_cycle() {
	start_machine
	fail_alone --via kexec --append 'rdinit=/bin/false panic=0' --power-cycle power-cycle -- true
	expect_log 'after a hang and --power-cycle'
	expect_equal "$(wc -l <"$MACHINE/power-cycles")" 1
}

test_a_kernel_without_a_network_leaves_by_itself() {
	start_machine
	fail_alone --via kexec --append systemd.mask=network.service -- true
	expect_log 'fell back to its default kernel'
	expect_log 'Kernel command line: kgauge.once'
}

test_a_hang_under_the_workload_is_ended_by_the_watchdog_and_kept_by_pstore() {
	start_machine uefi -device i6300esb
	ssh box 'echo efi_pstore >>/etc/modules'
	fail_alone -- sh -c 'echo 0 >/proc/sys/kernel/panic; echo c >/proc/sysrq-trigger'
	expect_log 'crashed or hung'
	expect_log 'Kernel panic - not syncing: sysrq triggered crash'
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

run_tests
