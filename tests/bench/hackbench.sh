# shellcheck shell=bash
# The built-in hackbench against that of rt-tests, by the time that each reports.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

need hackbench

reported_time() {
	"$@" --groups 4 --loops 200 | sed -n 's/^Time: //p'
}

builtin_hackbench() {
	reported_time "$BUILD/workloads/hackbench" "$@"
}

system_hackbench() {
	reported_time hackbench "$@"
}

for tasks in process threads; do
	interleave 20 builtin_hackbench system_hackbench "--$tasks" --pipe
	report_ratio "$tasks, pipe (s)" 1 0.9 1.1
	interleave 20 builtin_hackbench system_hackbench "--$tasks"
	report_ratio "$tasks, socket (s)" 1 0.9 1.1
done
finish
