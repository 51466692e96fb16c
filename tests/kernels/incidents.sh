#!/usr/bin/env bash
# Incidents, input and modules on real kernels.
# shellcheck disable=SC2016 # the guest's shell and jq expand these
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

# in_guest KERNEL [OPTION...]: runs suite.json once.
in_guest() {
	expect_status 0 kgauge run suite.json -n 1 --warmup 0 --boots 1 --format json \
		--kernel "$(kernel_image "$1")" "${@:2}"
}

# expect_kinds JSON: each case's kinds of incident.
expect_kinds() {
	expect_json stdout '[.series[].samples[0] | .incidents // {} | keys] == $kinds' --argjson kinds "$1"
}

test_crash_oom_and_hotplug() {
	local kernel
	jq -n '{cases: [
		"sleep 9 & kill -KILL $!; wait; yes | head -n 1",
		"(sh -c \"kill -SEGV \\$\\$\"; true); true",
		"dd if=/dev/zero of=/dev/null bs=200M count=1; true",
		"echo 0 >/sys/devices/system/cpu/cpu1/online"] |
		to_entries | map({name: "case\(.key)", command: ["sh", "-c", .value]})}' >suite.json
	for kernel in 6.1 7.x; do
		in_guest $kernel --memory 256M
		expect_kinds '[[], ["crash"], ["oom"], ["conditions"]]'
	done
}

test_a_knob_that_takes_a_cpu_away_is_no_incident() {
	echo '{"cases": [{"name": "a", "command": ["true"]}, {"name": "b", "command": ["true"]}]}' >suite.json
	in_guest 6.12 --knob /sys/devices/system/cpu/cpu1/online=0 --knob sched_feat:HRTICK -m schedstat
	expect_kinds '[[], []]'
}

test_input_and_script_reach_a_guest_and_the_host_is_watched() {
	echo '[ "$(wc -l)" = 7 ]' >w.sh
	seq 7 | expect_status 0 kgauge run -n 2 --boots 1 --format json --kernel "$(kernel_image 6.12)" -- sh w.sh
	expect_json stdout '(.conditions | has("file.stdin"), has("file.w.sh")),
		(.series[0].samples[] | .noise.host_other_cpu_time >= 0, .noise.host_time > .metrics.wall_time)'
}

# A kgauge inside the guest loads dm_snapshot, which needs dm_mod. The outer one only brings the files.
test_modules_are_unloaded_also_after_kill() {
	cat >inner.json <<-'END'
		{"rounds": 1, "warmup": 0, "requires": {"modules": ["dm_snapshot"]},
		 "cases": [{"command": ["sh", "-c", "grep -q '^dm_mod ' /proc/modules && : >up && sleep $NAP"]}]}
	END
	cat >script <<-'END'
		export KGAUGE_STATE=/tmp/state
		loaded() { cut -d ' ' -f 1 /proc/modules | sort | xargs; }
		rmmod dm_snapshot dm_bufio dm_mod
		before=$(loaded)
		NAP=0 /.kgauge/kgauge run inner.json
		[ "$(loaded)" = "$before" ]
		rm up
		NAP=100 /.kgauge/kgauge run inner.json &
		until [ -e up ]; do sleep 0.2; done
		kill -KILL $!
		wait $! || true
		[ "$(loaded)" != "$before" ]
		/.kgauge/kgauge list 2>said
		grep -q 'module:dm_mod to unloaded' said
		[ "$(loaded)" = "$before" ]
	END
	echo '{"requires": {"modules": ["dm_snapshot"]},
		"cases": [{"command": ["sh", "-ex", "script"], "files": ["inner.json"]}]}' >suite.json
	in_guest 6.12 --modules "$(kernel_dir 6.12)/modules"
	expect_json stdout '.series[0].samples[0].status == "ok"'
}

run_tests
