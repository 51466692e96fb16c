#!/usr/bin/env bash
# Debian's kernels in QEMU: what is measured there.
# shellcheck disable=SC2016 # the guest's shell and jq expand these
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

header_field() {
	od -An -t "u$3" -j $(($2)) -N "$3" "$1" | tr -d ' '
}

# From the ELF file inside the image, so without a boot.
image_build_id() {
	local start=$((($(header_field "$1" 0x1f1 1) + 1) * 512 + $(header_field "$1" 0x248 4))) tool
	# The payload ends with its unpacked size.
	dd if="$1" of=payload iflag=skip_bytes,count_bytes skip=$start status=none \
		count=$(($(header_field "$1" 0x24c 4) - 4))
	for tool in zstd lz4 xz; do
		! $tool -dc <payload >vmlinux 2>/dev/null || break
	done
	readelf -n vmlinux 2>/dev/null | awk '/Build ID:/ { print $NF }'
}

# artifact RUN_JSON CASE NAME: of the case's first sample.
artifact() {
	local path
	path=$(jq -er --arg case "$2" --arg name "$3" \
		'first(.series[] | select(.case == $case)).samples[0].artifacts[$name]' "$1")
	gzip -dcf "$(dirname "$1")/$path"
}

# check_kernel NAME [SCHEDSTAT_VERSION]
check_kernel() {
	local directory build_id run version
	directory=$(kernel_dir "$1")
	build_id=$(image_build_id "$directory/vmlinuz")
	cat >suite.json <<'END'
{"rounds": 2, "warmup": 0, "requires": {"config": ["CONFIG_SMP"], "modules": ["msr"]},
 "cases": [{"workload": "hackbench", "params": {"groups": 1, "loops": 10, "ipc": "pipe"}},
           {"name": "look", "command": ["sh", "-c",
             "head -n 1 /proc/schedstat; echo stats=$(cat /proc/sys/kernel/sched_schedstats); echo msr=$(grep -c '^msr ' /proc/modules)"],
            "metrics": [{"name": "stats", "regex": "stats=([0-9]+)", "better": "lower"},
                        {"name": "msr", "regex": "msr=([0-9]+)", "better": "higher"}]}]}
END
	expect_status 0 kgauge run suite.json -m none -m schedstat --boots 1 --format json \
		--kernel "$directory/vmlinuz" --modules "$directory/modules" --smp 4,threads=2
	run=$(echo results/*/*/run.json)
	version=$(artifact "$run" look stdout.txt | sed -n 's/^version //p')
	expect_equal "$version" "${2:-$version}"
	expect_equal "${#build_id}" 40
	expect_equal "$(dirname "$(dirname "$run")")" "results/$(kernel_release "$1")-${build_id:0:12}"
	expect_json stdout '.kernel | .release == $release and .build_id == $id and
		.schedstat_version == $version and .config_source != null' \
		--arg release "$(kernel_release "$1")" --arg id "$build_id" --argjson version "$version"
	expect_json stdout '.host.name == "qemu on \($host)"' --arg host "$(uname -n)"
	expect_json stdout '(.conditions.hypervisor == "QEMU TCG") == (.conditions | has("emulation"))'
	expect_json stdout '.emulated == (.conditions | has("emulation"))'
	expect_json stdout '[.series[].samples[].status] == [range(8) | "ok"]'
	expect_json stdout '.series[] | select(.case == "hackbench" and .mode == "schedstat") |
		.samples[].metrics | .["schedstat.ttwu_count"] > 20 and .["schedstat.pcount"] > 40 and ($newer or
		has("schedstat.SMT.newidle_lb_count") and has("schedstat.MC.newidle_lb_count"))' \
		--argjson newer "$(jq -n "$version > $NEWEST_KNOWN_SCHEDSTAT")"
	# The second round's samples without the mode come after samples with it.
	expect_json stdout '.series[] | select(.case == "look") | (.mode == "schedstat") as $on |
		.samples[].metrics | .msr == 1 and (.stats == 1) == $on'
	expect_in "$(dirname "$run")/$(jq -r '.boots[0].log' "$run")" "Linux version $(kernel_release "$1")"
}

test_6_1_has_schedstat_15() {
	check_kernel 6.1 15
}

test_6_12_has_schedstat_16() {
	check_kernel 6.12 16
}

test_the_backports_kernel() {
	check_kernel 7.x
}

test_append_compares_one_image_with_itself() {
	cat >suite.json <<'END'
{"rounds": 2, "warmup": 0,
 "cases": [{"name": "cpus", "command": ["sh", "-c", "grep -c ^processor /proc/cpuinfo"],
            "metrics": [{"name": "cpus", "regex": "([0-9]+)", "better": "higher"}]}]}
END
	expect_status 0 kgauge ab suite.json --boots 2 --format json --kernel "$(kernel_image 6.12)" \
		--side both --side one --append maxcpus=1
	expect_json stdout '.rows[0] | .baseline == 2 and .value == 1'
	expect_json stdout 'any(.differences[]; .key == "cmdline")'
	jq -s . results/*/*/run.json >runs.json
	expect_json runs.json '[.[].series[].samples[].boot_id] | length == 8 and (unique | length) == 4'
	expect_json runs.json 'map(.host.id) | unique | length == 1'
	expect_json runs.json '.[].boots[] | .changed | length == 0'
}

test_side_options_files_and_nodes_reach_the_guest() {
	mkdir 'dossier é' && cd 'dossier é'
	echo carried >data.txt
	cat >look <<'END'
#!/bin/sh
echo "$(cat data.txt) $GREETING in $PWD"
echo "policy $(cut -d' ' -f41 /proc/self/stat) on $(awk '/Cpus_allowed_list/ { print $2 }' /proc/self/status)"
echo "slice $(cat /proc/sys/kernel/sched_rr_timeslice_ms)"
echo "distances $(cat /sys/devices/system/node/node0/distance)"
echo "interfaces $(ls /sys/class/net) $(cat /sys/class/net/lo/flags)"
grep -o ' NO_TTWU_QUEUE' /sys/kernel/debug/sched/features
END
	chmod +x look
	echo '{"rounds": 1, "warmup": 0, "cases": [{"name": "look", "command": ["./look"],
		"files": ["look", "data.txt"]}]}' >suite.json
	expect_status 0 kgauge run suite.json -m schedstat --boots 1 --kernel "$(kernel_image 6.12)" \
		--smp 4 --numa 2x2 --env GREETING=hello --policy batch --cpus 1-2 \
		--knob sysctl:kernel.sched_rr_timeslice_ms=40 --knob sched_feat:NO_TTWU_QUEUE
	artifact ../results/*/*/run.json look stdout.txt >seen
	expect_in seen "carried hello in $PWD
policy 3 on 1-2
slice 40
distances 10 20 32 32
interfaces lo 0x9
 NO_TTWU_QUEUE"
}

run_tests
