#!/bin/bash
# shellcheck disable=SC2016 # jq programs and workloads expand their own variables
# shellcheck source=tests/cli/lib.sh
. "$(dirname "$0")/lib.sh"

CAPTURES=$FIXTURES/schedstat
V15=("$CAPTURES"/v15-6.1-8cpu/{before,after}.txt)
V16=("$CAPTURES"/v16-6.12-8cpu/{before,after}.txt)
V17=("$CAPTURES"/v17-7.3-8cpu/{before,after}.txt)
ROW='def row($scope; $field): [.rows[] | select(.scope == $scope and .field == $field)] |
	if length == 1 then .[0] else error("\(length) rows for \($scope) \($field)") end;'

diff_json() {
	expect_status 0 kgauge schedstat diff --format json "$@"
}

expect_row() {
	expect_json stdout "$ROW row(\"$1\"; \"$2\") | $3"
}

# snapshot JIFFIES YIELDS WAKEUPS PULLED: version 17, with two CPUs that did the same.
snapshot() {
	local cpu unused='0 0 0 0 0 0 0 0 0 0 0'
	printf 'version 17\ntimestamp %s\n' $((4295000000 + $1))
	for cpu in 0 1; do
		echo "cpu$cpu $2 0 $(($1 * 10)) 0 $3 0 $(($1 * 1000000)) $(($1 * 1000)) $(($1 * 10))"
		echo "domain0 MC 3 $unused $unused $4 0 0 0 0 0 0 $4 0 0 0 $unused 0"
	done
}

constructed() {
	snapshot 0 0 0 0 >zero.txt
	snapshot 1000 0 5000 1 >a.txt
	snapshot 2000 7 7500 3 >b.txt
}

test_the_same_activity_in_two_layouts_has_no_change() {
	diff_json "$CAPTURES"/same-activity/{v15-before,v15-after,v16-before,v16-after}.txt
	expect_json stdout '.rows[] | .change == 0 and .a == .b'
	expect_json stdout '[.rows[] | select(.derived | not)] | length == 9 + 3 * 36'
	expect_row span2 busy_lb_count '.a > 0'
	expect_status 0 kgauge schedstat diff "$CAPTURES"/same-activity/v1{5,6}-{before,after}.txt
	expect_in stdout "No change"
}

# expected.json holds perf's reading of each capture.
test_every_pair_of_versions_gives_the_counts_of_perf() {
	local a b
	for a in v15-6.1-8cpu v16-6.12-8cpu v17-7.3-8cpu; do
		for b in v15-6.1-8cpu v16-6.12-8cpu v17-7.3-8cpu; do
			diff_json "$CAPTURES/$a"/{before,after}.txt "$CAPTURES/$b"/{before,after}.txt
			expect_json stdout '
				def sum($perf; $at; $field): [$perf[0].cpus[] |
					(if $at < 0 then . else .domains[$at] end).fields[$field]] | add;
				.rows[] | select(.derived | not) |
				{total: -1, SMT: 0, span2: 0, MC: 1, span4: 1, NUMA: 2, span8: 2}[.scope] as $at |
				.a == sum($a; $at; .field) and .b == sum($b; $at; .field) and
				(if .a and .b and .a > 0 then (.change - (.b / .a - 1) | fabs) < 1e-9
				 else true end)' \
				--slurpfile a "$CAPTURES/$a/expected.json" --slurpfile b "$CAPTURES/$b/expected.json"
		done
	done
}

test_a_field_of_one_side_is_absent_and_levels_match_by_span() {
	diff_json "${V15[@]}" "${V17[@]}"
	expect_json stdout '[.rows[].scope] | unique == ["MC", "NUMA", "SMT", "total"]'
	expect_row SMT busy_lb_imbalance '.a > 0 and .b == null and .change == null and
		(.reason | startswith("absent in B")) and .scope_note == "matched by span"'
	expect_row SMT busy_lb_imbalance_load '.a == null and .b > 0 and .change == null'
	expect_row total run_delay '.note | test("meaning differs")'
	expect_row MC idle_lb_hot_gained '.note | test("may differ")'
	expect_row MC idle_lb_count '.note == null'
}

