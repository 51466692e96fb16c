#!/usr/bin/env bash
# Passwords and tokens reach no report, message or file that others can read. Each has FAKE in it.
# shellcheck disable=SC2016 # the workloads' shells expand these
# shellcheck source=tests/cli/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/support/commits.sh
. "$SOURCE/tests/support/commits.sh"
# shellcheck source=tests/support/hosts.sh
. "$SOURCE/tests/support/hosts.sh"
# shellcheck source=tests/support/stored.sh
. "$SOURCE/tests/support/stored.sh"

umask 022

# expect_masked STATUS KGAUGE_ARGUMENT...
expect_masked() {
	expect_status "$1" kgauge "${@:2}"
	expect_not_in stdout FAKE
	expect_not_in stderr FAKE
}

# expect_formats_masked 'FORMAT...' KGAUGE_ARGUMENT...
expect_formats_masked() {
	local format
	for format in $1; do
		expect_masked 0 "${@:2}" --format "$format"
		[[ $format != json ]] || expect_json stdout 'type == "object"'
	done
}

expect_store_masked() {
	find results -type f -perm /044 -exec gzip -dcf {} + >public
	expect_in public REDACTED-
	expect_not_in public FAKE
}

test_a_weak_password_hides_no_score_label_or_parameter() {
	cat >suite.json <<-'END'
		{"warmup": 0, "cases": [{"name": "db", "params": {"rows": [5000]},
		 "command": ["echo", "1234 ops/s", "{{rows}}"],
		 "metrics": [{"name": "rate", "regex": "^([0-9]+)", "unit": "ops/s", "better": "higher"}]}]}
	END
	expect_status 0 kgauge run suite.json -n 2 --label postgres \
		--env A_PASSWORD=1234 --env B_PASSWORD=postgres --env C_PASSWORD=5000
	expect_in stdout '1234 ops/s'
	expect_in stdout rows=5000
	expect_not_in stdout PASSWORD=1234
	expect_not_in stdout PASSWORD=postgres
	expect_status 0 kgauge list
	expect_in stdout postgres
}

test_a_password_masks_nothing_in_other_runs() {
	expect_status 0 kgauge run -n 1 --label other --env PASSWORD=build -- true
	expect_status 0 kgauge run -n 1 --label oth -- true
	expect_status 0 kgauge run -n 1 --label new -- true
	expect_not_in stdout REDACTED
	expect_status 0 kgauge compare oth new
	expect_not_in stdout REDACTED
}

test_list_masks_a_secret_that_only_the_suite_names() {
	echo '{"env": {"PASSWORD": "FAKE1"}, "cases": [{"command": ["true"]}]}' >suite.json
	expect_masked 0 run suite.json -n 1 --env LOGIN=me/FAKE1
	expect_formats_masked 'csv json' list
}

test_no_format_shows_a_secret_and_sides_still_differ() {
	expect_masked 0 ab -n 2 --env THREADS=4 --wrap 'env WRAP_TOKEN=FAKE0' \
		--side a --env "API_TOKEN=it's FAKE1" --side b --env 'API_TOKEN="FAKE2" \ <&>' -- \
		sh -c 'echo "$API_TOKEN $*" | tee /dev/stderr' --password=FAKE3 --password 'a FAKE4' \
		https://me:FAKE5@db.invalid/
	expect_formats_masked 'text csv markdown html mail ktap junit json' compare a b
	expect_json stdout '.differences[] | select(.key | test("API_TOKEN")) | [.values[]] | unique | length == 2'
	expect_formats_masked 'text csv markdown html ktap junit json' show a
	expect_json stdout '.side["env.THREADS"] == "4",
		(.series[0].argv[-1] | test("^https://me:REDACTED-[0-9]@db.invalid/$"))'
	expect_formats_masked 'text csv json' list
	expect_formats_masked 'text csv html json' history "$(kgauge show a --format json | jq -r .suite)"
	expect_store_masked
}

test_runs_are_pooled_only_with_the_same_secret() {
	expect_masked 0 run -n 1 --label same --env API_TOKEN=FAKE1 -- true
	expect_masked 0 run -n 1 --label same --env API_TOKEN=FAKE1 -- true
	expect_masked 0 label same again
	expect_masked 0 show again
	expect_masked 0 run -n 1 --label again --env API_TOKEN=FAKE2 -- true
	expect_masked 2 show again
	expect_store_masked
}

test_suites_plans_and_failures_are_masked() {
	cat >s.json <<-'END'
		{"rounds": 1, "warmup": 0, "cases": [{"name": "db", "env": {"DB_PASS": "FAKE1"},
		 "params": {"password": ["FAKE2", "FAKE3"], "login": ["FAKE4"]},
		 "command": ["sh", "-c", "echo no: $DB_PASS $1 $CI_TOKEN >&2; exit 1", "-", "{{password}}",
			"--token={{login}}"]}]}
	END
	export CI_TOKEN=FAKE-inherited
	expect_formats_masked 'text csv json' run s.json --dry-run
	expect_masked 1 run s.json --set password=FAKE5,FAKE6
	expect_in stderr 'no: REDACTED-'
	expect_masked 2 run --pasword=x --password=FAKE7 -- true
	expect_masked 2 run --wrap 'env --password FAKE8 |' -- true
	unset CI_TOKEN
	expect_formats_masked 'text csv html junit json' show last
	expect_store_masked
	expect_not_in results/*/*/secrets.json inherited
	expect_masked 0 bundle s.json -o b.tar.gz
	expect_equal "$(stat -c %a b.tar.gz)" 600
}

