# shellcheck shell=bash disable=SC2016 # awk's and jq's variables
# The definitions of Debian's real benchmarks: here, in a guest, and over ssh.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=ssh_guest.bash
. "$(dirname "$0")/ssh_guest.bash"

write_suite() {
	cat >suite.json <<'END'
{"rounds": 1, "warmup": 0, "cases": [
 {"workload": "tbench", "params": {"seconds": 2, "clients": 2}},
 {"workload": "perf-pipe", "params": {"loops": 1000}},
 {"workload": "perf-messaging", "params": {"groups": 1, "loops": 100}},
 {"workload": "stress-ng", "params": {"seconds": 1}},
 {"workload": "sysbench", "params": {"seconds": 1}, "clients": 2},
 {"workload": "sysbench-mutex", "params": {"locks": 1000}},
 {"workload": "cyclictest", "params": {"seconds": 1, "threads": 2}, "requires": {"root": true}},
 {"workload": "wakeup", "params": {"seconds": 1, "footprint_kib": 4}}]}
END
}

# expect_score CASE METRIC STREAM AWK: the score is what that program finds in the kept output.
expect_score() {
	local printed
	jq --arg name "$1" '.series[] | select(.case == $name) | .samples[0]' stdout >sample
	[[ $(jq -r .status sample) != skipped || $(id -u) == 0 ]] || return 0
	printed=$(gzip -dcf results/*/*/"$(jq -r ".artifacts.\"$3.txt\"" sample)" | awk -v OFMT=%.9f "$4")
	expect_json sample '.metrics[$metric] / ($printed | tonumber) | . > 0.999999 and . < 1.000001' \
		--arg metric "$2" --arg printed "$printed"
}

expect_client_scores() {
	expect_score tbench throughput stdout '$1 == "Throughput" { print $2 }'
	expect_score sysbench events stdout '/number of events/ { sum += $NF } END { print sum }'
}

expect_scores() {
	expect_client_scores
	expect_score perf-pipe latency stdout '$2 == "usecs/op" { print $1 }'
	expect_score perf-messaging time stdout '$1 == "Total" { print $3 }'
	expect_score sysbench-mutex time stdout '/total time/ { print $NF + 0 }'
	expect_score cyclictest latency_max stdout \
		'/^T:/ { sub(/.*Max:/, ""); if ($1 > most) most = $1 } END { print most / 1000 }'
	expect_score wakeup rps stdout '/per second/ { print $NF }'
	expect_json stdout '.series[] | select(.case == "stress-ng") | .samples[0].metrics.rate > 0'
}

test_here() {
	unshare -n true 2>/dev/null || unshare -rn true 2>/dev/null || skip "no network namespaces"
	write_suite
	expect_status 0 kgauge run suite.json --format json
	expect_scores
}

test_in_a_guest() {
	write_suite
	expect_status 0 kgauge run suite.json --boots 1 --format json --kernel "$(kernel_image 6.12)"
	expect_scores
	expect_status 0 kgauge run suite.json --dry-run --format json --kernel other
	expect_json stdout '.plan[].basis == "stored"'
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
	write_suite
	start_guest box 6.12
	# Its disk is too small for all the programs.
	expect_status 0 kgauge run suite.json --only tbench --only sysbench --format json --ssh box
	expect_client_scores
	expect_equal "$(ssh box 'netstat -ltn | grep -c :7003; pidof tbench_srv; true')" 0
	kgauge run suite.json --only tbench --ssh box --knob sysctl:net.ipv4.tcp_autocorking=0 \
		--format json >knob || true
	expect_json knob '.series[0].samples[0] | .status == "skipped", (.reason | contains("would not reach"))'
}

run_tests
