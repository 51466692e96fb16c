#!/usr/bin/env bash
# Cover letters, chosen metrics and cases, sweeps and sources, on stored runs with known scores.
# shellcheck disable=SC2016 # jq programs expand their own variables
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=../support/stored.sh
. "$SOURCE/tests/support/stored.sh"
# shellcheck source=../support/scores.sh
. "$SOURCE/tests/support/scores.sh"

COMMIT=0123456789abcdef0123456789abcdef01234567

# side LABEL SCORE [JQ_EDIT]: a side of one campaign, on a kernel of its own.
side() {
	BUILD_NAME=${BUILD_NAME:-$1} stored_run 6.12.0 "$2" '.label = "'"$1"'" |
		.campaign = {id: "one", kind: "ab", side: 0} | .command = "kgauge ab mine --side a --side b" |
		'"${3:-.}"
}

# Four rows of a time, and two of a rate.
SIX_ROWS='.series[0] as $one | .series = [(1, 2, 4, 8) as $n | $one | .case = "hackbench" |
	.params = {groups: $n} | .headline = [{name: "time", unit: "s", better: "lower"}] |
	.samples[].metrics |= {time: (.ops / 1000), involuntary_switches: (.ops * 9)}] +
	[(1, 2) as $n | $one | .params = {threads: $n}]'

expect_cover() {
	expect_status 0 kgauge compare "$@" --format cover
	expect_equal "$(awk 'length > 72 || / $/ || /^(--|#|diff |From )/' stdout)" ''
	tr -s ' \n' ' ' <stdout >words
}

test_two_kernels_and_six_rows_fit_a_screen() {
	local setup="$SIX_ROWS"' | .conditions.emulation = "QEMU TCG" | .side.commit = .id |
		.source = {commit: "'$COMMIT'", subject: "sched/fair: Fix the lag of a task", patches: []}'
	side base 1000 "$setup"
	side patched 1250 "$setup"' | .source.patches = ["a", "b", "c"] | .series[].binary_hash = "bb"'
	expect_cover base patched
	(($(wc -l <stdout) <= 25)) || fail "$(<stdout)"
	for text in '2 better, 4 worse' 'software emulation' 'positive is better' \
		'groups=8 1.001 s 0.1 1.251 s 0.1 -25.0% worse' '1251 ops/s 0.1 +25.0% better' \
		'0123456789ab ("sched/fair: Fix the lag of a task")' '0123456789ab + 3 patches' \
		'involuntary context switches' 'kgauge ab mine --side a --side b'; do
		expect_in words "$text"
	done
	expect_not_in words 'also differ'
}

test_a_cover_keeps_every_caveat() {
	stored_run 6.1.0 1000 "$SIX_ROWS"
	stored_run 6.2.0 1100 "$SIX_ROWS"' | .conditions.governor = "powersave" | del(.series[5]) |
		.command = "kgauge run mine --env DB_PASSWORD=hunter2secret" |
		.series[4].samples[0] += {status: "failed", reason: "exit 7", metrics: {}} |
		.series[0].samples[1].kernel_warning = "BUG: it broke"'
	expect_cover 6.1.0 6.2.0
	for text in 'governor (performance -> powersave)' 'BUG: it broke' 'Provisional (*)' 'undecided*' \
		'1 of 6 samples failed on 6.2.0' 'work threads=2: on 6.2.0, not run' 'kgauge compare 6.1.0 6.2.0'; do
		expect_in words "$text"
	done
	expect_not_in stdout hunter2
}

test_no_name_is_split_and_no_side_is_lost() {
	local long=a-very-long-label-of-a-kernel-with-many-patches-v name names=()
	local case=a_benchmark_whose_name_goes_on_and_on_and_on_and_on
	for name in 1 2 3 4 5; do
		names+=("$long$name")
		side "$long$name" "${name}000" '.series[0].case = "'$case'"'
	done
	expect_cover "${names[@]}"
	for name in "$case" "(5) ${long}5" '+100% B' '+400% B'; do
		expect_in words "$name"
	done
	expect_status 0 kgauge compare "${names[@]}" --format markdown
	expect_equal "$(grep -c '^|:--' stdout)" 1
	expect_in stdout "| ${long}1 | 1001 ops/s |"
	expect_in stdout "| ${long}5 | 5005 ops/s | +400% |"
}

test_each_host_has_a_table_and_a_difference_stands_in_for_a_ratio() {
	local host around_zero='.series[0].samples[].metrics.ops -= 1001'
	for host in box other; do
		side base 1000 "$around_zero | .host = {name: \"$host\", id: \"$host\"}"
		side new 1100 "$around_zero | .host = {name: \"$host\", id: \"$host\"}"
	done
	expect_cover base new
	expect_in words 'On box:'
	expect_in words 'On other:'
	expect_equal "$(grep -c '+100.1 ops/s  *better' stdout)" 2
}

