#!/usr/bin/env bash
# Signals at random moments, disks that fail, rivals, closed streams and a clock that was set back.
# For a longer soak: FAULT_SEED=7 FAULT_SIGNALS=100 ONLY=random tests/run build faults
# shellcheck disable=SC2016,SC2031 # jq and the workloads expand these; each test is a subshell
# shellcheck source=tests/cli/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/support/commits.sh
. "$SOURCE/tests/support/commits.sh"

NR_SIGNALS=${FAULT_SIGNALS:-6}
KNOB_FILE=root/proc/sys/kernel/sched_rr_timeslice_ms
KNOB=(--knob sysctl:kernel.sched_rr_timeslice_ms=7)

# Each call adds its supervisor's pid to ./calls, and prints its number there and a time of $COST ms.
prepare() {
	export KGAUGE_SYSROOT=$PWD/root XDG_CACHE_HOME=$PWD/cache
	mkdir -p "${KNOB_FILE%/*}"
	echo 100 >"$KNOB_FILE"
	: >calls
	cat >bench <<-'END'
		#!/bin/bash
		echo $PPID >>"$SCRATCH/calls"
		mapfile calls <"$SCRATCH/calls"
		[[ ! -e cost ]] || read -r COST <cost
		[[ ${#calls[@]} != "${FAULT_AT-}" ]] || eval "$FAULT"
		echo "call ${#calls[@]}, ${COST-100} ms"
	END
	chmod +x bench
	jq -n '{warmup: 0, cases: [{name: "probe", command: [$bench], metrics: [
		{name: "call", regex: "call ([0-9]+)", better: "higher"},
		{name: "time", regex: "([0-9]+) ms", better: "lower"}]}]}' --arg bench "$PWD/bench" >suite.json
}

new_repo() {
	prepare
	git init -q -b main repo
	commit c0 cost 100
}

BISECT=(bisect suite.json --repo repo --good c0 --bad main --metric time)

is_over() {
	[[ $(cat "/proc/$1/stat" 2>/dev/null) != *") "[^Z]* ]]
}

has_calls_or_is_over() {
	(($(wc -l <calls) >= $1)) || is_over "$2"
}

none_is_left() {
	! grep -qsxzF "MARK=$SCRATCH" /proc/[0-9]*/environ
}

# signal_once SIGNAL CALLS ARGUMENT...: up to 20 ms after that many more calls.
signal_once() {
	local signal=$1 wanted=$(($(wc -l <calls) + $2)) pid status=0
	env --default-signal MARK="$SCRATCH" kgauge "${@:3}" >/dev/null 2>log &
	pid=$!
	wait_until has_calls_or_is_over $wanted $pid
	sleep "$(printf 0.%04d $((RANDOM % 200)))"
	kill "-$signal" $pid 2>/dev/null || true
	wait $pid || status=$?
	((status == 0 || status == 128 + $(kill -l "$signal"))) ||
		fail "status $status after SIG$signal"$'\n'"$(tail log)"
	# One that died as it started has not yet undone what kill -9 left before it.
	[[ $signal == KILL ]] || ! grep -q 'stopped by' log || expect_equal "$(<"$KNOB_FILE")" 100
}

# The signals come to the command and to one `resume` after another. The last report is ./stdout.
signal_at_random() {
	local signals=(KILL INT KILL HUP) i
	RANDOM=${FAULT_SEED:-1}
	signal_once KILL 1 "$@"
	for ((i = 1; i < NR_SIGNALS; i++)); do
		signal_once "${signals[i % 4]}" $((RANDOM % 3)) resume last
	done
	expect_status 0 kgauge resume last --format json
	wait_until none_is_left
	expect_equal "$(<"$KNOB_FILE")" 100
	expect_equal "$(find results state -name '*.tmp' -o -name '*.undo')" ''
	jq -s . results/*/*/run.json >runs.json
	expect_no_call_lost
}

# A call had finished for certain if the same supervisor made another.
expect_no_call_lost() {
	expect_json runs.json '[.[].series[].samples[].metrics.call] as $stored |
		($stored | length) == ($stored | unique | length),
		[range(1; $calls | length) | select($calls[.] == $calls[. - 1])] - $stored == [],
		(.[].series[].samples | map(.round) == [range(length)])' --slurpfile calls calls
}

test_run_at_random_moments() {
	prepare
	signal_at_random run suite.json -n $((NR_SIGNALS * 8)) "${KNOB[@]}"
	expect_json stdout '.status == "complete", (.series[0].samples | length) == $signals * 8' \
		--argjson signals "$NR_SIGNALS"
}

test_ab_at_random_moments() {
	local ab=(ab suite.json -n $((NR_SIGNALS * 4)) --seed 3 --side a --side b --env COST=150 "${KNOB[@]}")
	local result='.rows[] | select(.metric == "time")' order='[.[].series[0].samples[].position]'
	prepare
	signal_at_random "${ab[@]}"
	kgauge "${ab[@]}" --results undisturbed --format json >expected.json
	expect_json stdout "$result"' | .verdict == "worse", .change > 0.499, .change < 0.501'
	expect_equal "$(jq "$result" stdout)" "$(jq "$result" expected.json)"
	expect_equal "$(jq "$order" runs.json)" "$(jq -s "$order" undisturbed/*/*/run.json)"
}

