# shellcheck shell=bash
# A benchmark sources this, measures ours and a peer with interleave, judges each ratio with
# report_ratio and ends with finish. It runs in an empty directory, with kgauge on PATH.
# ROUNDS in the environment overrides each benchmark's number of rounds.
set -euo pipefail
shopt -s inherit_errexit

BUILD=$(cd "${BUILD:-$(dirname "${BASH_SOURCE[0]}")/../../build}" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export PATH=$BUILD:$PATH LC_ALL=C KGAUGE_RESULTS=$scratch/results
misses=0

need() {
	command -v "$1" >/dev/null || { echo "$1 is missing; run 'make bench'" >&2 && exit 1; }
}

# interleave ROUNDS OURS PEER [ARGUMENT...]: each command prints one line of numbers, which goes
# to ./ours or ./peer. After one warm-up the order is ABBA, which cancels a steady drift.
interleave() {
	local rounds=${ROUNDS:-$1} run_ours=$2 run_peer=$3 round
	shift 3
	"$run_ours" "$@" >/dev/null
	"$run_peer" "$@" >/dev/null
	rm -f ours peer
	for ((round = 0; round < rounds; round++)); do
		((round % 2)) || "$run_ours" "$@" >>ours
		"$run_peer" "$@" >>peer
		((round % 2 == 0)) || "$run_ours" "$@" >>ours
	done
}

# report_ratio LABEL COLUMN LOW HIGH: the median over rounds of ours / peer must lie in the range.
report_ratio() {
	local figures our_median peer_median ratio within verdict=ok target="$3 to $4"
	figures=$(jq -nr --rawfile ours ours --rawfile peer peer --argjson column "$2" \
		--argjson low "$3" --argjson high "$4" '
		def values_of: [split("\n")[:-1][] | split(" ")[$column - 1] | tonumber];
		def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
		($ours | values_of) as $a | ($peer | values_of) as $b
		| if $a == [] or ($a | length) != ($b | length) or ($a + $b | min) <= 0
		  then error("a round gave no measurement") else . end
		| ([$a, $b] | transpose | map(.[0] / .[1]) | median) as $ratio
		| "\($a | median) \($b | median) \($ratio) \($ratio >= $low and $ratio <= $high)"')
	read -r our_median peer_median ratio within <<<"$figures"
	[[ $3 != 0 ]] || target="at most $4"
	[[ $within == true ]] || { verdict=MISSED && misses=$((misses + 1)); }
	printf '%-22s ours %-9.4g peer %-9.4g ratio %.3f  target %s  %s\n' \
		"$1" "$our_median" "$peer_median" "$ratio" "$target" "$verdict"
}

finish() {
	((misses == 0))
}
