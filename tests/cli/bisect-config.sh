#!/usr/bin/env bash
# Bisects of configs, in a repository with a small Kconfig of its own and a known cost for options.
# shellcheck disable=SC2016 # scripts in single quotes are for the build and for jq
# shellcheck source=tests/cli/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/support/commits.sh
. "$SOURCE/tests/support/commits.sh"

# Kconfig has "NAME DEFAULT RULE": `on X` depends on X, `by X` is hidden and selected by X, and
# `or X` is a choice with X. The argument is a shell test of $OPTIONS, which makes the program slow.
new_repo() {
	export XDG_CACHE_HOME=$PWD/cache
	git init -q -b main repo
	cat >repo/Kconfig <<-'END'
		CC_VERSION 12 fixed
		A n
		B n
		MENU n
		ENTRY y on MENU
		OTHER y on MENU
		HZ 100
		NAME ""
		TRACE n
		HOOKS n by TRACE
		CALM y or EAGER
		EAGER n or CALM
		Y n
		Z n
	END
	cat >repo/olddefconfig.awk <<-'END'
		FILENAME == ".config" {
			if (sub(/^# CONFIG_/, "")) given[$1] = "n"
			else if (sub(/^CONFIG_/, "")) { split($0, w, "="); given[w[1]] = w[2]; at[w[1]] = FNR }
			next
		}
		FNR == 1 { print "# Automatically generated file" }
		{
			value = $1 in given && $3 != "fixed" ? given[$1] : $2
			if ($3 == "by") value = is[$4]
			if ($3 == "or" && at[$1] + at[$4]) value = at[$1] > at[$4] ? "y" : "n"
			if ($3 == "on" && is[$4] == "n") next
			is[$1] = value
			print value == "n" ? "# CONFIG_" $1 " is not set" : "CONFIG_" $1 "=" value
		}
	END
	cat >repo/build <<-END
		awk -f olddefconfig.awk .config Kconfig >complete && mv complete .config
		eval "\$(sed -n 's/^CONFIG_//p' .config)"
		echo >>"\$SCRATCH/built"
		! { ${2:-false}; } || { echo "undefined reference to y" && exit 2; }
		[ ! -e "\$SCRATCH/full" ] || [ "\$A\$Z" != y ] || { echo "No space left on device" && exit 2; }
		if $1; then echo 1100 ms; else echo 1000 ms; fi >score
	END
	commit c0
	jq -n '{warmup: 0, cases: [{name: "mine", command: ["cat", "score"],
		metrics: [{name: "time", regex: "([0-9]+) ms", better: "lower"}]}]}' >suite.json
	config good
}

# config FILE [NAME=VALUE]...: a whole config.
config() {
	printf 'CONFIG_%s\n' UNKNOWN=y "${@:2}" >.config
	awk -f repo/olddefconfig.awk .config repo/Kconfig >"$1"
}

bisect() {
	kgauge bisect suite.json --repo repo --rev c0 --build 'sh build' --good-config good \
		--bad-config bad "$@"
}

expect_options() {
	expect_json stdout '.confirmed and (.options | sort) == ($names / " " | map("CONFIG_" + .))' \
		--arg names "$*"
}

test_finds_a_number_in_files_as_users_keep_them() {
	new_repo '[ "$HZ" = 1000 ]'
	config whole A=m B=y HZ=1000 'NAME="a b"' Z=y
	sed 's/$/\r/' whole | gzip >bad
	echo '# CONFIG_A is not set' >good
	expect_status 0 bisect --format json
	expect_options HZ
	expect_json stdout '.config_changes == {CONFIG_HZ: {good: "100", bad: "1000"}}, .culprit == null,
		.undoing_suffices, (.several_changes | not), (.change - 0.1 | fabs) < 1e-6, .rev == $sha' \
		--arg sha "$(hash_of c0)"
	expect_in "$(jq -r .config stdout)" CONFIG_HZ=1000
	# Each config is built once, however often the sides take turns.
	expect_json stdout '(.steps | length) + 1 >= $built' --argjson built "$(wc -l <built)"

	id=$(jq -r .id stdout)
	jq -r .reproduce stdout | sed 's/kgauge bisect/& --format json/' >again
	rm good bad
	expect_status 0 sh again
	expect_options HZ
	expect_status 0 kgauge show "$id" --format mail
	expect_in stdout 'One option is confirmed to make it worse'
	expect_in stdout 'CONFIG_HZ: 100 -> 1000'
	expect_status 0 kgauge show "$id" --format html
	expect_status 0 kgauge list
	grep -E "^$id +complete +CONFIG_HZ$" stdout
	expect_status 0 kgauge prune "$id"
	[[ ! -e results/bisect/$id ]]
}

