# shellcheck shell=bash disable=SC2016
# Runs that are cut short: what they keep, what they leave behind, and how `resume` ends them.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

KNOB_FILE=root/proc/sys/kernel/sched_rr_timeslice_ms
KNOB=(--knob sysctl:kernel.sched_rr_timeslice_ms=7)
SIDES=(--side a --env SIDE=a --side b --env SIDE=b)

# The workload's score is the number of the call. Call $1 starts a daemon, and waits until that
# is killed; asked to stop, it would print a score and exit 0.
prepare() {
	export KGAUGE_SYSROOT=$PWD/root
	mkdir -p "${KNOB_FILE%/*}"
	echo 100 >"$KNOB_FILE"
	echo "$1" >hold_at
	cat >bench <<-'END'
		#!/bin/bash
		echo "${SIDE-}" >>calls
		mapfile calls <calls
		echo "score ${#calls[@]}"
		((${#calls[@]} == $(<hold_at))) || exit 0
		setsid sleep 100 & # before the trap, which would swallow a signal that comes early
		trap 'exit 0' INT TERM HUP
		echo $$ $! >held
		wait
	END
	chmod +x bench
	jq -n '{rounds: 4, warmup: 0, cases: [{name: "probe", command: ["./bench"],
		metrics: [{name: "score", regex: "^score ([0-9]+)$", better: "higher"}]}]}' >suite.json
}

# Starts kgauge as the leader of a process group, and waits for the call that holds.
start() {
	setsid env --default-signal=HUP kgauge "$@" >first.out 2>first.err &
	kgauge_pid=$!
	wait_until test -s held
	read -r workload_pid daemon_pid <held
}

expect_end() {
	local status=0
	wait "$kgauge_pid" || status=$?
	[[ $status == "$1" ]] || fail "exit status $status, not $1"$'\n'"$(show_file first.err)"
}

workload_is_gone() {
	[[ ! -e /proc/$workload_pid && ! -e /proc/$daemon_pid ]]
}

# interrupt SIGNAL [-]: the dash aims it at the whole group, as a terminal does.
interrupt() {
	kill "-$1" -- "${2-}$kgauge_pid"
	expect_end $((128 + $(kill -l "$1")))
	if [[ $1 == KILL ]]; then
		wait_until workload_is_gone
	else
		workload_is_gone || fail "the workload outlived kgauge"
	fi
}

# expect_run RUN STATUS SCORES: one score for each round from 0.
expect_run() {
	expect_status 0 kgauge show "$1" --format json
	expect_json stdout '.status == $status and (.series[0].samples |
		map(.metrics.score) == $scores and map(.round) == [range($scores | length)])' \
		--arg status "$2" --argjson scores "$3"
}

check_run_survives() {
	prepare 3
	start run suite.json "${KNOB[@]}"
	expect_equal "$(<"$KNOB_FILE")" 7
	expect_run last running '[1, 2]'
	expect_equal "$(<"$KNOB_FILE")" 7
	interrupt "$@"
	if [[ $1 != KILL ]]; then
		expect_in first.err "kgauge resume "
		expect_equal "$(<"$KNOB_FILE")" 100
	fi
	expect_run last interrupted '[1, 2]'
	[[ $1 != KILL ]] || expect_in stderr "restored sysctl:kernel.sched_rr_timeslice_ms to 100"
	expect_equal "$(<"$KNOB_FILE")" 100
	expect_status 0 kgauge resume last
	expect_run last complete '[1, 2, 4, 5]'
	expect_equal "$(<"$KNOB_FILE")" 100
}

test_run_survives_ctrl_c() { check_run_survives INT -; }
test_run_survives_a_hang_up() { check_run_survives HUP -; }
test_run_survives_sigterm() { check_run_survives TERM; }
test_run_survives_kill_9() { check_run_survives KILL; }
test_run_survives_kill_9_of_its_group() { check_run_survives KILL -; }

# Call 4 is the second half of a round.
check_ab_survives() {
	prepare 4
	start ab suite.json --seed 5 "${SIDES[@]}"
	interrupt "$@"
	expect_status 0 kgauge list --format json
	expect_json stdout '[.runs[].status] == ["interrupted", "interrupted"]'
	expect_status 0 kgauge resume a --format json
	expect_json stdout '.rows[0].n == 4'
	jq -s . results/*/*/run.json >both.json
	expect_json both.json '.[] | .status == "complete" and [.series[0].samples[].round] == [0, 1, 2, 3]'
	expect_json both.json '[.[].series[0].samples[]] | sort_by(.round, .position) |
		map(.metrics.score) == [1, 2, 3, 5, 6, 7, 8, 9]'
	sed 4d calls >resumed
	rm calls
	echo 0 >hold_at
	expect_status 0 kgauge ab suite.json --seed 5 "${SIDES[@]}"
	expect_equal "$(<resumed)" "$(<calls)"
}

