#!/usr/bin/env bash
# -o never replaces what the command uses.
# shellcheck source=tests/cli/lib.sh
. "$(dirname "$0")/lib.sh"

# expect_kept FILE KGAUGE_ARGUMENT...: they hold the -o. Nothing may have run.
expect_kept() {
	cp "$1" before
	rm -f ran
	expect_status 2 kgauge "${@:2}"
	expect_in stderr "kgauge: -o '"
	cmp "$1" before
	[[ ! -e ran ]] || fail "it measured first: ${*:2}"
}

write_suite() {
	mkdir -p bin data
	printf '#!/bin/sh\ntouch ran\n' | tee work.sh bin/tool >/dev/null
	chmod +x work.sh bin/tool
	echo 1 >data/input
	echo '{"rounds": 1, "warmup": 0, "cases": [{"name": "report", "files": ["data"],
		"command": ["sh", "-c", "./work.sh; tool"]}]}' >s.json
	PATH=$PWD/bin:$PATH
}

test_what_a_suite_uses_is_kept() {
	local file
	write_suite
	for file in s.json work.sh bin/tool data/input; do
		expect_kept $file run s.json -o $file
		expect_kept $file bundle s.json -o $file
	done
	expect_kept s.json ab s.json --side a --side b -o s.json
	expect_kept s.json overhead s.json --dry-run -o s.json
	expect_status 0 kgauge run s.json
	expect_kept work.sh resume last -o work.sh
}

test_links_and_other_spellings_are_seen_through() {
	local spelling
	write_suite
	ln -s s.json soft && ln s.json hard && ln -s . here
	for spelling in ./s.json "$PWD/s.json" data/../s.json soft hard here/s.json; do
		expect_kept s.json run s.json -o "$spelling"
	done
	expect_kept s.json run soft -o s.json
}

test_what_the_command_line_names_is_kept() {
	write_suite
	seq 100 105 >v.csv
	expect_kept work.sh run -o work.sh -- ./work.sh
	expect_kept bin/tool tree -o bin/tool -- tool
	expect_kept v.csv run -o v.csv -- tool --input=v.csv
	expect_kept v.csv run -o v.csv --env INPUT=v.csv -- tool
	# shellcheck disable=SC2094
	expect_kept v.csv run -o v.csv -- tool <v.csv
	expect_kept work.sh run -o work.sh --wrap 'sh work.sh' -- true
	expect_kept v.csv run -o v.csv --kernel v.csv -- tool
	expect_kept v.csv import v.csv --label i --metric time --unit s -o v.csv
	expect_kept work.sh profile record -o work.sh -- ./work.sh
	expect_kept v.csv schedstat record --from v.csv work.sh -o v.csv
	[[ ! -e results ]]
}

test_recordings_are_kept() {
	cp "$FIXTURES"/store-v1/{profile,schedstat}.data .
	expect_kept profile.data profile report profile.data -o profile.data
	expect_kept schedstat.data schedstat report schedstat.data -o schedstat.data
}

test_stored_runs_are_kept() {
	local file
	expect_status 0 kgauge run -n 1 -- echo hello
	for file in results/*/*/{run.json,artifacts/*}; do
		expect_kept "$file" show last -o "$file"
		expect_kept "$file" list --results elsewhere -o "$file"
	done
	ln -s "$file" link
	expect_kept "$file" list -o link
	expect_status 2 kgauge list -o "$(echo results/*/*)/journal.jsonl"
}

test_an_earlier_report_is_replaced_and_stays_private() {
	write_suite
	touch report run.json results.txt && chmod 600 report
	expect_status 0 kgauge run s.json --label report -o report
	expect_in report report
	expect_equal "$(stat -c %a report)" 600
	expect_status 0 kgauge show last --format json -o run.json
	expect_status 0 kgauge list -o results/list.txt
	expect_status 0 kgauge list --results . -o results.txt
}

run_tests
