#!/bin/sh
# on-host.sh BUNDLE_BYTES [WORDS]
# Runs on a host, with the bundle appended to this file. WORDS are the options of `kgauge run`,
# quoted for a shell and then in base64. For gather.sh, it prints lines that begin with a tag:
#   kgauge-log TEXT   kgauge-data BASE64   kgauge-end STATUS
bundle_bytes=$1 words=${2:-} work=''

give_up() {
	printf '\nkgauge-log %s\nkgauge-end 3\n' "$*"
	exit 0
}

remove_work() {
	cd / || return
	[ -z "$work" ] || { chmod -R u+rwx "$work"; rm -rf "$work"; }
	work=''
}

# After a hang-up, Ansible is no longer there to remove its copy of this script.
# shellcheck disable=SC2317 # a trap calls it
clean_up() {
	trap '' HUP INT PIPE TERM
	remove_work
	case $0 in */ansible-tmp-*/*) rm -f "$0" && rmdir "${0%/*}" ;; esac
}

allows_execution() {
	echo '#!/bin/sh' >"$1/try" && chmod +x "$1/try" && "$1/try"
}

choose_work() {
	for place in "${TMPDIR:-}" /tmp /var/tmp /dev/shm "$HOME"; do
		case $place in *[:\;]* | [!/]* | '') continue ;; esac
		work=$(mktemp -d "$place/kgauge.XXXXXX") && allows_execution "$work" && return
		remove_work
	done 2>/dev/null
	give_up "none of \$TMPDIR, /tmp, /var/tmp, /dev/shm and \$HOME is writable and allows execution"
}

trap clean_up EXIT
trap 'exit 1' HUP INT PIPE TERM
for tool in base64 gzip mktemp sed tail tar; do
	command -v $tool >/dev/null || give_up "the host lacks $tool; install that, or busybox"
done
choose_work
cd "$work" || exit
tail -c "$bundle_bytes" "$0" | gzip -dc | tar -xof - ||
	give_up "cannot unpack the bundle in ${work%/*}; is that disk full?"

# The bundle has a starting directory for the suite that it was made from, and for no other.
set -- kgauge/start/*
suite=${1##*/}
eval "set -- $(echo "$words" | base64 -d)"
mkdir results empty
(cd empty && exec ../kgauge/kgauge run --results "$work/results" "$suite" "$@") \
	</dev/null >report 2>messages
status=$?

echo
[ $status = 0 ] || tail -n 20 messages | sed 's/^/kgauge-log /'
echo
tar -cf - -C results . | gzip | base64 | sed 's/^/kgauge-data /'
echo "kgauge-end $status"
exit 0
