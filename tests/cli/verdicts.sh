#!/usr/bin/env bash
# No verdict and no passed gate that the evidence does not support, in every command that judges.
# shellcheck disable=SC2016 # jq and the workloads expand these
# shellcheck source=tests/cli/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/support/scores.sh
. "$SOURCE/tests/support/scores.sh"

# write_timer [JQ_EDIT]: suite.json, whose workload takes what ./level holds, give or take 1%.
# Every $EVERY-th sample takes three times as long, and with $LEAVE it leaves a worker behind.
write_timer() {
	echo 10000 >level
	cat >timer.sh <<-'END'
		n=0 counter=calls.$EVERY$LEAVE
		[ ! -e "$counter" ] || read -r n <"$counter"
		echo $((n += 1)) >"$counter"
		read -r time <level
		set -- -150 50 100 -50 0 150 -100
		shift $((n % 7))
		[ $((n % ${EVERY:-1000000})) != 0 ] || time=$((time * 3))
		[ -z "$LEAVE" ] || { time=$((time / 2)); sleep 60 & }
		echo "time $((time + $1 / ${CALM:-1}))"
	END
	jq "${1:-.}" >suite.json <<-'END'
		{"name": "timer", "warmup": 0, "rounds": 7, "cases": [{"name": "a",
		 "command": ["sh", "timer.sh"], "files": ["timer.sh"],
		 "metrics": [{"name": "t", "regex": "^time ([0-9]+)", "unit": "ms", "better": "lower"}]}]}
	END
}

run_at() {
	echo "$1" >level
	expect_status 0 kgauge run suite.json "${@:2}"
}

expect_verdict() {
	expect_status 0 kgauge compare "$2" "$3" --format json
	expect_json stdout '.rows[0].verdict == $verdict' --arg verdict "$1"
}

test_a_tail_fails_the_gate_when_sampling_is_open_ended() {
	write_timer
	expect_status 1 kgauge ab suite.json -n 5 --precision 1 --env CALM=10 --fail-on-regression \
		--side base --side new --env EVERY=5
	expect_in stdout 'samples are slow, against 0 of'
	expect_in stderr 'a t on new: worse'
	expect_80_columns stdout
}

test_a_tail_in_scores_without_noise_is_no_clock_step() {
	write_timer
	expect_status 1 kgauge ab suite.json -n 50 --env CALM=1000 --fail-on-regression \
		--side base --side new --env EVERY=6
	expect_in stderr 'a t on new: worse'
}

test_a_profiler_that_slows_some_samples_is_not_within_the_limit() {
	write_timer
	expect_status 1 kgauge overhead suite.json -n 24 --env CALM=10 --max-overhead 2 --format json \
		--wrap 'spiky=env EVERY=12'
	expect_json stdout '.rows[] | select(.mode == "spiky") | .slowdown - 1 / 6 | fabs < 0.01'
}

test_single_runs_may_differ_by_twice_their_noise() {
	write_timer
	run_at 10000 --label before
	run_at 10400 --label after
	expect_verdict undecided before after
	expect_json stdout '.rows[0] | (.note | contains("assumes")), .run_spread > 0.02, .run_spread < 0.025'
	run_at 12000 --label slower
	expect_verdict worse before slower
}

test_earlier_runs_show_how_far_runs_differ() {
	local level
	write_timer
	for level in 10000 10010 9990 10000 10020; do run_at "$level"; done
	run_at 10000 --label before
	run_at 10400 --label after
	expect_verdict worse before after
	for level in 9000 11000 9500 10800 9200 11200; do run_at "$level"; done
	expect_verdict worse before after
	run_at 10000 --label calm
	run_at 11500 --label stray
	expect_verdict undecided calm stray
	expect_json stdout '.rows[0].note | contains("between repeated runs")'
}

test_runs_of_an_edited_script_are_not_pooled() {
	write_timer
	run_at 10000 --label base
	run_at 10000 --label new
	echo '# edited' >>timer.sh
	run_at 15000 --label new
	expect_status 2 kgauge compare base new
	expect_in stderr "differ in the contents of 'timer.sh'"
}

test_runs_of_an_edited_suite_are_not_pooled() {
	local edit
	write_timer
	run_at 10000 --label base
	for edit in '.env.CALM = "2"' '.cases[0].setup = [{command: ["true"]}]'; do
		write_timer
		run_at 10000 --label "new${#edit}"
		write_timer "$edit"
		run_at 10000 --label "new${#edit}"
		expect_status 2 kgauge compare base "new${#edit}"
		expect_in stderr "differ in the setup of 'a'"
	done
	expect_status 0 kgauge compare base last
	expect_in stdout 'setup true'
}

test_less_work_is_not_faster() {
	write_timer
	expect_status 1 kgauge ab suite.json --side base --side new --env LEAVE=1 --fail-on-regression
	expect_in stdout '7 of 7 samples had an incident'
	expect_verdict undecided base new
	expect_status 0 kgauge compare base new --format junit
	expect_in stdout 'failures="1"'
	expect_status 125 kgauge check suite.json --env LEAVE=1 --threshold 11000
	expect_status 125 kgauge check suite.json --env LEAVE=1 --good base --margin 10
	expect_in stdout incident
	expect_status 1 kgauge overhead suite.json --wrap 'lazy=env LEAVE=1'
	expect_in stdout 'had an incident'
}

test_all_the_work_is_not_slower_than_less() {
	write_timer
	expect_status 1 kgauge ab suite.json --side lazy --env LEAVE=1 --side new --fail-on-regression
	expect_in stdout '7 of 7 samples of the baseline had an incident'
	expect_verdict undecided lazy new
	expect_status 125 kgauge check suite.json --good lazy --margin 10
	expect_status 1 kgauge overhead suite.json --env LEAVE=1 --wrap 'whole=env LEAVE='
	expect_in stdout 'of the baseline'
}

test_the_gate_passes_only_what_it_judged() {
	local side
	write_timer '.cases += [.cases[0] + {name: "b"}, {name: "never", command: ["true"], requires: {kernel: ">=99"}}]'
	run_at 10000 --label base
	run_at 10000 --label again
	expect_status 0 kgauge compare base again --fail-on-regression
	expect_status 1 kgauge compare base again --fail-on-undecided
	expect_in stderr 'a t on again: undecided'
	run_at 10000 --label one -n 1
	run_at 10000 --label lacking --only a --only never
	write_timer '.cases += [.cases[0] + {name: "b", requires: {kernel: ">=99"}}]'
	run_at 10000 --label skipped
	write_timer '.cases[0].metrics[0].better = "higher" | .cases += [.cases[0] + {name: "b"}]'
	run_at 10000 --label turned
	for side in one lacking skipped turned; do
		expect_status 0 kgauge compare base "$side"
		expect_status 1 kgauge compare base "$side" --fail-on-regression
		expect_in stderr "on $side: "
	done
}

test_check_refuses_the_references_of_a_clone() {
	write_timer
	fake_kernel 5.10
	mkdir root/etc
	echo 0123456789abcdef0123456789abcdef >root/etc/machine-id
	printf 'processor\t: 0\nmodel name\t: CPU A\n' >root/proc/cpuinfo
	run_at 10000 --label good
	expect_status 0 kgauge check suite.json --good good --margin 10
	sed -i 's/CPU A/CPU B/' root/proc/cpuinfo
	expect_status 128 kgauge check suite.json --good good --margin 10
	expect_in stderr 'CPU B'
}

run_tests
