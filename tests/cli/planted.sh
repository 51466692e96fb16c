#!/usr/bin/env bash
# Stores, caches and temporary directories that another user has written to.
# shellcheck disable=SC2016 # jq expands these
# shellcheck source=tests/cli/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/support/commits.sh
. "$SOURCE/tests/support/commits.sh"

OTHER_USER=65534
RUN=(kgauge run -n 2 --warmup 0)
BISECT=(kgauge bisect -n 2 --warmup 0 --budget 0.001 --repo repo --good c0 --bad main)

new_repo() {
	export XDG_CACHE_HOME=$PWD/cache
	git init -q -b main repo
	commit c0
}

# ./safe holds what no link may lead kgauge to.
prepare() {
	mkdir safe results
	echo secret >safe/file
	touch probe
	chown $OTHER_USER probe 2>/dev/null || skip "only root can give a link to another user"
}

# plant TARGET PATH: in place of whatever is there.
plant() {
	rm -rf "$2"
	mkdir -p "$(dirname "$2")"
	ln -s "$PWD/$1" "$2"
	chown -h $OTHER_USER "$2"
}

expect_safe() {
	expect_equal "$(ls -A safe) $(<safe/file)" "file secret"
}

expect_refusal() {
	expect_status "$@"
	expect_in stderr "another user's symlink"
	expect_safe
}

# Leaves $run with one of its two samples.
make_unfinished_run() {
	expect_status 0 "${RUN[@]}" --label mine -- echo output
	run=$(echo results/*/*)
	jq '.status = "interrupted" | del(.series[0].samples[1])' "$run/run.json" >unfinished.json
	cp unfinished.json "$run/run.json"
}

test_no_directory_of_a_store_is_written_through_a_link() {
	prepare
	make_unfinished_run
	plant safe "$run/artifacts"
	expect_refusal 3 kgauge resume last
	expect_status 0 kgauge prune --all --artifacts
	plant safe "${run%/*}"
	expect_refusal 3 "${RUN[@]}" -- true
	plant safe results/imported
	printf 'BenchmarkA 1 5 ns/op\n' >go.txt
	expect_refusal 3 kgauge import go.txt --label go
	line_of 1
	plant safe results/bisect
	expect_refusal 3 "${BISECT[@]}" -- true
	plant safe results
	expect_refusal 2 "${RUN[@]}" -- true
}

test_no_file_of_a_run_is_written_through_a_link() {
	prepare
	make_unfinished_run
	plant safe/file "$run/artifacts/s0-r1-stdout.txt"
	expect_status 0 kgauge resume last
	cp unfinished.json "$run/run.json"
	ln -f safe/file "$run/artifacts/s0-r1-stdout.txt"
	ln -f safe/file "$run/journal.jsonl"
	expect_status 0 kgauge resume last
	expect_safe
	plant safe/file "$run/journal.jsonl"
	expect_refusal 2 kgauge show last
}

test_nothing_is_read_or_changed_behind_a_link() {
	local planted
	prepare
	make_unfinished_run
	mv results outside
	cp -a outside before
	for planted in "$run/run.json" "$run" "${run%/*}"; do
		rm -rf results
		cp -a outside results
		plant "outside/${planted#results/}" "$planted"
		expect_refusal 2 kgauge show last
		expect_refusal 2 kgauge resume last
		expect_refusal 0 kgauge list --format json
		expect_json stdout '.runs == []'
		kgauge label last other >/dev/null 2>&1 || true
		kgauge prune last >/dev/null 2>&1 || true
		diff -r before outside
	done
}

test_our_own_links_and_the_owners_store_are_followed() {
	prepare
	make_unfinished_run
	mv "${run%/*}" moved
	ln -s ../moved "${run%/*}"
	plant results home/results
	chown $OTHER_USER home
	expect_status 0 kgauge resume mine --results home/results --format json
	expect_json stdout '.status == "complete"'
}

test_a_report_replaces_a_link_and_reaches_no_device_through_it() {
	prepare
	plant safe/file report
	expect_status 0 kgauge list -o report
	expect_safe
	ln -s /dev/full device
	expect_status 3 kgauge list --format json -o device
	plant device report
	expect_status 0 kgauge list --format json -o report
	expect_json report '.runs == []'
}

test_state_and_temporary_links_are_left_alone() {
	prepare
	plant safe state/lock
	plant safe tmp/kgauge-sample-4194304-abcdef
	TMPDIR=$PWD/tmp expect_status 0 "${RUN[@]}" -- true
	expect_safe
}

test_root_builds_only_where_nobody_else_can_write() {
	prepare
	line_of 1
	plant safe cache/kgauge
	expect_refusal 3 "${BISECT[@]}" -- true
	plant safe work
	expect_refusal 3 "${BISECT[@]}" --work work -- true
	plant safe theirs/tree
	touch theirs/kgauge-work
	chmod 777 theirs
	expect_status 3 "${BISECT[@]}" --work theirs -- true
	expect_in stderr "another user can write to"
	chmod 755 theirs
	chown $OTHER_USER theirs
	expect_status 3 "${BISECT[@]}" --work theirs -- true
	expect_safe
}

# The first build plants a link in place of the second one's log.
test_a_build_log_is_not_written_through_a_link() {
	prepare
	line_of 1
	plant safe/file link
	expect_status 1 "${BISECT[@]}" --build "echo built; [ \$KGAUGE_COMMIT != $(hash_of c0) ] ||
		mv \"\$SCRATCH/link\" \"\$(echo \"\$SCRATCH\"/results/bisect/*)/build-$(hash_of c1 | cut -c-12).log\"" -- false
	expect_equal "$(cat results/bisect/*/build-*.log)" $'built\nbuilt'
	expect_safe
}