test_bisect_at_random_moments() {
	line_of 4 3 cost 150
	signal_at_random "${BISECT[@]}" --build true "${KNOB[@]}"
	expect_culprit c3
	expect_json stdout 'all(.steps[]; .verdict != "abandoned" and .verdict != "skip")'
}

# on_small_disk FUNCTION: runs it with 1 MiB mounted on ./results, in a mount namespace of its own.
on_small_disk() {
	local private=(unshare --mount --map-root-user)
	mkdir results
	"${private[@]}" mount -t tmpfs none results 2>/dev/null || skip "cannot mount a tmpfs"
	"${private[@]}" bash -euo pipefail -c "$(declare -f; declare -p TEST_RECORDS SANITIZER_REPORT KNOB KNOB_FILE BISECT)
		mount -t tmpfs -o size=1m none results; $1"
}

fill_the_disk() {
	export FAULT_AT=3 FAULT='cat /dev/zero >"$SCRATCH/results/filler" 2>/dev/null'
	expect_status 3 kgauge ab suite.json -n 4 --side a --side b "${KNOB[@]}"
	expect_in stderr "No space left on device; make room"
	expect_equal "$(<"$KNOB_FILE")" 100
	{ kgauge show a --format json && kgauge show b --format json; } | jq -s . >runs.json
	expect_json runs.json '[.[].series[0].samples[].metrics.call] | sort == [1, 2, 3]'
	expect_status 3 kgauge resume last
	expect_status 3 kgauge run suite.json
	expect_status 3 kgauge show a -o results/report
	expect_equal "$(find results -mindepth 2 -maxdepth 2 | wc -l) $(find results -name '*.tmp')" '2 '
	rm results/filler
	expect_status 0 kgauge resume last
	jq -s . results/*/*/run.json >runs.json
	expect_json runs.json '[.[].series[0].samples[].metrics.call] | sort == [range(1; 9)]'
}

test_a_disk_that_fills_loses_no_sample() {
	prepare
	on_small_disk fill_the_disk
}

# Without output there is no artifact, so it is the journal that finds the disk full.
fill_the_disk_silently() {
	expect_status 3 kgauge run -n 1000 --warmup 0 -- sh -c \
		'[ -s calls ] || cat /dev/zero >results/filler 2>/dev/null; echo >>calls'
	expect_in stderr "No space left on device"
	expect_status 0 kgauge show last --format json
	expect_json stdout '.series[0].samples | length == $calls' --argjson calls "$(wc -l <calls)"
}

test_the_journal_keeps_room_for_the_last_sample() {
	on_small_disk fill_the_disk_silently
}

fill_the_disk_in_a_bisect() {
	export FAULT_AT=3 FAULT='cat /dev/zero >"$SCRATCH/results/filler" 2>/dev/null'
	expect_status 3 kgauge "${BISECT[@]}"
	expect_in stderr "No space left on device"
	rm results/filler
	mount -o remount,ro,bind results
	expect_status 3 kgauge resume last
	expect_in stderr "Read-only file system"
	expect_status 3 kgauge run suite.json "${KNOB[@]}"
	expect_in stderr "Read-only file system; choose another directory with --results"
	expect_equal "$(wc -l <calls) $(<"$KNOB_FILE")" "3 100"
	expect_status 0 kgauge list --format json
	expect_json stdout '(.bisects | length) == 1'
	mount -o remount,rw,bind results
	expect_status 0 kgauge resume last --format json
	expect_culprit c1
}

test_a_bisect_outlasts_a_full_and_a_read_only_disk() {
	line_of 1 1 cost 150
	on_small_disk fill_the_disk_in_a_bisect
}

test_a_bisect_holds_the_machine_while_it_builds_and_its_build_dies_with_it() {
	local bisect
	line_of 1 1 cost 150
	MARK=$SCRATCH kgauge "${BISECT[@]}" --build 'trap "" TERM; : >"$SCRATCH/building"; sleep 600' &
	bisect=$!
	wait_until test -e building
	expect_status 3 kgauge run suite.json --results elsewhere
	expect_in stderr "another kgauge is measuring on this machine (pid $bisect: kgauge bisect"
	kill -KILL $bisect
	wait_until none_is_left
}

waits_to_write() {
	[[ $(<"/proc/$1/wchan") == *pipe_w* ]]
}

