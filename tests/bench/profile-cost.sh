# shellcheck shell=bash
# The profile mode against `perf record -g` at the same frequency, as `kgauge overhead` sees them.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

need kgauge
need perf

echo '{"cases": [{"workload": "hackbench", "params": {"groups": 4, "loops": 300}},
	{"workload": "c-ray", "params": {"size": "800x600"}}]}' >suite.json
kgauge overhead suite.json -n "${ROUNDS:-30}" -m profile -m perf-record-g --set freq=4000 >&2
kgauge show last --format json >run.json

# figures CASE MODE: a line for each round.
figures() {
	jq -r --arg case "$1" --arg mode "$2" '.series[] | select(.case == $case and .mode == $mode)
		| .samples | sort_by(.round)[].metrics
		| "\(.time) \(."cost.cpu_time") \(."cost.bytes")"' run.json
}

for workload in hackbench c-ray; do
	figures $workload profile >ours
	figures $workload perf-record-g >peer
	# Both pay the kernel for each sample, so equal within kgauge's margin of 2% is the target.
	report_ratio "$workload time (s)" 1 0 1.02
	report_ratio "$workload own CPU (s)" 2 0 1
	report_ratio "$workload bytes" 3 0 0.1
done
finish
