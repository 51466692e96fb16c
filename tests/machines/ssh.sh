# shellcheck shell=bash disable=SC2016 # variables in single quotes are jq's, or the guest's
# Installing kernels over ssh, in a machine that really reboots.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

# compare_kernels WAY OPTION...: the workload fails unless it sees the side's own modules.
compare_kernels() {
	local old new side
	kernel_options 6.1 && old=("${kernel[@]}")
	kernel_options 6.12 && new=("${kernel[@]}")
	[[ $1 == kexec ]] || new+=(--initrd "$(default_initrd)") # for speed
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

test_two_kernels_by_kexec_and_sudo() {
	start_machine
	compare_kernels kexec --ssh admin@box --via kexec
}

test_two_kernels_by_grub() {
	start_machine
	ssh box 'printf "# mine, without a newline" >/boot/grub/custom.cfg'
	expect_status 3 kgauge run --ssh guest@box --kernel "$(kernel_image 6.1)" -- true
	expect_in stderr 'installing a kernel needs root'
	compare_kernels grub --ssh box
}

test_two_kernels_by_systemd_boot() {
	start_machine uefi
	compare_kernels systemd-boot --ssh box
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
