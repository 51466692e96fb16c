#!/usr/bin/env bash
# shellcheck disable=SC2016 # variables in single quotes are jq's
# Stores from several machines, merged by copying. Scores are known, and differ by machine.
# shellcheck source=tests/cli/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/support/scores.sh
. "$SOURCE/tests/support/scores.sh"

# machine DIRECTORY [name=HOST_NAME] [id=DIGIT] [cpu=MODEL] [cores=N] [kib=MEMORY]
machine() {
	local name=$1 id=1 cpu=Small cores=1 kib=16000000 root=$1/root core
	(($# == 1)) || local "${@:2}"
	rm -rf "$root"
	mkdir -p "$root"/{etc,proc/sys/kernel,sys/devices/system/cpu}
	echo "$name" >"$root/proc/sys/kernel/hostname"
	printf '%032d\n' "$id" >"$root/etc/machine-id"
	printf 'processor\t: 0\nmodel name\t: %s\n' "$cpu" >"$root/proc/cpuinfo"
	echo "MemTotal: $kib kB" >"$root/proc/meminfo"
	echo "0-$((cores - 1))" >"$root/sys/devices/system/cpu/online"
	for ((core = 0; core < cores; core++)); do
		mkdir -p "$root/sys/devices/system/cpu/cpu$core/topology"
		echo $core >"$root/sys/devices/system/cpu/cpu$core/topology/thread_siblings_list"
		echo "0-$((cores - 1))" >"$root/sys/devices/system/cpu/cpu$core/topology/core_siblings_list"
	done
}

# measure MACHINE LABEL SCORE: into the machine's own store, which is then copied into ours.
measure() {
	[[ -e suite.json ]] || write_suite '.rounds = 3'
	KGAUGE_SYSROOT=$PWD/$1/root SCORE=$3 \
		expect_status 0 kgauge run suite.json --label "$2" --results "$1/results"
	cp -R "$1/results" .
}

# expect_rows JSON: [[host, baseline, value], ...], the figures less the workload's mean noise.
expect_rows() {
	expect_status 0 kgauge compare base new --format json
	expect_json stdout '[.rows[] | [.host, (.baseline, .value | round - 1)]] == $rows' --argjson rows "$1"
}

# expect_apart NAME NAME: machines a and b, of which only the first gains.
expect_apart() {
	rm -rf results {a,b}/results
	measure a base 1000
	measure b base 5000
	measure b new 4000
	measure a new 1100
	expect_rows "[[\"$1\", 1000, 1100], [\"$2\", 5000, 4000]]"
	expect_json stdout '[.rows[] | [.n, .verdict]] == [[3, "better"], [3, "worse"]], .omitted == []'
}

test_stores_merge_by_copying_and_pair_by_host() {
	machine a id=1
	machine b id=2
	expect_apart a b
	expect_equal "$(find results -mindepth 1 -maxdepth 1 | wc -l)" 1
	rm -r a b
	expect_status 0 kgauge list --format json
	expect_json stdout '[.runs[] | "\(.host.name) \(.label)"] | sort == ["a base", "a new", "b base", "b new"]'
	expect_status 0 kgauge show base
	expect_equal "$(grep -oE '^On .*| [15]001  ' stdout | xargs)" "On a: 1001 On b: 5001"
	expect_not_in stdout "Earlier runs"
	expect_status 0 kgauge show base --format json
	expect_json stdout '[.runs[].series[0].summary.ops.value | round] == [1001, 5001]'
}

test_clones_are_told_apart_by_name_or_hardware() {
	machine a name=box
	machine b name=other
	expect_apart box other
	machine b name=box cpu=Big
	expect_apart "box (Small)" "box (Big)"
	machine b name=box cores=2
	expect_apart "box (1 package, 1 core, 1 thread)" "box (1 package, 2 cores, 2 threads)"
	machine b name=box kib=64000000
	expect_apart "box (15 GiB)" "box (61 GiB)"
	expect_status 0 kgauge show new
	expect_in stdout "On box (61 GiB)"
}

test_namesakes_get_a_table_each() {
	machine a name=localhost id=1
	machine b name=localhost id=2
	measure a base 1000
	measure b base 5000
	measure a new 1100
	measure b new 4000
	expect_status 0 kgauge compare base new
	expect_equal "$(grep '^On localhost (id ' stdout | sort -u | wc -l)" 2
}

test_a_host_that_changes_size_still_pairs() {
	machine a id=1 cores=2 kib=16252900 # just under 15.5 GiB
	machine b id=2
	measure a base 1000
	machine a id=1 cores=2 kib=16253000
	measure a base 1000
	measure b base 5000
	machine a id=1 cores=1
	measure a new 1100
	measure b new 4000
	expect_rows '[["a", 1000, 1100], ["b", 5000, 4000]]'
	expect_json stdout 'any(.differences[]; .key == "topology" and .host == "a")'
}

test_clones_may_run_different_kernels() {
	machine a name=box
	machine b name=box cpu=Big
	echo 6.1.0-other >b/root/proc/sys/kernel/osrelease
	expect_apart "box (Small)" "box (Big)"
}

test_a_baseline_from_another_machine() {
	machine a name=box
	machine b name=box kib=64000000
	machine c id=3
	measure a base 1000
	measure b new 4000
	expect_status 0 kgauge compare base new --format csv
	expect_in stdout "'base' ran on box (15 GiB) and 'new' on box (61 GiB), so a change may be due"
	measure c third 2000
	expect_status 0 kgauge compare base third --format json
	expect_json stdout 'any(.warnings[]; test("ran on box and .third. on c")), .rows[0].provisional'

	measure c new 2000
	expect_status 0 kgauge compare base new
	expect_in stdout "and 'new' on box (61 GiB)"
	rm -r "$(dirname "$(grep -l '61 GiB' results/*/*/run.json)")" b/results
	machine b id=2
	measure b new 4000
	expect_status 2 kgauge compare base new
	expect_in stderr "no host in common"
	expect_in stderr "'new' ran on: c; b"
	measure a new 1100
	expect_rows '[["box", 1000, 1100]]'
	expect_json stdout '[.omitted[] | [.side, .host]] == [["base", "c"], ["base", "b"]],
		all(.warnings[]; test("due to the machine") | not)'
}

test_reports_that_add_up_runs_refuse_several_machines() {
	local command
	machine a name=box
	machine b name=box cpu=Big
	measure a base 1000
	measure b base 5000
	for command in "topdown" "profile report" "check suite.json --good"; do
		# shellcheck disable=SC2086 # several words
		KGAUGE_SYSROOT=$PWD/a/root kgauge $command base 2>stderr && fail "$command pooled them"
		expect_in stderr "on box (Big); name one run by its id"
	done
}

run_tests_overlapped