test_known_changes_and_rates() {
	constructed
	diff_json zero.txt a.txt zero.txt b.txt
	expect_row total ttwu_count '[.a, .b, .change, .a_rate] == [10000, 15000, 0.5, null]'
	expect_row total yld_count '[.a, .b, .change, .reason] == [0, 14, null, "new"]'
	expect_row total array_exp '.change == 0'
	expect_row total wait_per_timeslice '[.a, .b, .change] == [100, 100, 0]'
	expect_row MC newidle_lb_success_count '[.a, .b, .change] == [2, 6, 2]'
	expect_json stdout '.warnings | any(test("1000 jiffies in A, 2000 in B"))'
	diff_json zero.txt b.txt zero.txt a.txt
	expect_row total yld_count '.change == -1'
	diff_json zero.txt a.txt zero.txt b.txt --hz 250 -C 1
	expect_row total ttwu_count '[.a, .a_rate, .b_rate, .rate_change] == [5000, 1250, 937.5, -0.25]'
	diff_json zero.txt a.txt zero.txt b.txt --hz 250,500
	expect_row total ttwu_count '.rate_change == 0.5'
	expect_row MC newidle_lb_count_avg_jiffies '.change == null and (.reason | test("CONFIG_HZ"))'
}

test_text_ranks_by_counts_or_by_rates() {
	constructed
	expect_status 0 kgauge schedstat diff zero.txt a.txt zero.txt b.txt --hz 250
	expect_equal "$(grep -Eo 'pcount|ttwu_count' stdout | xargs)" "pcount ttwu_count"
	expect_not_in stdout array_exp
	expect_status 0 kgauge schedstat diff zero.txt a.txt zero.txt b.txt --hz 250 --rate
	expect_in stdout "-25.0%"
	expect_not_in stdout pcount
	expect_status 0 kgauge schedstat diff zero.txt a.txt zero.txt b.txt --all
	expect_in stdout array_exp
}

test_the_short_form_fits_two_screens() {
	expect_status 0 kgauge schedstat diff "${V16[@]}" "$CAPTURES"/v17-7.3-16cpu-numa/{before,after}.txt
	expect_in stdout "CPU counts differ"
	(($(wc -l <stdout) <= 90)) || fail "$(show_file stdout)"
	expect_equal "$(grep -vF "$CAPTURES" stdout | awk 'length > 80')" ""
}

test_what_did_not_count_is_absent() {
	diff_json "${V17[@]}" "$CAPTURES"/v17-7.3-8cpu/sysctl-off-{before,after}.txt
	expect_json stdout '[.rows[] | select(.b and (.derived | not)) | .field] - ["array_exp"] ==
		["rq_cpu_time", "run_delay", "pcount"]'
	expect_row MC idle_lb_count '.change == null and (.reason | test("sched_schedstats was off"))'
	diff_json "$CAPTURES"/v17-7.3-8cpu/hotplug-{before,cpu1-back}.txt "${V17[@]}"
	expect_row MC idle_lb_count '.a == null and .b > 0 and (.reason | test("reset"))'
	expect_row total pcount '.change != null'
}

test_bad_usage() {
	expect_status 2 kgauge schedstat diff "${V15[@]}" "${V16[0]}"
	expect_in stderr "four snapshots"
	expect_status 2 kgauge schedstat diff "${V15[@]}" "${V16[@]}" --rate
	expect_in stderr "--hz"
	expect_status 2 kgauge schedstat diff "${V15[@]}" "${V16[@]}" --hz 250,x
	expect_in stderr "'250,x'"
	expect_status 2 kgauge schedstat diff "${V15[@]}" "${V16[@]}" -C 3-
	expect_in stderr "'3-'"
}

