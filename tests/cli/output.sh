#!/usr/bin/env bash
# Scores and reasons from what real programs print.
# shellcheck disable=SC2016 # jq and the workloads' shells expand these
# shellcheck source=tests/cli/lib.sh
. "$(dirname "$0")/lib.sh"

# write_suite SCRIPT METRIC_KEYS
write_suite() {
	jq -n --arg script "$1" "{warmup: 0, cases: [{name: \"c\", command: [\"bash\", \"-c\", \$script],
		metrics: [{name: \"m\", better: \"lower\", $2}]}]}" >suite.json
}

# expect_score SCRIPT METRIC_KEYS CONDITION
expect_score() {
	write_suite "$1" "$2"
	expect_status 0 kgauge run suite.json -n 1 --format json
	expect_json stdout ".series[0].samples[0].metrics | $3"
}

test_the_units_of_bash_and_dd_are_converted() {
	expect_score 'time sleep 0.05' 'regex: "^real.([0-9]+)", unit: "ms"' \
		'.m >= 50 and .m <= 1000 * .wall_time + 1'
	expect_score 'dd if=/dev/zero of=/dev/null bs=1M count=2' \
		'regex: ", ([0-9.]+) MiB", unit: "KiB"' '.m == 2048'
}

test_a_result_is_read_after_a_flood_on_stderr() {
	expect_score 'yes noise | head -c 30000000 >&2; echo 5000 ops' 'regex: "^([0-9]+) ops"' '.m == 5000'
}

# Whichever way the reads fall, the early figure must not be the score.
test_an_early_line_never_beats_the_result() {
	local script
	for script in 'echo 100 ops >&2; sleep 0.2; echo 5000 ops' 'echo 100 ops >&2; echo 5000 ops' \
		'echo 100 ops; sleep 0.2; echo 5000 ops >&2' \
		'{ echo 100 ops; sleep 0.2; echo 5000 ops >&2; } | tac'; do
		write_suite "$script" 'regex: "^([0-9]+) ops"'
		kgauge run suite.json -n 1 --format json >stdout 2>stderr || true
		expect_json stdout '.series[0].samples[0] |
			.metrics.m == 5000 or (.reason | contains("both stdout and stderr match"))'
	done
}

test_a_reason_has_the_cause_and_not_the_usage() {
	jq -n '["grep", "--bogus"] as $bad | {warmup: 0, cases: [
		{name: "sample", command: $bad},
		{name: "client", command: $bad, clients: 2},
		{name: "step", command: ["true"], setup: [{command: $bad}]},
		{name: "server", command: ["true"], server: {command: $bad, port: 7003, network: "host"}}]}' >suite.json
	expect_status 1 kgauge run suite.json -n 1 --format json
	expect_json stdout '[.series[].samples[0].reason | test("unrecognized option.*bogus")] ==
		[true, true, true, true]'
}

test_units_that_were_not_converted_are_never_mixed() {
	local keys
	for keys in '' ', unit: "s", scale: 0.001'; do
		write_suite 'echo "time $TOOK"' "regex: \"^time ([0-9.]+)\"$keys"
		expect_status 1 kgauge ab suite.json -n 6 --side a --env 'TOOK=900 ms' \
			--side b --env 'TOOK=1.2 s' --fail-on-regression --format json
		expect_json stdout ".rows[0].reason | contains(\"printed in both 'ms' and 's'\")"
	done
	write_suite '[[ -e seen ]] && echo 1.2 s || echo 900 ms; touch seen' 'regex: "^([0-9.]+)"'
	expect_status 1 kgauge run suite.json -n 2 --format json
	expect_json stdout '[.series[0].samples[] | .metrics.m] == [900, null]'
}

test_a_converted_number_is_not_compared_with_one_left_as_printed() {
	local run
	write_suite 'echo "100 $UNIT"' 'regex: "^([0-9]+)", unit: "MB/s"'
	expect_status 0 kgauge run suite.json -n 3 --label old --env UNIT=MB/s
	run=$(echo results/*/*/run.json)
	jq 'del(.series[].converts_units)' "$run" >old.json
	mv old.json "$run"
	expect_status 0 kgauge run suite.json -n 3 --label alike --env UNIT=MB/s
	expect_status 0 kgauge compare old alike --format json
	expect_json stdout '.rows[0].change == 0'
	expect_status 0 kgauge run suite.json -n 3 --label new --env UNIT=MiB/s
	expect_status 1 kgauge compare old new --fail-on-regression --format json
	expect_json stdout '.rows[0].reason | contains("left it as printed")'
}

test_what_only_one_side_writes_to_stderr_is_quoted() {
	local quote='"no huge pages, so using small ones"'
	write_suite "echo 5; [[ -z \$LOUD ]] || echo $quote >&2" 'regex: "^([0-9]+)"'
	expect_status 0 kgauge ab suite.json -n 2 --side quiet --side loud --env LOUD=1 --format json
	expect_json stdout 'any(.warnings[]; startswith("Only loud wrote to stderr (c, 2 of 2 samples): \"no huge"))'
	expect_status 0 kgauge compare loud quiet --format json
	expect_in stdout 'Only loud wrote to stderr'
	jq '.modes = [{name: "loud", wrap: ["env", "LOUD=1"]}]' suite.json >modes.json
	expect_status 0 kgauge overhead modes.json -n 2 --format json
	expect_in stdout 'Only loud wrote to stderr'

	write_suite 'echo 5 >&2; [[ -z $LOUD ]] || echo "cannot lock memory" >&2' 'regex: "^([0-9]+)"'
	expect_status 0 kgauge ab suite.json -n 2 --side a --side b --env LOUD=1 --format json
	expect_in stdout 'Only b wrote an error to stderr (c): \"cannot lock memory'
	expect_status 0 kgauge ab suite.json -n 2 --side a --env LOUD=1 --side b --env LOUD=2 --format json
	expect_json stdout 'any(.warnings[]; contains("stderr")) | not'
}

run_tests_overlapped
