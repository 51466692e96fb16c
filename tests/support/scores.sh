# shellcheck shell=bash
# A workload with known scores, and kernels to run it on, for the tests in tests/cli.

# write_suite [JQ_EDIT]: suite.json, whose workload scores $SCORE (1000) plus 0, 1, 2, 0, ...
# times $STEP (1). Its first $FAILURES calls print a score too, but exit 7.
write_suite() {
	cat >score <<-'END'
		#!/bin/sh
		calls=0 counter=calls.${SCORE:=1000}
		[ ! -e "$counter" ] || read -r calls <"$counter"
		echo $((calls + 1)) >"$counter"
		echo chatter
		echo "$((SCORE + calls % 3 * ${STEP:-1})) ops/sec"
		[ "$calls" -ge "${FAILURES:-0}" ] || exit 7
	END
	chmod +x score
	jq "${1:-.}" >suite.json <<-'END'
		{"rounds": 6, "warmup": 0, "cases": [{"name": "mine", "command": ["./score"],
		 "metrics": [{"name": "ops", "regex": "([0-9]+) ops/sec", "better": "higher"}]}]}
	END
}

# fake_kernel NOTES [RELEASE]: from now on kgauge sees that build, whose id is $BUILD_ID.
fake_kernel() {
	local release=${2:-6.12.0-test}
	BUILD_ID=$(<"$FIXTURES/notes/$1/build-id.txt")
	export BUILD_ID KGAUGE_SYSROOT=$SCRATCH/root
	mkdir -p root/{boot,proc/sys/kernel,sys/kernel,sys/devices/system/cpu/cpu0/cpufreq}
	cp "$FIXTURES/notes/$1/sys-kernel-notes.bin" root/sys/kernel/notes
	echo "$release" >root/proc/sys/kernel/osrelease
	printf 'CONFIG_SMP=y\nCONFIG_HZ=250\n' >"root/boot/config-$release"
	echo 0 >root/sys/devices/system/cpu/online
	echo performance >root/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor
}

expect_80_columns() {
	expect_equal "$(awk 'length > 80' "$1")" ""
}