test_metrics_and_cases_are_chosen() {
	side base 1000 "$SIX_ROWS"
	side new 1250 "$SIX_ROWS"
	expect_status 1 kgauge compare base new --metric involuntary_switches --fail-on-regression --format json
	expect_json stdout '[.rows[] | [.metric, .better, .verdict]] == [range(4) | ["involuntary_switches", "lower", "worse"]]'
	expect_json stdout '.geomean[0].cases == 4 and all(.explain[]; .metric != "involuntary_switches")'
	expect_status 0 kgauge compare base new --only 'w*' --fail-on-regression --format json
	expect_json stdout '[.rows[].case] == ["work", "work"] and .omitted == []'
	expect_status 2 kgauge compare base new --metric involuntary_switchs
	expect_in stderr "did you mean 'involuntary_switches'"
	expect_status 2 kgauge compare base new --metric schedstat.run_delay
	expect_in stderr '-m schedstat'
	expect_status 2 kgauge compare base new --only hackbnech
	expect_in stderr "did you mean 'hackbench'"
}

test_a_derived_metric_is_judged_in_its_direction() {
	local counted='.series[0] |= (.mode = "counters" |
		.samples[].metrics |= . + {"counters.instructions": (.ops * 2000), "counters.cycles": 1000000})'
	side base 1000 "$counted"
	side new 1500 "$counted"
	expect_status 0 kgauge compare base new --metric counters.ipc --format json
	expect_json stdout '.rows[] | .verdict == "better" and (.value - 3 | fabs) < 0.01'
}

test_a_campaign_keeps_its_metrics() {
	write_suite '.rounds = 2'
	expect_status 2 kgauge ab suite.json --metric opps --side a --side b
	expect_in stderr "did you mean 'ops'"
	[[ ! -e calls.1000 ]] || fail 'it measured first'
	expect_status 0 kgauge ab suite.json --metric max_rss --side a --side b
	for command in compare resume; do
		expect_status 0 kgauge $command last --format json
		expect_json stdout '[.rows[].metric] == ["max_rss"]'
		expect_status 0 kgauge $command last --metric ops --format cover
		expect_in stdout '  ops '
	done
}

test_an_undecided_row_has_what_moved_and_the_command_that_settles_it() {
	local base='.campaign.request = {} | .series[0].samples[].metrics.involuntary_switches = 5000'
	side base 1000 "$base"
	side new 1000 "$base"' | .series[0].samples[] |= (.metrics.ops *= 1.05 + .round % 2 * 0.2 - 0.1 |
		.metrics.involuntary_switches = 9000 + .round)'
	mv "${RUN_DIR%/*/*}" here
	expect_status 0 kgauge compare base new --results here
	expect_in stdout 'involuntary context switches: 5000 -> 900'
	tr -d '\\\n' <stdout | tr -s ' ' >words
	grep -qE "kgauge resume one --more [0-9]+ --results here" words || fail "$(<stdout)"
}

test_a_sweep_names_the_best_values_and_draws_them() {
	local point names=()
	for point in 3000:1000 30:900 300:1200 30000:1201; do
		names+=("slice=${point%:*}")
		BUILD_NAME=same side "slice=${point%:*}" "${point#*:}" '.side.sweep = "sched:slice='"${point%:*}"'"'
	done
	expect_cover "${names[@]}"
	expect_in words 'slice=300, 30000 are tied for best'
	expect_in words '30 900.9 ops/s 0.1 -10.0% worse'
	expect_status 0 kgauge compare "${names[@]::3}"
	expect_in stdout 'work: slice=300 is best'
	expect_status 0 kgauge compare "${names[@]}" --format json
	expect_json stdout '.rows[0].sweep == {name: "sched:slice", value: "30"} and .best[0].sides == ["slice=300", "slice=30000"]'
	expect_status 0 kgauge compare "${names[@]}" --format svg
	xmllint --noout stdout
	expect_in stdout 'slice (log scale)'
	expect_equal "$(grep -o '>3[0]*</text>' stdout | tr -dc '0-9\n' | xargs)" '30 300 3000 30000'
	expect_equal "$(grep -c '>tied</text>' stdout)" 2
}

test_sources_are_cited_and_select_runs() {
	local source='.side.commit = "feedfacefeed" | .source = {commit: "'$COMMIT'", subject: "Linux 6.12", patches: []}'
	side base 1000 "$source"
	side patched 1100 "$source"' | .side.commit = "feedfacef00d" | .source.patches = ["sched: Be faster"] |
		.source.config_changes = [range(5) | "CONFIG_X\(.): y -> n"]'
	for command in list 'show patched' 'history mine' 'compare base patched'; do
		# shellcheck disable=SC2086 # a command and its operands
		expect_status 0 kgauge $command
		tr -s ' \n' ' ' <stdout >words
		expect_in words '0123456789ab ("Linux 6.12") + 1 patch'
		expect_not_in words feedfa
	done
	expect_in words 'CONFIG_X2: y -> n and 2 more'
	expect_status 0 kgauge show patched
	expect_in stdout 'CONFIG_X4: y -> n'
	expect_status 0 kgauge show 0123456 --format json
	expect_json stdout '.label == "base" and (has("runs") | not)'
}

run_tests