test_resume_gives_the_workload_its_secrets() {
	local pid
	kgauge run -n 3 --warmup 0 --env 'API_TOKEN=a FAKE1' -- sh -c 'echo "$API_TOKEN $1" >>seen
		[ -e go ] || [ "$(wc -l <seen)" = 1 ] || { echo "$1"; touch held; sleep 600; }' - \
		'--password=b FAKE2' >first 2>&1 &
	pid=$!
	wait_until test -e held
	expect_masked 3 run -- true
	expect_in stderr 'another kgauge'
	expect_store_masked
	kill $pid
	wait $pid || true
	touch go
	cp -R results copy && rm copy/*/*/secrets.json
	expect_masked 3 resume last --results copy
	expect_in stderr secrets.json
	expect_masked 0 show last --results copy
	expect_masked 0 resume last --format json
	expect_json stdout '.status == "complete", (.series[0].samples | length == 3)'
	expect_equal "$(sort -u seen)" 'a FAKE1 --password=b FAKE2'
	expect_store_masked
}

test_unmasked_runs_of_earlier_releases_are_shown_masked() {
	local edit='.command += " --env API_TOKEN=FAKE1" | .side["env.API_TOKEN"] = "FAKE1" |
		.conditions.cmdline += " iscsi.password=FAKE2" | .series[0].argv += ["--password", "FAKE3"] |
		.series[0].samples[0] += {status: "failed", reason: "FAKE1 FAKE3 refused", metrics: {}}'
	stored_run 6.1.0 1000 "$edit"
	stored_run 6.2.0 1000 "${edit//FAKE2/FAKE4}"
	expect_formats_masked 'text csv html mail junit json' compare 6.1.0 6.2.0
	expect_in stdout iscsi.password=REDACTED-
	expect_formats_masked 'text csv json' show 6.1.0
	expect_formats_masked 'text csv json' history mine
	expect_formats_masked 'text csv json' list
}

test_trees_imports_and_kept_recordings_are_safe() {
	expect_masked 0 tree -- sh -c 'sh -c "sleep 0.1; :" - --password "FA""KE1"; :'
	expect_formats_masked 'text csv json' tree last
	echo '{"results": [{"command": "db --password=FAKE2", "times": [1, 2]}]}' >hyperfine.json
	expect_masked 0 import hyperfine.json --label imported
	expect_masked 0 run -n 1 --keep --env API_TOKEN=FAKE3 \
		--wrap 'sh -c '\''env >"$0"; exec "$@"'\'' {{out}}' -- true
	expect_in results/*/*/artifacts/*recording* FAKE3
	expect_store_masked
}

test_a_remote_host_gets_secrets_and_its_logs_lose_them() {
	make_host box
	expect_masked 0 run -n 1 --ssh box --boots 1 --settle 0 --env API_TOKEN=FAKE1 \
		--boot 'export BMC_PASSWORD=FAKE2; echo "$BMC_PASSWORD"; ./boot-into 6.1' -- \
		sh -c 'echo "$API_TOKEN" | tee "$MOCK/seen"'
	expect_in "$(find . -name seen)" FAKE1
	expect_masked 3 run --ssh box --boot 'export BMC_PASSWORD=FAKE2; echo "$BMC_PASSWORD"; false' -- true
	expect_store_masked
}

test_a_schedstat_recording_is_masked() {
	export KGAUGE_SYSROOT=$PWD/root
	mkdir -p root/proc/sys/kernel
	echo 1 >root/proc/sys/kernel/sched_schedstats
	printf 'version 17\ntimestamp 1\ncpu0 0 0 1 0 0 0 1 1 1\n' >root/proc/schedstat
	expect_masked 0 schedstat record -- sh -c 'sed -i "2,3s/ 1/ 2/g" root/proc/schedstat' --password FAKE1
	expect_not_in schedstat.data FAKE
	expect_formats_masked 'text json' schedstat report schedstat.data
	expect_in stdout '--password REDACTED-1'
}

new_repo() {
	export XDG_CACHE_HOME=$PWD/cache
	git init -q -b main repo
	commit c0 cost 1000
}

test_a_bisect_keeps_its_secrets_and_resumes() {
	line_of 2 2 cost 2000
	echo '{"warmup": 0, "cases": [{"command": ["cat", "cost"],
		"metrics": [{"name": "cost", "regex": "([0-9]+)", "better": "lower"}]}]}' >s.json
	touch full && chmod 700 repo
	expect_masked 3 bisect s.json --repo repo --good c0 --bad main --build 'export API_TOKEN=FAKE1
		echo "using $API_TOKEN" | tee -a "$SCRATCH/seen"
		[ ! -e "$SCRATCH/full" ] || { echo No space left on device; exit 1; }'
	expect_equal "$(stat -c %a cache/kgauge/bisect/*)" 700
	rm full
	expect_formats_masked 'text mail html json' resume last
	expect_culprit c2
	expect_equal "$(sort -u seen)" 'using FAKE1'
	expect_store_masked
	expect_in public 'using REDACTED-'
}

run_tests
