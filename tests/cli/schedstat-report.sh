# shellcheck shell=bash
# shellcheck disable=SC2016 # jq and awk have their own variables
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

CAPTURES=$FIXTURES/schedstat
V17=$CAPTURES/v17-7.3-8cpu
PUBLIC=${SCHEDSTAT_CAPTURES:-}

report() {
	expect_status 0 kgauge schedstat report "$@"
}

expect_page() {
	expect_equal "$(awk 'length > 80' stdout)" ""
	(($(wc -l <stdout) <= $1)) || fail "more than $1 lines"$'\n'"$(show_file stdout)"
}

# Words, whatever the alignment and wrapping.
expect_words() {
	tr -s ' \n' ' ' <stdout >words
	expect_in words "$1"
}

generate() {
	awk -v cpus=384 -v step=0 "$@" -f "$SOURCE/tests/support/schedstat.awk" >before.txt
	awk -v cpus=384 -v step=1 "$@" -f "$SOURCE/tests/support/schedstat.awk" >after.txt
}

# snapshot JIFFIES CPU_COUNTERS BUSY_COUNTERS: two like CPUs of version 16.
snapshot() {
	printf 'version 16\ntimestamp %s\n' "$1"
	for cpu in 0 1; do
		echo "cpu$cpu $2"
		echo "domain0 3 $3$(printf ' 0%.0s' {1..28})"
	done
}