test_no_reader_waits_for_a_fifo() {
	local name words
	expect_status 0 "${RUN[@]}" --label good -- true
	expect_status 0 "${RUN[@]}" --label other -m tree -- true
	mv results clean
	printf 'BenchmarkA 1 5 ns/op\n' >go.txt
	for name in run.json journal.jsonl kernel.config.gz artifacts; do
		rm -rf results
		cp -a clean results
		run=$(printf '%s\n' results/*/* | tail -n 1)
		mkdir -p results/bisect/1
		touch "$run/journal.jsonl" "$run/kernel.config.gz"
		find "$run/$name" -type f -exec sh -c 'rm "$0"; mkfifo "$0"' {} \;
		mkfifo results/bisect/1/bisect.json
		for words in list 'show good' 'import go.txt --label go'; do
			# shellcheck disable=SC2086 # several words
			expect_status 0 timeout -s KILL 60 kgauge $words
		done
		for words in 'show other' 'tree other' 'compare good other' 'history true' 'show 1'; do
			# shellcheck disable=SC2086
			timeout -s KILL 60 kgauge $words >/dev/null 2>&1 || (($? == 2)) || fail "$name: $words"
		done
	done
}

# Every stored command, and git, would leave a mark.
test_no_reader_runs_a_stored_command() {
	local id words
	line_of 1
	printf '#!/bin/sh\n: >"$SCRATCH/ran"\n' >mark
	chmod +x mark
	jq -n '{name: "marks", modes: ["none", {name: "wrapped", wrap: ["env", $mark], direct: true,
		report: [$mark]}], cases: [{name: "a", command: [$mark], setup: [{command: [$mark]}]}]}' \
		--arg mark "$PWD/mark" >suite.json
	expect_status 0 "${RUN[@]}" suite.json --label one
	expect_status 0 "${RUN[@]}" suite.json --label two
	expect_status 1 "${BISECT[@]}" --build "$PWD/mark; false" --format json -- "$PWD/mark"
	id=$(jq -r .id stdout)
	jq -n '{results: [{command: "$(\($mark))", times: [1, 2]}]}' --arg mark "$PWD/mark" >foreign.json
	rm ran
	mkdir bin
	ln -s ../mark bin/git
	for words in list 'show one' 'show two --format html' "show $id" 'compare one two' \
		'compare one two --format mail' 'history marks' 'import foreign.json --label h' 'show h'; do
		# shellcheck disable=SC2086 # several words
		PATH=$PWD/bin:$PATH expect_status 0 kgauge $words
		[[ ! -e ran ]] || fail "a command was run by: kgauge $words"
	done
}

run_tests_overlapped
