#!/bin/sh
# pack.sh KGAUGE SUITE STORE TEMPORARY_DIRECTORY
# Makes the job for the hosts: on-host.sh with the bundle appended. Prints the job's path, the
# bundle's size and the store's absolute path, a line each.
set -eu
kgauge=$1 suite=$2 store=$3 job=$4/kgauge-job bundle=$4/kgauge.tar.gz

die() {
	echo "$*" >&2
	exit 2
}

command -v "$kgauge" >/dev/null || die "there is no '$kgauge'; run make, or set kgauge_program"
"$kgauge" bundle "$suite" -o "$bundle"
# Found out only after the run, this would cost the results.
if ! mkdir -p -- "$store" || [ ! -w "$store" ]; then
	die "cannot write to '$store'; set kgauge_results to another directory"
fi
cat "$(dirname "$0")/on-host.sh" "$bundle" >"$job"
printf '%s\n' "$job" $(($(wc -c <"$bundle")))
CDPATH='' cd -- "$store"
pwd
