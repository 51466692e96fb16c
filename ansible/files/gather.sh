#!/bin/sh
# gather.sh STORE
# Reads what on-host.sh printed, adds its runs to the store, and says what happened. Fails unless
# kgauge succeeded there and its results are here.
set -eu
store=$1
# In the store, so that a run appears by one rename; too deep for a reader to take it for a run.
incoming=$(mktemp -d "$store/.incoming.XXXXXX")
trap 'rm -rf "$incoming"' EXIT
trap 'exit 1' HUP INT TERM
cd "$incoming"
tr -d '\r' >said

tagged() {
	LC_ALL=C sed -n "s/^kgauge-$1 //p" said
}

die() {
	echo "$*"
	exit 1
}

status=$(tagged end)
if [ -z "$status" ]; then
	echo "no results: the job ended early, or the connection dropped"
	grep -av '^kgauge-data ' said | tail -n 20
	exit 1
fi

mkdir runs
tagged data >encoded
if [ -s encoded ]; then
	base64 -d encoded | tar -xzof - -C runs || die "no results: they arrived damaged"
fi

count=0
for run in runs/*/*; do
	[ -e "$run" ] || continue
	kernel=${run#runs/} && kernel=${kernel%/*}
	mkdir -p "$store/$kernel"
	mv "$run" "$store/$kernel/"
	[ ! -e "$store/${run#runs/}/run.json" ] || count=$((count + 1))
done

[ "$status" = 0 ] || echo "kgauge ended with exit status $status"
tagged log
[ $count != 0 ] || die "no results"
echo "stored $count run in $store"
[ "$status" = 0 ]
