#!/usr/bin/env bash
# External profilers, from the command line to a stored series.
# shellcheck source=tests/cli/lib.sh
. "$(dirname "$0")/lib.sh"

test_command_line_profilers_are_named_and_stored() {
	expect_status 0 kgauge run -n 1 --warmup 0 --format json --wrap env --wrap 'env "A=b c"' \
		--report 'touch reported' --wrap 'mine=env' -m none+mine --max-disk 2M -- sh -c 'printenv A >>seen; true'
	expect_json stdout '[.series[].mode] == ["env", "env-2", "none+mine"]'
	expect_equal "$(<seen)" 'b c'
	[[ -e reported ]] || fail "the report step did not run"
}

test_set_sweeps_only_the_modes_in_use() {
	echo '{"cases": [{"command": ["printenv", "F"], "metrics": [{"name": "f", "regex": "([0-9]+)", "better": "lower"}]}],
		"profilers": {"p": {"wrap": ["env", "F={{freq}}"], "params": {"freq": 1}}}}' >s.json
	expect_status 0 kgauge run s.json -n 1 --warmup 0 -m p --set freq=99,999 --format json
	expect_json stdout '[.series[] | [.mode_params.freq, .samples[0].metrics.f]] == [[99, 99], [999, 999]]'
	expect_status 2 kgauge run s.json -m none --set freq=99
}

test_bad_options_are_quoted() {
	expect_status 2 kgauge run quick --report cat --wrap env
	expect_in stderr "--report 'cat': put it after"
	expect_status 2 kgauge run quick --wrap 'a | b'
	expect_in stderr "--wrap 'a | b': no shell"
	expect_status 2 kgauge run quick --beside ' '
	expect_in stderr "the command is empty"
	expect_status 2 kgauge run quick --max-disk lots
	expect_in stderr "'lots' is not a size"
	expect_status 2 kgauge run quick -m perf-recrod --set freq=9
	expect_in stderr "did you mean 'perf-record'?"
}

test_a_missing_profiler_stops_a_run() {
	expect_status 3 kgauge run quick --wrap no-such-tool
	expect_in stderr "'no-such-tool' is not in PATH"
}

test_doctor_names_the_package_of_each_shipped_profiler() {
	local file
	expect_status 0 env PATH="$BUILD" kgauge doctor --format csv
	for file in "$SOURCE"/profilers/*.json; do
		grep -q ",$(basename "$file" .json),missing,.*install the package $(jq -r .package "$file")" stdout ||
			fail "nothing on $file"$'\n'"$(show_file stdout)"
	done
}

test_two_profilers_of_one_name_are_a_difference() {
	expect_status 0 kgauge run -n 1 --label a --wrap 'env X=1' -- true
	expect_status 0 kgauge run -n 1 --label b --wrap 'env X=2' -- true
	expect_status 0 kgauge compare a b --format json
	expect_json stdout '[.differences[] | select(.key == "profiler.env").values] == [["env X=1", "env X=2"]]'
}

run_tests
