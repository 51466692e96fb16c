#!/bin/sh
# Runs in a guest, and prints its results as a base64 tarball.
set -eu
PATH=$PATH:$PWD:$(dirname "$(find / -xdev -type f -name kgauge | head -n 1)")
mkdir -p /tmp/trees /etc
chmod 777 /tmp/trees
cd /tmp/trees
echo 'nobody:x:65534:65534::/:/bin/sh' >/etc/passwd

# collect NAME USER ARGUMENT...
collect() {
	name=$1 user=$2
	shift 2
	echo "{\"rounds\": 1, \"warmup\": 0, \"modes\": [\"tree\"], \"cases\": [{\"name\": \"tasks\",
		\"command\": [\"known-tasks\"$(printf ', "%s"' "$@")]}]}" >suite.json
	# The kgauge that runs this script holds the usual lock.
	su -m "$user" -c "PATH=$PATH KGAUGE_STATE=/tmp/trees/$user kgauge run suite.json --results $name" >&2
}

echo 'root:x:0:0::/:/bin/sh' >>/etc/passwd
collect spin root spin 1000 2000
collect children root children 1000
collect heir root exec known-tasks spin 100
KGAUGE_TREE_EVENTS=page-faults collect faults root spin 1000 2000
collect denied nobody spin 1000 2000
echo 1 >/proc/sys/kernel/perf_event_paranoid
collect user nobody spin 1000 2000
collect user-children nobody children 1000
tar cz spin children heir faults denied user user-children | base64