test_ab_survives_ctrl_c() { check_ab_survives INT -; }
test_ab_survives_a_hang_up() { check_ab_survives HUP -; }
test_ab_survives_kill_9() { check_ab_survives KILL; }
test_ab_survives_kill_9_of_its_group() { check_ab_survives KILL -; }

test_a_run_killed_in_its_warm_up_resumes_from_elsewhere_without_its_suite() {
	prepare 1
	start run suite.json --warmup 1 -n 2
	interrupt KILL
	expect_run last interrupted '[]'
	rm suite.json
	expect_status 0 env -C / kgauge resume last
	expect_run last complete '[3, 4]'
	expect_status 0 kgauge resume last
	expect_in stderr "complete already"
	expect_equal "$(wc -l <calls)" 4
}

test_a_torn_journal_loses_only_its_last_sample() {
	prepare 4
	start run suite.json
	interrupt KILL
	truncate -s -20 results/*/*/journal.jsonl
	expect_run last interrupted '[1, 2]'
	echo 6 >hold_at
	rm held
	start resume last
	interrupt KILL
	expect_run last interrupted '[1, 2, 5]'
	expect_status 0 kgauge resume last
	expect_run last complete '[1, 2, 5, 7]'
}

# After a power cut, blocks in the middle of a file can read as zeros.
test_a_hole_in_the_journal_is_refilled() {
	prepare 4
	start run suite.json
	interrupt KILL
	sed -i '2s/./\x00/g' results/*/*/journal.jsonl
	expect_status 0 kgauge resume last --dry-run --format json
	expect_json stdout '.samples == 2'
	echo 6 >hold_at
	rm held
	start resume last
	interrupt KILL
	expect_run last interrupted '[1, 5, 3]'
	expect_status 0 kgauge resume last
	expect_run last complete '[1, 5, 3, 7]'
}

test_killing_the_supervisor_ends_the_whole_workload() {
	prepare 2
	start run suite.json "${KNOB[@]}"
	kill -KILL "$(cut -d' ' -f4 "/proc/$workload_pid/stat")"
	expect_end 3
	workload_is_gone || fail "the workload outlived kgauge"
	expect_in first.err "(kg-keeper) was killed"
	expect_equal "$(<"$KNOB_FILE")" 100
	expect_status 0 kgauge resume last
	expect_run last complete '[1, 3, 4, 5]'
}

test_killing_kgauge_and_the_supervisor_ends_the_whole_workload() {
	local supervisor
	prepare 2
	start run suite.json
	supervisor=$(cut -d' ' -f4 "/proc/$workload_pid/stat")
	expect_equal "$(tr -d '\0' <"/proc/$supervisor/cmdline")" kg-keeper
	kill -STOP "$supervisor"
	kill -KILL "$kgauge_pid" "$supervisor"
	wait_until workload_is_gone
}

# A kill between replacing run.json and emptying the journal leaves samples in both.
test_samples_read_the_same_from_the_journal_and_run_json_and_count_once() {
	local run
	prepare 3
	start run suite.json
	run=$(echo results/*/*)
	cp "$run/journal.jsonl" journal
	kgauge show last --format json | jq .series >from_journal
	interrupt INT
	expect_equal "$(kgauge show last --format json | jq .series)" "$(<from_journal)"
	cp journal "$run/journal.jsonl"
	expect_run last interrupted '[1, 2]'
	expect_status 0 kgauge resume last --format json
	mv stdout reported
	cp "$run/run.json" copy.json
	expect_run ./copy.json complete '[1, 2, 4, 5]'
	expect_equal "$(jq .series stdout)" "$(jq .series reported)"
}

test_a_file_size_limit_keeps_the_samples_so_far() {
	local kept
	prepare 0
	expect_status 3 bash -c 'ulimit -f 12; exec kgauge run suite.json -n 60 "$@"' - "${KNOB[@]}"
	expect_in stderr "File too large"
	expect_in stderr "kgauge resume "
	expect_equal "$(<"$KNOB_FILE")" 100
	kept=$(($(wc -l <calls) - 1))
	((kept > 0)) || fail "the limit left no room for a sample"
	expect_run last interrupted "[$(seq -s, "$kept")]"
	expect_status 0 kgauge resume last
	expect_run last complete "[$(seq 61 | sed "$((kept + 1))d" | paste -sd,)]"
}

test_output_that_cannot_be_stored_keeps_the_score() {
	local run
	prepare 2
	start run suite.json
	run=$(echo results/*/*)
	mkdir "$run/artifacts/s0-r2-stdout.txt"
	kill "$daemon_pid"
	expect_end 3
	expect_in first.err "cannot write"
	expect_run last failed '[1, 2, 3]'
	expect_status 0 kgauge resume last
	expect_run last complete '[1, 2, 3, 4]'
}

is_stopped() {
	[[ $(<"/proc/$kgauge_pid/stat") == *") T "* ]]
}