test_every_capture_gives_the_expected_json() {
	for expected in "$CAPTURES"/*/expected.json; do
		report "${expected%/*}"/{before,after}.txt --format json
		expect_json stdout '
			def core: {version, elapsed_jiffies, cpus: [.cpus[] | {cpu, fields,
				domains: [.domains[] | {level, name, cpus, fields}]}]};
			core == ($want[0] | core), (.cpus[].domains[].reset | not),
			.total.fields.run_delay == ([$want[0].cpus[].fields.run_delay] | add),
			([.total.domains[].fields.idle_lb_count] | add)
				== ([$want[0].cpus[].domains[].fields.idle_lb_count] | add)
			' --slurpfile want "$expected"
		report "${expected%/*}"/{before,after}.txt
		expect_page 100
		expect_words system-wide
	done
}

# perf's lines for single CPUs, as {cpu, level, name, value, beside}.
perf_rows() {
	awk '/^CPU: </ { cpu = ""; next }
	     /^CPU: / { level = /DOMAIN/ ? level + 1 : -1; cpu = $2; next }
	     cpu != "" && $2 == ":" {
		gsub(/[*($)%]/, "")
		printf "{\"cpu\":%d,\"level\":%d,\"name\":\"%s\",\"value\":%s,\"beside\":%s}\n",
			cpu, level, $1, $3, (NF > 3 ? $4 : "null")
	     }' "$V17/perf-report.txt"
}

test_every_value_that_perf_prints_agrees() {
	perf_rows >perf.json
	report "$V17"/{before,after}.txt --format json
	expect_json stdout '
		def near($want): ((. // 0) - $want | fabs) < 0.00501;
		($perf | length) == 8 * (9 + 3 * 51),
		($perf[] as $row | .cpus[$row.cpu]
		| if $row.level < 0 then . else .domains[$row.level] end
		| ((.fields + .derived)[$row.name] | near($row.value)),
		  (select($row.beside) | .derived
		  | .[$row.name + "_avg_jiffies"] // (.[$row.name + "_share"] // 0) * 100
		  | near($row.beside)))' --slurpfile perf perf.json
	report "$V17"/{before,after}.txt -C 0 --all --per-cpu
	expect_words "CPU 0: Field Count yld_count 0 array_exp 0 sched_count 916 sched_goidle 51 5.57%"
	expect_words "575.87% of rq_cpu_time"
	for name in $(jq -r .name perf.json | sort -u); do
		expect_in words "$name "
	done
}

test_check_values_of_the_perf_manual() {
	snapshot 1000 "0 0 0 0 0 0 0 0 0" "0 0 0 0 0 0 0 0" >before.txt
	snapshot 3323 "0 0 9 1 4 1 80015632879 10 5" "136 131 0 0 7 0 0 0" >after.txt
	report before.txt after.txt
	expect_words "busy_lb_count 272 *AVG_JIFFIES 17.08"
	expect_words "*busy_lb_success_count 10 *busy_lb_avg_pulled 1.40"
	expect_words "rq_cpu_time 160031265758 80.02 s 160.0 s"
	expect_not_in stdout yld_count
	report before.txt after.txt --describe
	expect_words "booked when they leave the CPU, in ns"
}

test_sums_have_64_bits_and_success_is_never_negative() {
	snapshot 1000 "0 0 0 0 0 0 0 0 0" "0 0 0 0 0 0 0 0" >before.txt
	snapshot 90000000 "0 0 4000000000 0 0 0 9 9 9" "10 8 3 0 0 0 0 0" >after.txt
	report before.txt after.txt --format json
	expect_json stdout '.total | .fields.sched_count == 8000000000,
		.derived.ttwu_local_share == null,
		(.domains[0].derived | .busy_lb_success_count == 0, .busy_lb_avg_pulled == null)'
}

test_a_large_machine_fits_two_screens_and_shows_only_real_outliers() {
	generate
	report before.txt after.txt
	expect_page 80
	expect_words "same CPU 1 25.0% SMT core 2 10.0%"
	expect_words "MC LLC 16 50.0%"
	expect_words "*wait_per_timeslice 20 us"
	expect_words "No CPU stands out."
	generate -v slow=77
	report before.txt after.txt --format json
	expect_json stdout '[.outliers[] | [.measure, .side, .cpus]]
		== [["run_delay", "high", "77"], ["wait_per_timeslice", "high", "77"]],
		(.cpus | length) == 384, .cpus[200].domains[2].cpus == "192-383",
		(.total.domains[].derived.balance_success_share - 0.75 | fabs) < 0.001'
	report before.txt after.txt
	expect_words "high wait_per_timeslice 77 200 us 77 20 us"
}

test_csv_has_every_cpu_and_domain() {
	report "$V17"/{before,after}.txt --format csv
	expect_equal "$(wc -l <stdout)" $((1 + 1 + 3 + 8 * 4))
	expect_equal "$(awk -F, '{ print NF }' stdout | sort -u | wc -l)" 1
	expect_equal "$(awk -F, 'NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i }
		$at["cpu"] == "0" && $at["level"] == "SMT" {
			print $at["cpus"], $at["busy_lb_count"], "[" $at["pcount"] "]" }' stdout)" "0-1 29 []"
}

test_hotplug_is_marked_and_not_subtracted() {
	report "$V17"/hotplug-{before,cpu1-offline}.txt --format json
	expect_json stdout '.went_offline == "1", all(.cpus[]; .cpu != 1),
		(.cpus[].domains[] | .reset and .fields == null)'
	report "$V17"/hotplug-{before,cpu1-back}.txt --per-cpu
	expect_words "domains were reset and are left out"
	expect_not_in stdout lb_count
	report "$V17"/hotplug-{before,cpu1-offline}.txt --format csv
	expect_in stderr "went offline"
}

test_with_the_sysctl_off_three_fields_remain() {
	report "$V17"/sysctl-off-{before,after}.txt --all
	expect_words "kernel.sched_schedstats was off"
	expect_not_in stdout ttwu_count
	report "$V17"/sysctl-off-{before,after}.txt --format json
	expect_json stdout '.total | (.fields | keys) == ["pcount", "rq_cpu_time", "run_delay"],
		(.reason | test("off")), .domains[].fields == {}'
}

test_an_unknown_version_shows_what_is_safe() {
	sed 's/^version 17/version 99/' "$V17/before.txt" >before.txt
	sed 's/^version 17/version 99/' "$V17/after.txt" >after.txt
	report before.txt after.txt --all
	expect_in stdout WARNING
	expect_in stdout run_delay
	expect_not_in stdout lb_count
}

test_pasted_text_reads_the_same() {
	for name in before after; do
		{ echo '$ cat /proc/schedstat' && sed G "$V17/$name.txt"; } |
			sed 's/.*/> & \r/' >$name.txt
	done
	report "$V17"/{before,after}.txt --format csv -o clean.csv
	report before.txt after.txt --format csv
	cmp clean.csv stdout
}

