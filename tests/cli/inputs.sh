# shellcheck shell=bash disable=SC2016 # scripts in single quotes are the workloads'
# What a command reads: its standard input, its script, and directories in `files`.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=../support/hosts.sh
. "$SOURCE/tests/support/hosts.sh"

COUNT=(-- sh -c 'wc -l >>"$SCRATCH/seen"')

# expect_seen COUNTS: the lines that each sample and warm-up read.
expect_seen() {
	expect_equal "$(xargs <seen)" "$1"
	rm seen
}

short_hash() {
	echo "sha256 $(sha256sum <"$1" | cut -c 1-12)"
}

test_each_sample_reads_the_file_from_its_start() {
	seq 7 >in
	expect_status 0 kgauge run -n 2 --format json "${COUNT[@]}" <in
	expect_seen '7 7 7'
	expect_json stdout '.conditions["file.stdin"] == $hash' --arg hash "$(short_hash in)"
	expect_status 0 kgauge ab -n 1 --side a --side b --env B=1 "${COUNT[@]}" <in
	expect_seen '7 7 7 7'
	expect_status 0 kgauge run -n 1 --wrap 'greedy=sh -c "cat; exec \"$@\"" sh' -m greedy "${COUNT[@]}" <in
	expect_seen '7 7'
	expect_status 0 kgauge tree "${COUNT[@]}" <in
	expect_seen 7
	expect_status 0 kgauge run -n 1 -- sh -c 'head -c 5 | wc -c >>seen' </dev/zero
	expect_seen '5 5'
}

test_piped_data_reaches_each_sample() {
	seq 7 | expect_status 0 kgauge run -n 2 "${COUNT[@]}"
	expect_seen '7 7 7'
	seq 100000 | expect_status 0 kgauge run -n 1 "${COUNT[@]}"
	expect_seen '100000 100000'
	(sleep 0.7 && seq 3) | expect_status 0 kgauge run -n 1 "${COUNT[@]}"
	expect_seen '3 3'
	seq 4 >deleted
	exec 5<deleted
	rm deleted
	expect_status 0 kgauge run -n 1 "${COUNT[@]}" <&5
	expect_seen '4 4'
}

test_a_loop_keeps_its_lines() {
	local line
	echo '{"rounds": 1, "warmup": 0, "cases": [{"command": ["cat"]}]}' >suite.json
	seq 3 >list
	loop() {
		while read -r line; do
			expect_status 0 kgauge run suite.json
			expect_status 0 kgauge run -n 1 --warmup 0 -- cat
			echo "$line" >>seen
		done
	}
	loop <list
	expect_seen '1 2 3'
	seq 3 | loop
	expect_seen '1 2 3'
}

test_an_idle_pipe_is_no_input_unless_data_comes() {
	mkfifo pipe
	exec 5<>pipe
	expect_status 0 kgauge run -n 1 "${COUNT[@]}" <&5
	expect_seen '0 0'
	expect_in stderr 'nothing came on standard input'
	expect_status 2 kgauge run -n 1 -- sh -c 'echo late data >pipe' <&5
	expect_in stderr 'the command ran without it'
}

test_a_changed_input_stops_the_run_until_it_is_back() {
	local script='wc -l >>seen; [ -e edited ] || { : >edited; echo 8 >>in; }'
	seq 7 >in
	expect_status 3 kgauge run -n 2 --warmup 0 --label a -- sh -c "$script" <in
	expect_in stderr "$(pwd -P)/in changed during the run"
	expect_status 3 kgauge resume a
	expect_in stderr 'its file stdin has changed'
	seq 7 >in
	expect_status 0 kgauge resume a
	expect_seen '7 7'
}

test_resume_needs_piped_data_again() {
	echo 'wc -l >>seen; [ -e edited ] || { : >edited; echo >>w.sh; }' | tee original >w.sh
	seq 7 | expect_status 3 kgauge run -n 2 --warmup 0 --label a -- sh w.sh
	cp original w.sh
	expect_status 2 kgauge resume a
	expect_in stderr 'pipe the same data into'
	seq 6 | expect_status 3 kgauge resume a
	seq 7 | expect_status 0 kgauge resume a
	expect_seen '7 7'
}

test_input_script_and_directory_reach_a_host() {
	make_host box
	echo "wc -l >>'$PWD/seen'" >w.sh
	seq 7 >in
	expect_status 0 kgauge run -n 1 --ssh box --format json -- sh w.sh <in
	expect_json stdout '.conditions | .["file.stdin"] == $input, .["file.w.sh"] == $script' \
		--arg input "$(short_hash in)" --arg script "$(short_hash w.sh)"
	seq 3 | expect_status 0 kgauge run -n 1 --ssh box -- sh w.sh
	expect_seen '7 7 3 3'
	make_directory true
	expect_equal "$(directory_hash --ssh box)" "$(directory_hash)"
}

test_scripts_are_recorded_but_not_data_or_output() {
	local words expected
	echo 'echo $$ >>out' | tee w.sh >run
	echo '{ print }' >w.awk
	echo 1 >w.pl
	chmod +x run
	cp /bin/true program
	touch out
	while IFS='|' read -r expected words; do
		eval "expect_status 0 kgauge run -n 2 --format json -- $words" </dev/null
		expect_json stdout '[.conditions | keys[] | select(startswith("file."))] | join(" ") == $keys' \
			--arg keys "$expected"
	done <<-'END'
		file.w.sh|sh w.sh out
		file.w.sh|/bin/bash -e -o pipefail w.sh
		file.w.sh|env A=1 nice -n 1 sh w.sh
		file.w.sh|sh -ec 'true; A=1 sh w.sh >/dev/null'
		file../run|sh -c './run && true'
		file../program|timeout 60 ./program out
		file.w.awk|awk -f w.awk out
		|awk '{ print }' out
		|sh -c 'echo $$ >>$0' out
		|sh -c 'echo "# $$" >w.pl; sh w.pl'
		|sh -c 'echo $$ >>program; ./program'
		|nice touch ./run
		|grep -q -e sh -e echo w.sh
	END
}

# make_directory SCRIPT: a suite with the directory "data" in its files.
make_directory() {
	mkdir -p data/sub
	echo 1 >data/sub/file
	ln -sfn .. data/sub/loop
	jq -n --arg script "$1" '{rounds: 2, warmup: 0, cases: [{command: ["sh", "-c", $script],
		files: ["data"]}]}' >suite.json
}

directory_hash() {
	kgauge run suite.json -n 1 --format json "$@" | jq -er '.conditions["file.data"]'
}

test_a_change_in_a_directory_stops_the_run() {
	local script
	for script in 'echo 2 >data/sub/file' ': >data/new' 'rm data/sub/file' 'mv data/sub/file data/moved'; do
		make_directory "$script"
		expect_status 3 kgauge run suite.json
		expect_in stderr 'data changed during the run'
	done
}

test_a_directory_is_its_names_and_contents() {
	local before
	make_directory 'touch data/sub/file; mkdir -p data/__pycache__; echo $$ >data/__pycache__/a'
	before=$(directory_hash)
	kgauge run suite.json --results data/results >data/log
	rm data/log
	expect_equal "$(directory_hash)" "$before"
	echo 2 >data/sub/file
	[[ $(directory_hash) != "$before" ]] || fail "an edit left the hash as it was"
}

run_tests