# SIGSTOP stands in for Ctrl-Z, whose signal the kernel discards for a group without a shell.
test_a_sample_during_ctrl_z_is_taken_again() {
	prepare 2
	start run suite.json
	kill -STOP -- "-$kgauge_pid"
	wait_until is_stopped
	kill "$daemon_pid"
	wait_until workload_is_gone
	kill -CONT -- "-$kgauge_pid"
	expect_end 0
	expect_run last complete '[1, 3, 4, 5]'
}

test_a_second_kgauge_is_refused_and_disturbs_nothing() {
	prepare 2
	start run suite.json "${KNOB[@]}"
	expect_status 3 kgauge resume last
	expect_in stderr "another kgauge is measuring on this machine (pid $kgauge_pid"
	expect_equal "$(<"$KNOB_FILE")" 7
	kill "$daemon_pid"
	expect_end 0
	expect_run last complete '[1, 2, 3, 4]'
}

test_two_programs_are_never_pooled() {
	prepare 2
	cp bench original
	cat bench - <<<"# rebuilt" >rebuilt
	chmod +x rebuilt
	start run suite.json
	mv rebuilt bench
	kill "$daemon_pid"
	expect_end 3
	expect_in first.err "bench changed during the run"
	expect_status 3 kgauge resume last
	expect_in stderr "the program of probe has changed"
	expect_run last failed '[1, 2]'
	cp original bench
	expect_status 0 kgauge resume last
	expect_run last complete '[1, 2, 3, 4]'
}

test_two_versions_of_a_file_are_never_pooled() {
	prepare 2
	echo small >input
	jq '.cases[0].files = ["input"]' suite.json >files.json
	start run files.json
	echo large >input
	kill "$daemon_pid"
	expect_end 3
	expect_in first.err "input changed during the run"
	expect_status 3 kgauge resume last
	expect_in stderr "its file input has changed"
	echo small >input
	echo 3 >hold_at
	rm held
	start resume last
	touch input
	kill "$daemon_pid"
	expect_end 0
	expect_run last complete '[1, 2, 3, 4]'
}

test_a_refusal_at_one_side_leaves_the_other_as_it_was() {
	prepare 3
	mkdir a b
	cp bench a
	cp bench b
	sed -i 's|\./bench|bench|' suite.json
	start ab suite.json --side a --env "PATH=$PWD/a:$PATH" --side b --env "PATH=$PWD/b:$PATH"
	interrupt INT
	jq -S . results/*/*/run.json >before
	echo '# rebuilt' >>b/bench
	expect_status 3 kgauge resume last
	expect_in stderr "cannot add to run b"
	jq -S . results/*/*/run.json | diff before -
}

test_resume_refuses_another_kernel_build() {
	prepare 2
	mkdir -p root/sys/kernel
	cp "$FIXTURES/notes/6.1/sys-kernel-notes.bin" root/sys/kernel/notes
	start run suite.json
	interrupt INT
	cp -f "$FIXTURES/notes/6.12/sys-kernel-notes.bin" root/sys/kernel/notes
	expect_status 3 kgauge resume last
	expect_in stderr "its kernel build was"
	expect_run last interrupted '[1]'
}

test_a_clone_with_the_same_machine_id_is_another_host() {
	local file
	expect_status 0 kgauge run -n 2 -- true
	file=$(echo results/*/*/run.json)
	jq '.status = "interrupted" | del(.series[0].samples[1]) | .host.name = "clone"' "$file" >edited
	cp edited "$file"
	expect_status 3 kgauge resume last
	expect_in stderr 'its host was clone'
	expect_status 0 kgauge run -n 2 --dry-run --format json -- true
	expect_not_in stdout '"stored"'
}

test_more_adds_rounds_and_survives_an_interruption() {
	prepare 6
	expect_status 0 kgauge run suite.json
	expect_status 0 kgauge resume last --more 3 --dry-run --format json
	expect_json stdout '.samples == 3'
	start resume last --more 3
	interrupt KILL
	expect_status 2 kgauge resume last --more 1
	expect_in stderr "is not finished"
	expect_status 0 kgauge resume last
	expect_run last complete '[1, 2, 3, 4, 5, 7, 8]'
	expect_status 0 kgauge resume last --more 1
	expect_run last complete '[1, 2, 3, 4, 5, 7, 8, 9]'
	expect_json stdout '.campaign | .sequential and .extended'
}

test_a_refused_more_leaves_the_runs_as_they_were() {
	prepare 0
	expect_status 0 kgauge ab suite.json -n 2 "${SIDES[@]}"
	jq -S . results/*/*/run.json >before
	echo '# rebuilt' >>bench
	expect_status 3 kgauge resume last --more 2
	jq -S . results/*/*/run.json | diff before -
}

test_abandon_ends_a_campaign_for_good_but_not_a_live_one() {
	prepare 2
	start run suite.json
	expect_status 3 kgauge resume last --abandon
	expect_in stderr "another kgauge is still making"
	interrupt INT
	expect_status 0 kgauge resume last --abandon
	expect_status 2 kgauge resume last
	expect_in stderr "was abandoned"
	expect_run last interrupted '[1]'
}

run_tests
