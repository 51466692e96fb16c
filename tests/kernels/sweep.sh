#!/usr/bin/env bash
# A sweep of a scheduler tunable on a real kernel.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

SLICE=/sys/kernel/debug/sched/base_slice_ns

# The score is the value that the kernel has during the sample.
make_suite() {
	jq -n --arg file $SLICE '{rounds: 3, warmup: 0, cases: [{name: "slice", command: ["cat", $file],
		metrics: [{name: "ns", regex: "^([0-9]+)$", better: "lower"}]}]}' >suite.json
}

test_four_values_take_no_more_boots_than_one() {
	make_suite
	expect_status 0 kgauge ab suite.json --kernel "$(kernel_image 6.12)" --boots 2 -v --format json \
		--sweep $SLICE=750000,1500000,3000000,6000000
	expect_equal "$(grep -c ': booting$' stderr)" 2
	expect_json stdout '[.rows[] | [.baseline, .value, .stat_unit, .units]] ==
		[1500000, 3000000, 6000000 | [750000, ., "boot", 2]]'
	jq -s '[.[].series[0].samples[]]' results/*/*/run.json >samples.json
	expect_json samples.json 'length == 24, (map(.boot_id) | unique | length == 2),
		(sort_by(.started) | map(.round) == [range(6) | ., ., ., .])'
}

test_a_value_that_the_kernel_refuses_stops_before_any_sample() {
	make_suite
	expect_status 3 kgauge ab suite.json --kernel "$(kernel_image 6.12)" --sweep $SLICE=750000,3ms
	expect_in stderr "base_slice_ns=3ms: knob '$SLICE' rejected '3ms'"
	expect_equal "$(find . -name run.json)" ""
}

run_tests