test_bad_input_names_the_file_and_cause() {
	head -c 700 "$V17/after.txt" >cut.txt
	expect_status 2 kgauge schedstat report "$V17/before.txt" cut.txt
	expect_in stderr cut.txt
	expect_in stderr "cut off"
	expect_status 2 kgauge schedstat report "$V17"/{after,before}.txt
	expect_in stderr order
	expect_status 2 kgauge schedstat report "$V17/before.txt" "$CAPTURES/v15-6.1-8cpu/after.txt"
	expect_in stderr v15-6.1-8cpu/after.txt
	expect_status 2 kgauge schedstat report "$V17/before.txt" missing.txt
	expect_in stderr missing.txt
	expect_status 2 kgauge schedstat report "$V17"/{before,after}.txt -C 3-x
	expect_in stderr "'3-x'"
	expect_status 2 kgauge schedstat report "$V17"/{before,after}.txt --series 2
}

# A fake machine whose counters move on whenever ./advance runs.
fake_machine() {
	mkdir -p root/proc/sys/kernel
	echo 1 >root/proc/sys/kernel/sched_schedstats
	cat >advance <<-END
		#!/bin/sh
		echo >>'$PWD/steps'
		awk -v cpus=384 -v step=\$(wc -l <'$PWD/steps') -f '$SOURCE/tests/support/schedstat.awk' \
			>'$PWD/next' && mv '$PWD/next' '$PWD/root/proc/schedstat'
	END
	chmod +x advance
	./advance
	export KGAUGE_SYSROOT=$PWD/root
}

test_a_timeline_adds_up_to_the_total() {
	fake_machine
	expect_status 0 kgauge schedstat record -o recording --interval 0.1 -- \
		sh -c './advance; sleep 0.3; ./advance'
	report recording --format json
	expect_json stdout '(.intervals | length) >= 2,
		([.intervals[].total.fields.pcount] | add) == .total.fields.pcount'
	report recording
	expect_page 100
	expect_words "Seconds Running Waiting Wait/slice Wake-ups/s Migrations/s"
}

test_a_run_lists_all_its_series() {
	fake_machine
	echo '{"warmup": 0, "cases": [{"name": "once", "command": ["./advance"]},
		{"name": "twice", "command": ["sh", "-c", "./advance; ./advance"]}]}' >suite.json
	expect_status 0 kgauge run suite.json -n 1 -m schedstat
	report last --format json
	expect_json stdout '[.series[] | [.case, .elapsed_jiffies]] == [["once", 60000], ["twice", 120000]],
		.total == .series[0].total'
	report last
	expect_in stdout twice
	report last --series 2
	expect_words "120000 jiffies"
}

test_two_programs_under_one_label_are_not_added_up() {
	fake_machine
	expect_status 0 kgauge run -n 1 -m schedstat --label mixed -- ./advance
	expect_status 0 kgauge run -n 1 -m schedstat --label mixed -- sh -c './advance; ./advance'
	expect_status 2 kgauge schedstat report mixed
	expect_in stderr "cannot be pooled"
}

test_public_captures() {
	[[ -d $PUBLIC ]] || skip "SCHEDSTAT_CAPTURES names no directory"
	report "$PUBLIC"/v12-i386-2cpu-{before,after}.txt
	expect_words "with times in jiffies Elapsed 267455 jiffies"
	report "$PUBLIC"/v14-x86_64-2cpu-{before,after}.txt --format json
	expect_json stdout '.elapsed_jiffies == 1023, .time_unit == "ns"'
	for file in "$PUBLIC"/v15-*.txt; do
		awk '/^timestamp/ { $2 = sprintf("%.0f", $2 + 100) }
		     /^cpu/ { $4 = sprintf("%.0f", $4 + 9); $10 = sprintf("%.0f", $10 + 7) } 1' \
			"$file" >later.txt
		report "$file" later.txt --format json
		expect_json stdout '.total.fields.pcount == 7 * $cpus, .outliers == []' \
			--argjson cpus "$(grep -c ^cpu "$file")"
		report "$file" later.txt
		expect_page 100
	done
}

run_tests
