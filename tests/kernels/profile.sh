#!/usr/bin/env bash
# A guest's profile has the guest's kernel symbols, and reads on the host.
# shellcheck disable=SC2016 # jq expands these
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

test_a_guests_symbols_read_on_the_host() {
	echo '{"rounds": 1, "warmup": 0, "modes": ["profile"], "cases": [{"workload": "hackbench",
		"params": {"groups": 1, "loops": 50, "ipc": "socket"}}]}' >suite.json
	expect_status 0 kgauge run suite.json --set freq=499 --boots 1 --format json \
		--kernel "$(kernel_image 6.12)"
	expect_json stdout '.series[0] | .mode_params.freq == 499,
		(.samples[0].metrics | ."profile.samples" > 0, ."profile.kernel_share" > 0.5)'
	mv stdout run.json
	expect_status 0 kgauge profile report last --sort dso,symbol --limit 0 --format json
	expect_json stdout '.samples == $run[0].series[0].samples[0].metrics["profile.samples"],
		any(.rows[]; .symbol == "unix_stream_sendmsg" and .children > 0),
		any(.rows[]; .dso == "hackbench" and .symbol != "[unknown]")' --slurpfile run run.json
}

run_tests
