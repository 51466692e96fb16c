# shellcheck shell=bash disable=SC2016 # scripts in single quotes are for the guests
# The playbook against two guests that have only busybox and dropbear, and so no Python.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=ssh_guest.bash
. "$(dirname "$0")/ssh_guest.bash"

LABEL=$'new \'a\' "b" $(touch /run/x) `touch /run/x`; $HOME \\ é creates=/ {{ 1 + 1 }}'

# The score is the host's /run/score. The other files there hold, fail or disconnect a sample.
write_suite() {
	cat >bench <<-'END'
		#!/bin/sh
		printf %s "${WORD:-}" >/run/word
		echo measuring >/dev/console
		until [ -e /run/go ]; do sleep 1; done
		if [ -e /run/drop ]; then
			kill -9 $(ps -o pid,comm | awk '$2 == "dropbear" && $1 != 1 { print $1 }')
			exec sleep 600
		fi
		echo "score $(cat /run/score)"
		[ ! -e /run/fail ]
	END
	chmod +x bench
	jq -n '{name: "my.suite", rounds: 3, warmup: 0, cases: [{name: "mine", command: ["./bench"],
		files: ["bench"], metrics: [{name: "score", regex: "score ([0-9]+)", better: "higher"}]}]}' \
		>suite.json
}

play() {
	env LC_ALL=C.UTF-8 ANSIBLE_CONFIG="$PWD/ansible.cfg" ANSIBLE_HOME="$PWD/ansible" \
		ansible-playbook "$SOURCE/ansible/kgauge.yml" -e "kgauge_program=$BUILD/kgauge" \
		-e kgauge_suite=suite.json "$@"
}

set_up_ansible() {
	printf '[ssh_connection]\nssh_args = -o ControlMaster=no\n' >ansible.cfg
	write_suite
}

list_files() {
	ssh "$1" 'find /tmp /var/tmp /root /dev/shm /etc; ls /run; ps -o comm | grep -c kgauge' 2>/dev/null |
		grep -vxE 'score|word|go|fail|drop' | sort || true
}

is_as_before() {
	[[ $(list_files "$1") == "$(<"$1.before")" ]]
}

# both_measure PID LOG: of a play in the background.
both_measure() {
	kill -0 "$1" 2>/dev/null || fail "$(show_file "$2")"
	grep -q measuring "$GUESTS/one/console" && grep -q measuring "$GUESTS/two/console"
}

test_two_guests_fill_one_store() {
	set_up_ansible
	start_guest one 6.12
	start_guest two 6.12
	echo 'LogLevel ERROR' | cat - "$GUESTS/config" >quiet && mv quiet "$GUESTS/config"
	list_files one >one.before
	list_files two >two.before
	ssh one 'echo 100 >/run/score'
	ssh two 'echo 500 >/run/score'

	play -i one,two -e kgauge_label=base >first 2>&1 &
	wait_until both_measure $! first
	ssh one touch /run/go
	# One host's results do not wait for the other's.
	wait_until compgen -G 'results/*/*/run.json'
	ssh two touch /run/go
	wait $! || fail "$(show_file first)"

	ssh one 'echo 110 >/run/score'
	ssh two 'echo 400 >/run/score'
	printf 'Host gone\n\tProxyCommand false\n' >>"$GUESTS/config"
	jq -nr --arg text "$LABEL" '"kgauge_label: !unsafe \($text | tojson)",
		"kgauge_options: [-n, 4, --env, !unsafe \("WORD=" + $text | tojson)]"' >settings.yml
	expect_status 2 play -i gone,one,two -e @settings.yml
	expect_in stdout "no results, as the host was unreachable"
	expect_equal "$(grep -o '^fatal: \[[a-z]*\]: FAILED' stdout)" "fatal: [gone]: FAILED"
	expect_equal "$(ssh one cat /run/word)" "$LABEL"

	expect_status 0 kgauge compare base "$LABEL" --format json
	expect_json stdout '[.rows[] | [.host, .side, (.baseline, .value | round)]] | sort ==
		[["one", $text, 100, 110], ["two", $text, 500, 400]]' --arg text "$LABEL"

	ssh one touch /run/drop
	ssh two touch /run/fail
	expect_status 2 play -i gone,one,two --limit one,two -e kgauge_label=faults
	expect_in stdout "kgauge ended with exit status 1"
	expect_in stdout "no results"
	expect_equal "$(grep -o '^fatal: \[[a-z]*\]: FAILED' stdout | sort | xargs)" \
		"fatal: [one]: FAILED fatal: [two]: FAILED"
	expect_status 0 kgauge show faults --format json
	expect_json stdout '.host.name == "two", .status == "failed", .runs == null'
	expect_equal "$(ls -A results)" "$(jq -r .kernel.key stdout)"
	expect_equal "$(list_files two)" "$(<two.before)"
	wait_until is_as_before one
}

test_bad_settings_stop_the_play_before_any_host() {
	set_up_ansible
	set_up_ssh_client
	printf 'ProxyCommand false\n' >>"$GUESTS/config"
	expect_status 2 play -i a,b -e kgauge_options=-n5
	expect_in stdout "must be a list"
	expect_status 2 play -i a,b --forks 1
	expect_in stdout "add --forks 2"
	expect_status 2 play -i a,b -e kgauge_suite=qiuck
	expect_in stdout "did you mean"
	expect_not_in stdout "Run the suite"
}

run_tests