# A full pipe holds it at its first line of -v, after it has read bisect.json and before it locks.
test_a_resume_that_had_to_wait_keeps_the_steps_taken_meanwhile() {
	local directory resume
	line_of 1 1 cost 150
	FAULT_AT=1 FAULT='cp "$SCRATCH"/results/bisect/*/bisect.json "$SCRATCH/early.json"' \
		expect_status 0 kgauge "${BISECT[@]}"
	directory=$(echo results/bisect/*)
	mv "$directory/bisect.json" final.json
	cp early.json "$directory/bisect.json"
	: >calls
	mkfifo pipe
	exec 8<>pipe
	dd if=/dev/zero of=pipe bs=4096 oflag=nonblock 2>/dev/null || true
	kgauge resume last -v 2>pipe 8<&- &
	resume=$!
	wait_until waits_to_write $resume
	cp final.json "$directory/bisect.json"
	exec 7<pipe 8<&-
	cat <&7 >log
	wait $resume
	expect_in log 'is open, with 1 steps begun'
	cmp final.json "$directory/bisect.json"
	expect_equal "$(<calls)" ''
}

# A state directory each stands for two machines that share a store.
test_two_kgauges_share_a_store_but_not_a_run() {
	local first
	prepare
	FAULT_AT=2 FAULT=': >held; until [[ -e go ]]; do sleep 0.02; done' \
		kgauge run suite.json -n 3 --label first >/dev/null &
	first=$!
	wait_until test -e held
	export KGAUGE_STATE=$PWD/other
	expect_status 0 kgauge run -n 2 --label second -- true
	expect_status 3 kgauge resume first
	expect_in stderr "another kgauge is still making run"
	: >go
	wait $first
	expect_status 0 kgauge show first --format json
	expect_json stdout '[.series[0].samples[].metrics.call] == [1, 2, 3], (.boots | length) == 1'
	expect_status 0 kgauge list --format json
	expect_json stdout '[.runs[].status] == ["complete", "complete"]'
}

test_closed_streams_cost_no_sample() {
	prepare
	expect_status 3 sh -c 'kgauge run suite.json -n 2 >&-'
	expect_in stderr "cannot write to stdout"
	expect_status 3 sh -c 'kgauge run suite.json -n 2 >/dev/full'
	expect_status 3 sh -c 'kgauge run suite.json -n 2 <&- >&- 2>&-'
	expect_status 0 sh -c 'kgauge run suite.json -n 2 --format json <&- 2>&-'
	expect_json stdout '.status == "complete"'
	# A pipe whose reader is gone. The failed sample makes kgauge write to it in mid-run.
	mkfifo pipe
	# shellcheck disable=SC2094 # both ends on purpose
	exec 7<>pipe 8>pipe 7<&-
	FAULT_AT=9 FAULT='exit 1' expect_status 1 sh -c 'kgauge run suite.json -n 2 >&8 2>&8'
	jq -s . results/*/*/run.json >runs.json
	expect_json runs.json 'length == 5, (.[] | .status == "complete", (.series[0].samples | length) == 2)'
}

test_a_damaged_run_or_bisect_hides_no_other() {
	local damaged
	line_of 1 1 cost 150
	expect_status 0 kgauge "${BISECT[@]}"
	for damaged in results/bisect/*/bisect.json results/*/*-1/run.json; do
		truncate -s 100 "$damaged"
	done
	expect_status 0 kgauge "${BISECT[@]}"
	expect_status 0 kgauge list --format json
	expect_json stdout '[.bisects[].confirmed] == [true]'
	expect_in stderr bisect.json
	expect_in stderr run.json
	expect_status 0 kgauge resume last --format json
	expect_culprit c1
}

test_runs_and_samples_keep_their_order_after_the_clock_was_set_back() {
	local run
	prepare
	expect_status 0 kgauge run suite.json -n 2 --label early
	run=$(echo results/*/*)
	# As a clock that said 2200 would have left it.
	jq '.id = "22001231-235959-f9f0000000" | .campaign.id = .id | .status = "interrupted" |
		.series[0].samples |= [.[0] | .started = 7289654399]' "$run/run.json" >future.json
	mv future.json "$run/run.json"
	mv "$run" "${run%/*}/22001231-235959-f9f0000000"
	expect_status 0 kgauge resume last --format json
	expect_json stdout '.series[0].samples | .[1].started > .[0].started'
	expect_status 0 kgauge run suite.json -n 1 --label middle
	expect_status 0 kgauge run suite.json -n 1 --label late
	for run in last~2 last~1 last; do kgauge show $run --format json; done | jq -s . >runs.json
	expect_json runs.json 'map(.label) == ["early", "middle", "late"], .[2].started < 7e9,
		(.[1].id | startswith("22010101-000000-000"))'
}

test_a_campaign_in_which_nothing_works_stops_early_and_says_why_once() {
	local command=(sh -c 'test -n "$WORKS" || { echo no licence >&2; exit 7; }')
	expect_status 1 kgauge ab -n 50 --format json --side a --side b --side c -- "${command[@]}"
	expect_json stdout '[.rows[] | .failed, .baseline_failed] | unique == [3]'
	expect_equal "$(grep -c 'no licence' stderr) $(grep -c 'stopping early' stderr)" "1 1"
	expect_status 2 kgauge resume last --more 5
	expect_status 1 kgauge ab -n 5 --format json --side a --env WORKS=1 --side b -- "${command[@]}"
	expect_json stdout '.rows[0] | .failed == 5 and .baseline_n == 5'
	expect_in stderr 'b: command: '
}

run_tests_overlapped