# Each sample advances a fake /proc/schedstat by about $WAKEUPS wake-ups a CPU.
fake_scheduler() {
	export KGAUGE_SYSROOT=$PWD/root
	mkdir -p root/proc/sys/kernel
	echo 1 >root/proc/sys/kernel/sched_schedstats
	snapshot 0 0 0 0 >root/proc/schedstat
	echo 0 0 0 >counters
	declare -f snapshot >machine
	cat >work <<-'EOF'
		. ./machine
		read -r n wakeups pulled <counters
		((n += 1, wakeups += WAKEUPS + n * n % 7, pulled += PULLS))
		echo "$n $wakeups $pulled" >counters
		snapshot $((n * 100)) 0 "$wakeups" "$pulled" >root/proc/schedstat
	EOF
}

test_interleaved_runs_have_intervals() {
	fake_scheduler
	expect_status 0 kgauge ab -n 6 -m schedstat --side base --env WAKEUPS=1000 --env PULLS=0 \
		--side new --env WAKEUPS=1500 --env PULLS=4 -- bash work
	diff_json base new
	expect_row total ttwu_count '.a >= 2000 and .a <= 2008 and .a_n == 6 and .a_rate > 0 and
		.interval[0] > 0.45 and .interval[0] < .change and .change < .interval[1] and
		.interval[1] < 0.55 and .provisional == false'
	expect_row total pcount '[.a, .change, .interval] == [2000, 0, [0, 0]]'
	expect_row MC newidle_lb_gained '[.b, .reason, .interval_of, .interval] ==
		[8, "new", "delta", [8, 8]]'
	diff_json base new -C 0
	expect_row total pcount '.a == 1000 and .interval == null and (.interval_reason | test("-C"))'
	expect_status 0 kgauge schedstat diff base new --rate
	expect_in stdout "95% interval"
}

test_the_csv_of_an_emulated_run_comes_with_a_warning() {
	local directory
	fake_scheduler
	WAKEUPS=1 PULLS=1 expect_status 0 kgauge run -n 1 -m schedstat --format json -- bash work
	directory=$(jq -r .directory stdout)
	jq '.conditions.emulation = "tcg"' "$directory/run.json" >edited
	mv edited "$directory/run.json"
	expect_status 0 kgauge schedstat report last --format csv
	expect_in stderr "software emulation"
}

test_separate_runs_match_by_params_and_are_provisional() {
	local suite='{cases: [{name: "w", params: {wakeups: $wakeups},
		command: ["env", "WAKEUPS={{wakeups}}", "bash", "work"]}]}'
	fake_scheduler
	jq -n --argjson wakeups '[1000, 3000]' "$suite" >one.json
	jq -n --argjson wakeups '[3000, 5000]' "$suite" >two.json
	PULLS=2 expect_status 0 kgauge run one.json -n 3 -m schedstat --label one
	PULLS=3 expect_status 0 kgauge run two.json -n 4 -m schedstat --label two
	diff_json one two
	expect_row MC newidle_lb_gained '[.params.wakeups, .a, .b, .change, .provisional] ==
		[3000, 4, 6, 0.5, true]'
	expect_json stdout '.warnings | any(test("only A has w wakeups=1000"))'
	diff_json one one
	expect_json stdout '.rows[] | .change == 0'
}

test_a_sample_that_the_sums_leave_out_is_in_no_figure() {
	local seconds
	fake_scheduler
	export WAKEUPS=1000 PULLS=1
	expect_status 0 kgauge run -n 3 -m schedstat --label steady -- bash work
	expect_status 0 kgauge run -n 3 -m schedstat --label mixed --format json -- bash work
	seconds=$(jq '[.series[0].samples[].metrics.wall_time] | add' stdout)
	sed -i 's/cpu in 0 1/cpu in 0 1 2/; s/MC 3/MC 7/' machine
	bash work
	expect_status 0 kgauge run -n 1 -m schedstat --label mixed -- bash work
	diff_json steady mixed
	expect_row total pcount '[.b, .b_n, .interval] == [2000, 3, [0, 0]]'
	expect_json stdout '.warnings | any(test("left out 1 of 4"))'
	diff_json steady mixed -C 0
	expect_row total pcount "(.b_rate * $seconds / 3000 - 1 | fabs) < 1e-6"
}

run_tests
