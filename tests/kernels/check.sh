#!/usr/bin/env bash
# check on guests.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

test_boots_decide_and_a_failed_boot_is_skipped() {
	local image
	image=$(kernel_image 6.12)
	cat >suite.json <<-'END'
		{"rounds": 7, "warmup": 0, "cases": [{"name": "cost", "command": ["sh", "-c", "echo $COST"],
		 "metrics": [{"name": "cost", "regex": "([0-9]+)", "better": "lower"}]}]}
	END
	expect_status 0 kgauge run suite.json --kernel "$image" --smp 1 --boots 2 --env COST=100 --label old
	expect_status 0 kgauge check suite.json --kernel "$image" --smp 1 --env COST=101 --good old --format json
	expect_json stdout '.verdict == "good", .value == 101, .n == 21'

	# The header and the size are right, but the compressed kernel is not.
	cp "$image" broken
	chmod u+w broken
	dd if=/dev/zero of=broken bs=1M seek=1 count=1 conv=notrunc status=none
	expect_status 125 kgauge check suite.json --kernel broken --smp 1 --good old --boot-timeout 20
	expect_in stdout 'Cannot tell'
	expect_in stderr 'The whole log'
}

run_tests