test_a_selected_option_is_told_by_what_selects_it() {
	new_repo '[ "$HOOKS" ]'
	config bad A=y TRACE=y Z=y
	expect_status 0 bisect
	grep -E '^Option +CONFIG_TRACE: n -> y$' stdout
	grep -E '^Brings +CONFIG_HOOKS: n -> y$' stdout
}

test_an_entry_goes_on_with_its_menu_and_off_without_it() {
	new_repo '[ "$ENTRY" ]'
	config bad A=y MENU=y Z=y
	expect_status 0 bisect --format json
	expect_options ENTRY MENU
	expect_json stdout 'any(.steps[]; .verdict == "same"), all(.steps[]; .verdict != "same" or .samples == 0)'
	expect_status 0 bisect --format json --good-config bad --bad-config good
	expect_options ENTRY
	expect_json stdout '.direction == "better"'
}

test_a_choice_is_told_by_its_new_member() {
	new_repo '[ "$EAGER" ]'
	config bad A=y EAGER=y Z=y
	expect_status 0 bisect --format json
	expect_options EAGER
	expect_json stdout '.config_changes.CONFIG_CALM.bad == "n", .undoing_suffices'
}

test_either_of_two_and_a_mix_that_does_not_build() {
	new_repo '[ "$B$Z" ]' '[ "$A" ] && [ ! "$Y" ]'
	config bad A=y B=y Y=y Z=y
	expect_status 0 bisect --format json
	expect_options Z
	expect_json stdout '.several_changes, .undoing_suffices == false'
	expect_in "$(jq -r '[.steps[].log | values][0]' stdout)" "undefined reference"
	expect_status 0 kgauge show "$(jq -r .id stdout)"
	expect_in stdout "Undoing this in the bad config is not enough"
}

test_resumes_without_the_users_files() {
	new_repo '[ "$B" ]'
	config bad A=y B=y Y=y Z=y
	chmod 600 bad
	touch full
	expect_status 3 bisect
	rm full good
	echo CONFIG_Y=y >bad
	expect_status 0 kgauge resume last --format json
	expect_options B
	expect_equal "$(stat -c %a results/bisect/*/*.config | sort -u)" 600
}

test_configs_that_build_the_same_are_not_measured() {
	new_repo false
	sed 's/VERSION=12/VERSION=13/' good >bad
	expect_status 1 bisect --format json
	expect_json stdout '.outcome == "no_change", .options == [], .steps[0].samples == 0'
}

# kgauge completes these itself, and so refuses them before any build.
test_linux_configs_that_complete_to_the_same() {
	new_repo false
	printf 'olddefconfig:\n\tcd $(O) && awk -f $(CURDIR)/olddefconfig.awk .config $(CURDIR)/Kconfig >new && mv new .config\n' >repo/Makefile
	commit linux Kbuild '' kernel ''
	sed 's/VERSION=12/VERSION=13/; $a CONFIG_ENTRY=y' good >bad
	expect_status 2 kgauge bisect suite.json --repo repo --good-config good --bad-config bad
	expect_in stderr "olddefconfig, which undoes CONFIG_CC_VERSION, CONFIG_ENTRY"
}

test_bad_input() {
	new_repo false
	config bad A=y
	while IFS='|' read -r options message; do
		# shellcheck disable=SC2086 # several words
		expect_status 2 bisect $options
		expect_in stderr "$message"
	done <<-'END'
		--bad-config good|set the same options
		--bad-config nowhere|--bad-config 'nowhere'
		--good-config suite.json|is no kernel config
		--rev v9|--rev 'v9' is no commit
		--good c0|do not go together
		--config good|do not go together
		-o bad|would overwrite
	END
	expect_status 2 kgauge bisect suite.json --repo repo --good-config good
	expect_in stderr "needs both ends"
	expect_status 0 kgauge list --format json
	expect_json stdout '.bisects == []'
}

run_tests_overlapped
