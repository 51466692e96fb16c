#!/bin/bash
# shellcheck disable=SC2016 # jq programs expand their own variables
# shellcheck source=tests/cli/lib.sh
. "$(dirname "$0")/lib.sh"

ALDER_LAKE=GenuineIntel-6-97-2

read_counts() {
	expect_status "$1" kgauge topdown --counts counts --cpuid "${2:-$ALDER_LAKE}" --format json
}

# e_core PREFIX RETIRED: 500 slots.
e_core() {
	printf "$1%s,,cpu_atom/%s/,1000,100.00,,\n" 100 cycles "$2" topdown-retiring \
		100 topdown-fe-bound 50 topdown-be-bound
}

expect_retiring() {
	read_counts 0
	expect_json stdout ".topdown.retiring - $1 | fabs < 1e-9"
}

test_published_counts() {
	local vector
	while read -r vector; do
		jq -r '.counts | to_entries[] | "\(.value),,\(.key),1000,100.00,,"' <<<"$vector" >counts
		read_counts 0 "$(jq -r .cpuid <<<"$vector")"
		expect_json stdout '.topdown as $ours | $v.published | to_entries[] |
			($ours[.key] - .value | fabs) <= $v.tolerance' --argjson v "$vector"
	done < <(jq -c '.[]' "$FIXTURES/topdown/published.json")
}

test_spellings_and_layouts() {
	local edit
	for edit in 's/$/\r/' 's/,/;/g; s/\./,/' 's/,/\t/g' 's/,/ /g' 's/\./,/' 's/.*/\U&/' \
		's|/,|/u,|' 's|/,|:u/,|' 's|/,|/,1.25%,|' 's|^\([0-9]*\),|\1,00,|' \
		's|topdown-retiring|event=0xc2,umask=0|' '1i# started on Monday\n' \
		's|topdown-retiring|event=0xc2,umask=0|; s/,/;/g' \
		'2a,,,,,40.0,%  tma_retiring' 's/^/S0-D0-C1,2,/' 's/^/CPU3,/' 's/^/sh-12,/'; do
		e_core '' 200 | sed "$edit" >counts
		expect_retiring 0.4
	done
}

test_intervals_are_summed_once() {
	{
		e_core ' 1.000000000,' 200
		e_core ' 2.000000000,' 100
		e_core ' 3.000000000,' '<not counted>'
		e_core ' summary,' 300
	} >counts
	expect_retiring 0.3
	expect_json stdout '[.intervals[].status] == ["ok", "ok", "unavailable"]'
	expect_json stdout '.estimate | test("left out")'
}

test_a_ratio_stays_in_its_group() {
	printf '%s,,cpu_atom/%s/,%s,50.00,,\n' 200 cycles 7 200 topdown-fe-bound 7 \
		100 topdown-be-bound 7 100 cycles 9 200 topdown-retiring 9 >counts
	expect_retiring 0.4
	expect_json stdout '.estimate | test("multiplexed")'
}

test_core_types_stay_apart() {
	e_core '' 200 >counts
	printf '%s,,cpu_core/%s/,1000,100.00,,\n' 100 slots 10 topdown-retiring 20 topdown-bad-spec \
		30 topdown-fe-bound 40 topdown-be-bound >>counts
	read_counts 0
	expect_json stdout '.topdown == null and [.by_core_type[].retiring] == [0.1, 0.4]'
	read_counts 2 GenuineIntel-6-55-7
	expect_in stderr "counts:1: 'cpu_atom/cycles/'"
}

test_errors_name_the_line() {
	local edit
	for edit in '2s/200/1,200/' '2s/200/1.200/' '2s/200/-200/' '2s/200/2E+09/' '2s/.*/hello/' \
		'2s|/,|/u,|'; do
		e_core '' 200 | sed "$edit" >counts
		read_counts 2
		expect_in stderr 'counts:2: '
	done
	read_counts 2 skylake
	expect_in stderr "'skylake' is no CPU id"
}

# infer STATUS: on a machine that has no formula.
infer() {
	KGAUGE_SYSROOT=$PWD expect_status "$1" kgauge topdown --counts counts --format json
}

test_the_cpu_is_told_from_the_events() {
	local vector
	while read -r vector; do
		jq -r '.counts | to_entries[] | "\(.value),,\(.key),1000,100.00,,"' <<<"$vector" >counts
		if [[ $(jq -r .cpuid <<<"$vector") == 0x* ]]; then
			infer 2
			expect_in stderr 'the events fit several CPUs'
			continue
		fi
		infer 0
		expect_json stdout '.cpuid_inferred, .cpuid[:12] == $v.cpuid[:12], (.topdown as $ours |
			$v.published | to_entries[] | ($ours[.key] - .value | fabs) <= $v.tolerance)' --argjson v "$vector"
	done < <(jq -c '.[]' "$FIXTURES/topdown/published.json")
	printf '%s,,%s,1000,100.00,,\n' 100 cycles 150 instructions 1 branch-misses >counts
	infer 0
	expect_json stdout '.cpuid == "unknown", .other.ipc == 1.5'
}

