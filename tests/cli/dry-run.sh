# shellcheck shell=bash
# shellcheck disable=SC2016 # jq's variables
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

write_suite() {
	cat >suite.json <<'END'
{"rounds": 3, "warmup": 1, "cases": [
 {"name": "timed", "command": ["touch", "ran"], "params": {"t": [10, "1m"]}, "duration": "{{t}}",
  "setup": {"command": ["touch", "ran"]}},
 {"name": "open", "command": ["touch", "ran"], "params": {"n": "200%"}}]}
END
}

plan() {
	expect_status 0 kgauge "$@" --dry-run --format json
}

test_every_command_runs_and_stores_nothing() {
	write_suite
	plan run suite.json
	expect_json stdout '[.plan[] | [.samples, .warmups, .seconds, .basis]] ==
		[[3, 1, 40, "declared"], [3, 1, 240, "declared"], [3, 1, null, "unknown"]],
		.seconds == null, .known_seconds == 280'
	plan ab suite.json --only timed --side a --side b -n 5
	expect_json stdout '.samples == 20, .seconds == 840'
	plan overhead suite.json --only timed -m schedstat
	expect_json stdout '.seconds == 840'
	plan check suite.json --only timed --set t=10 --threshold 1 --budget 5m
	expect_json stdout '.seconds == 20, .budget_seconds == 300'
	plan bisect suite.json --only timed --good a --bad b --build 'touch ran'
	expect_json stdout '(.plan | map(.side) | unique) == ["bad", "good"]'
	plan run suite.json --kernel image --smp 8 --boots 2
	expect_json stdout '.boots == 2, (.plan[2] | .params.n == 16, .samples == 6, .warmups == 2)'
	PATH=$FIXTURES/ssh:$PATH plan run suite.json --ssh box
	expect_in stdout "Nothing was tried on box"
	expect_status 0 kgauge run suite.json --dry-run
	expect_in stdout "about 4 min 40 s, plus 1 series of unknown length"
	expect_status 0 kgauge run --dry-run -- touch 'a b'
	expect_in stdout "touch 'a b'"
	expect_status 2 kgauge run suite.json --dry-run -m absent
	expect_status 2 kgauge run suite.json --dry-run --format ktap
	expect_equal "$(echo *)" "stderr stdout suite.json"
}

test_stored_times_count_only_for_the_same_work_in_the_same_place() {
	local file
	write_suite
	expect_status 0 kgauge run suite.json -n 2 --only timed
	file=$(echo results/*/*/run.json)
	jq '.series[].samples |= map(.metrics.wall_time = 2 + 2 * .round | .noise = {staging_time: 1})' \
		"$file" >edited
	cp edited "$file"
	plan run suite.json
	expect_json stdout '[.plan[] | [.seconds, .basis]] == [[16, "stored"], [16, "stored"], [null, "unknown"]]'
	plan run suite.json --kernel image
	expect_not_in stdout '"stored"'
	plan run suite.json --cpus 0
	expect_not_in stdout '"stored"'

	jq '.status = "interrupted" | .series[0].samples |= .[:1]' edited >"$file"
	plan resume last
	expect_json stdout '[.plan[].samples] == [1, 0], .seconds == 6'
	jq '.host.id = "another"' edited >"$file"
	plan run suite.json
	expect_not_in stdout '"stored"'
	cp edited "$file"
	sed -i 's/"ran"/"other"/' suite.json
	plan run suite.json
	expect_not_in stdout '"stored"'
}

test_what_would_be_skipped_takes_no_time() {
	plan run sched-full --only tbench --only wakeup --set workers=1 --env PATH=/nowhere
	expect_json stdout '.seconds == 110, (.plan[1] | .skipped, (.reason | contains("dbench")))'
}

run_tests
