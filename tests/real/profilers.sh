# shellcheck shell=bash disable=SC2016 # awk's and jq's variables
# Each shipped profiler on a real workload: it saw the workload, and its costs are what it left.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

readonly HERE=(perf-stat perf-record perf-record-g strace)
# These watch the whole machine, and most change its tracing state.
readonly IN_A_GUEST=(perf-record-a perf-sched-record trace-cmd bpftrace)
readonly ON_A_NEW_KERNEL=(perf-sched-stats)

expect_line() {
	kept "$1" >text
	grep -Eq -- "$2" text || fail "no line of $1 matches '$2'"$'\n'"$(show_file text)"
}

check_profiler() {
	expect_clean_sample
	expect_metric time "$(kept stdout.txt | awk '$1 == "Elapsed:" { print $2 }')"
	[[ $1 == bpftrace ]] || expect_metric cost.bytes "$(kept recording | wc -c)"
	case $1 in
	perf-stat)
		expect_line recording '[1-9].* (cs|context-switches) '
		expect_metric cost.multiplexed 0
		;;
	perf-record*)
		expect_line report.txt '% +hackbench '
		expect_metric cost.lost "$(kept report.txt | awk '/Total Lost Samples/ { print $NF }')"
		[[ $1 != *-g ]] || expect_line report.txt '^# Children'
		;;
	perf-sched-record) expect_line report.txt '^ +hackbench:.* ms +\|' ;;
	perf-sched-stats) expect_line report.txt '^sched_count +: +[1-9]' ;;
	trace-cmd) expect_line report.txt 'hackbench.* sched_switch: ' ;;
	bpftrace) expect_line profiler.txt '^@switches\[hackbench\]: [1-9]' ;;
	strace) expect_line recording 'write\(1, .*(Time|Elapsed|Running)' ;;
	*) fail "$1 has no test on the real program; add one here" ;;
	esac
}

# check_profilers 'NAME...' [OPTION...]
check_profilers() {
	local name
	jq -n --arg modes "$1" --arg files "${FILES:-}" '{rounds: 1, warmup: 0, modes: $modes | split(" "),
		cases: [{workload: "hackbench", params: {groups: 1, fds: 4, loops: 300}} +
			if $files == "" then {} else {files: [$files]} end]}' >suite.json
	expect_status 0 kgauge run suite.json --keep --format json "${@:2}"
	for name in $1; do
		echo "checking $name"
		jq --arg name "$name" '.series[] | select(.mode == $name).samples[0]' stdout >sample
		check_profiler "$name"
	done
}

test_here() {
	HOME=$PWD check_profilers "${HERE[*]}"
}

test_in_a_guest() {
	check_profilers "${IN_A_GUEST[*]}" --boots 1 --smp 2 --memory 2G --kernel "$(kernel_image 6.12)"
}

# perf and the kernel come from one source package, so they agree on schedstat's version.
test_on_a_new_kernel() {
	local perf
	perf=$(kernel_dir perf-7.x)
	FILES=$perf PATH=$perf:$PATH check_profilers "${ON_A_NEW_KERNEL[*]}" --boots 1 --smp 2 \
		--memory 2G --kernel "$(kernel_image 7.x)" --knob sysctl:kernel.sched_schedstats=1
}

test_every_shipped_profiler_is_tested() {
	diff <(shipped profilers | sort) \
		<(printf '%s\n' "${HERE[@]}" "${IN_A_GUEST[@]}" "${ON_A_NEW_KERNEL[@]}" | sort)
}

run_tests
