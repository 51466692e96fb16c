#!/usr/bin/env bash
# A wrapping profiler in a guest: the shim travels there, and the recording comes back.
# shellcheck disable=SC2016 # the guest's shell expands these
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

test_a_wrapped_run_in_a_guest() {
	cat >suite.json <<'END'
{"rounds": 1, "warmup": 0,
 "modes": [{"name": "mock", "wrap": ["sh", "-c", "\"$@\"; uname -r >$0", "{{out}}"],
            "report": ["cat", "{{out}}"]}],
 "cases": [{"workload": "hackbench", "params": {"groups": 1, "loops": 10}}]}
END
	expect_status 0 kgauge run suite.json --keep --boots 1 --format json --kernel "$(kernel_image 6.12)"
	expect_json stdout '.series[0].samples[0].metrics | .time > 0, .wall_time >= .time,
		."cost.bytes" == ($release | length) + 1, ."cost.report_max_rss" > 0' \
		--arg release "$(kernel_release 6.12)"
	expect_equal "$(gzip -dcf results/*/*/"$(jq -r '.series[0].samples[0].artifacts.recording' stdout)")" \
		"$(kernel_release 6.12)"
}

run_tests
