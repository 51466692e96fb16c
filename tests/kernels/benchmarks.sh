# shellcheck shell=bash disable=SC2016 # awk's and jq's variables
# Servers and their clients, in a guest and over ssh.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=ssh_guest.bash
. "$(dirname "$0")/ssh_guest.bash"

# expect_score CASE METRIC AWK: the score is what that program finds in the kept output.
expect_score() {
	local printed
	jq --arg name "$1" '.series[] | select(.case == $name) | .samples[0]' stdout >sample
	printed=$(gzip -dcf results/*/*/"$(jq -r '.artifacts."stdout.txt"' sample)" | awk -v OFMT=%.9f "$3")
	expect_json sample '.metrics[$metric] / ($printed | tonumber) | . > 0.999999 and . < 1.000001' \
		--arg metric "$2" --arg printed "$printed"
}

# A guest has only loopback, so its own network will do, and there the knob applies.
test_a_network_knob_reaches_the_clients_in_a_guest() {
	cat >suite.json <<'END'
{"rounds": 1, "warmup": 0, "cases": {"clients": 2, "expect": "timeout = 66",
 "command": ["sh", "-c", "mock-service ask 7811 a && cat /proc/sys/net/ipv4/tcp_fin_timeout"],
 "server": {"command": ["mock-service", "serve", "127.0.0.1", "7811"], "port": 7811},
 "metrics": {"name": "timeout", "regex": "^([0-9]+)$", "better": "higher"}}}
END
	PATH=$BUILD/tests/programs:$PATH expect_status 0 kgauge run suite.json --boots 1 --format json \
		--kernel "$(kernel_image 6.12)" --knob sysctl:net.ipv4.tcp_fin_timeout=33
	expect_json stdout '.series[0].samples[0].status == "ok"'
}

# This host has an Ethernet interface, so the server cannot fall back to its network.
test_over_ssh() {
	echo '{"rounds": 1, "warmup": 0, "cases": [{"workload": "tbench", "params": {"seconds": 2, "clients": 2}},
		{"workload": "sysbench", "params": {"seconds": 1}, "clients": 2}]}' >suite.json
	start_guest box 6.12
	expect_status 0 kgauge run suite.json --format json --ssh box
	expect_score tbench throughput '$1 == "Throughput" { print $2 }'
	expect_score sysbench events '/number of events/ { sum += $NF } END { print sum }'
	expect_equal "$(ssh box 'netstat -ltn | grep -c :7003; pidof tbench_srv; true')" 0
	kgauge run suite.json --only tbench --ssh box --knob sysctl:net.ipv4.tcp_autocorking=0 \
		--format json >knob || true
	expect_json knob '.series[0].samples[0] | .status == "skipped", (.reason | contains("would not reach"))'
}

run_tests
