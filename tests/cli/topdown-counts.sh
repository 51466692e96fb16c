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

# perf names a software event as it is told to, and counts the same faults for each.
test_real_perf_output() {
	local options name events=()
	perf stat -e page-faults true 2>/dev/null || skip "perf cannot count here"
	for name in cycles instructions; do
		events+=(-e "software/config=2,name=$name/")
	done
	for options in '-x,' '-x; -r2' '-x, -I20'; do
		# shellcheck disable=SC2086 # several options
		perf stat $options -o counts -e task-clock,software/config=2,period=9/ "${events[@]}" sleep 0.05
		kgauge topdown --counts counts --cpuid unknown --format json >stdout || true
		expect_json stdout '.topdown == null and .other.ipc == 1'
	done
}

run_tests
