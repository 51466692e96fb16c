#!/usr/bin/env bash
# The text of a stored run.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=../support/stored.sh
. "$SOURCE/tests/support/stored.sh"

test_the_metrics_of_a_case_share_a_heading() {
	local more='.series[0].headline += [{name: "p50", better: "lower"}, {name: "p99", better: "lower"}] |
		.series[0].samples[].metrics += {p50: 5, p99: 9}'
	stored_run 6.1.0 1000 "$more | del(.series[0].headline[0])"
	expect_status 0 kgauge show last
	expect_equal "$(grep ^work stdout)" 'work (lower is better)'
	stored_run 6.1.0 1000 "$more"
	expect_status 0 kgauge show last
	expect_equal "$(grep ^work stdout)" 'work (lower is better for p50, p99; higher is better for ops)'
	expect_equal "$(grep -A3 ^work stdout | awk 'NR > 1 { print $1, $2 }')" $'ops 1001\np50 5\np99 9'
}

test_only_schedstat_is_called_system_wide() {
	stored_run 6.1.0 1000 '.series[0].mode = "schedstat+profile" |
		.series[0].samples[].metrics += {"profile.kernel_share": 0.25, "schedstat.pcount": 7}'
	expect_status 0 kgauge show last
	expect_in stdout ' 25.0%'
	expect_equal "$(grep -c 'system-wide.*pcount' stdout) $(grep -c system-wide stdout)" '1 1'
}

run_tests