test_json_lines() {
	local edit
	for edit in '' 's/\.00/,00/g' 's/ //g' 's/}/, "metric-value" : -nan, "metric-unit" : ""}/' \
		's/^{/{"interval" : 1.000000000, "cpu" : "3", /' 's/^{/{"core" : "S0-D0-C1", "counters" : 2, /' \
		's/topdown-retiring/event\\=0xc2\\,umask\\=0/' '2a{"metric-value" : "1.0", "metric-unit" : "%  tma_retiring"}' \
		'1iWarning:\nworkload specified without the system-wide (-a) option'; do
		printf '{"counter-value" : "%s.000000", "unit" : "", "event" : "cpu_atom/%s/", "event-runtime" : 9, "pcnt-running" : 100.00}\n' \
			100 cycles 200 topdown-retiring 100 topdown-fe-bound 50 topdown-be-bound | sed "$edit" >counts
		expect_retiring 0.4
	done
	sed -i 's/"200/"-200/' counts
	read_counts 2
	expect_in stderr 'counts:4: '
}

# group PREFIX NAME RETIRING BACKEND: one of perf's default metric groups.
group() {
	echo "$1,1000,100.00,,,,$2"
	printf "$1,,,,,%s,%%  tma_%s\n" "$4" backend_bound 10.0 bad_speculation 20.0 frontend_bound "$3" retiring
}

test_default_metric_groups() {
	local edit
	for edit in '' 's/,/;/g' 's/^,1000/,0.52%,1000/' 's/%  tma_/percent of slots  /' '4s/^,,,/,1000,100.00,/'; do
		{
			echo '9,msec,task-clock:u,1000,100.00,1.0,CPUs utilized'
			group '' TopdownL1 25.0 45.0
		} | sed "$edit" >counts
		read_counts 0 GenuineIntel-6-8F-8
		expect_json stdout '.formula == "perf", .user_only, .topdown.retiring == 0.25, .topdown.backend_bound == 0.45'
	done
	{
		group '' 'TopdownL1 (cpu_core)' 25.0 45.0
		group '' 'TopdownL1 (cpu_atom)' 50.0 20.0
	} >counts
	infer 0
	expect_json stdout '[.by_core_type[].retiring] == [0.25, 0.5]'
	e_core '' 200 >>counts
	expect_retiring 0.4
	{
		echo '{"event-runtime" : 1000, "pcnt-running" : 50.00, "metricgroup" : "TopdownL1"}'
		printf '{"metric-value" : "25.000000", "metric-unit" : "%%  tma_%s"}\n' \
			retiring bad_speculation frontend_bound backend_bound
	} >counts
	expect_retiring 0.25
	expect_json stdout '.estimate | test("multiplexed")'
	{
		group 1.000000000, TopdownL1 25.0 45.0
		group 2.000000000, TopdownL1 50.0 20.0
	} >counts
	read_counts 2
	expect_json stdout '[.intervals[].topdown.retiring] == [0.25, 0.5], (.reason | test("-M TopdownL1"))'
}

# The E-core is 10 slots wide, so that an assumed width would show.
test_panther_and_nova_lake() {
	local id
	printf '%s,,cpu_core/%s/,1000,100.00,,\n' 100 slots 10 topdown-retiring 20 topdown-bad-spec \
		30 topdown-fe-bound 40 topdown-be-bound >counts
	printf '%s,,cpu_atom/%s/,1000,100.00,,\n' 100 cycles 400 r2c2 100 r73 200 r19c 300 r2a4 >>counts
	for id in GenuineIntel-6-CC-2 GenuineIntel-6-D5-0 GenuineIntel-18-1-0 GenuineIntel-18-3-0; do
		read_counts 0 $id
		expect_json stdout '[.by_core_type[].retiring] == [0.1, 0.4], (.totals[].estimate == null)'
	done
}

test_zen_6_splits_bad_speculation() {
	printf '%s,,%s,1000,100.00,,\n' 100 ls_not_halted_cyc 400 ex_ret_ops 600 de_src_op_disp.all \
		100 de_no_dispatch_per_slot.no_ops_from_frontend 100 de_no_dispatch_per_slot.backend_stalls \
		0 de_no_dispatch_per_slot.smt_contention 3 ex_ret_brn_misp 1 bp_fe_redir.resync >counts
	read_counts 0 AuthenticAMD-26-50-0
	expect_json stdout '.topdown.machine_clears == 0.0625'
	infer 0
	expect_json stdout '.topdown.machine_clears == 0.0625'
}

# perf names a software event as it is told to, and counts the same faults for each.
test_real_perf_output() {
	perf() { command "${PERF:-perf}" "$@"; }
	local options name events=()
	perf stat -e page-faults true 2>/dev/null || skip "perf cannot count here"
	for name in cycles instructions; do
		events+=(-e "software/config=2,name=$name/")
	done
	for options in '-x,' '-x; -r2' '-x, -I20' -j '-j -r2' '-j -I20 --summary'; do
		# shellcheck disable=SC2086 # several options
		perf stat $options -o counts -e task-clock,software/config=2,period=9/ "${events[@]}" sleep 0.05
		kgauge topdown --counts counts --cpuid unknown --format json >stdout || true
		expect_json stdout '.topdown == null and .other.ipc == 1'
	done
}

run_tests
