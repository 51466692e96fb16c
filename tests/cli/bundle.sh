#!/usr/bin/env bash
# `kgauge bundle`, unpacked by real tar programs and run where there is no libc.
# shellcheck source=tests/cli/lib.sh
. "$(dirname "$0")/lib.sh"

readonly PLACE='/opt/mes données'
# For speed, except where a test unsets it.
export KGAUGE_NO_COMPRESSION=1

# A root that holds a static busybox as its shell, and the bundle.
make_bare_host() {
	local busybox
	busybox=$(command -v busybox) || skip 'needs busybox'
	if ldd "$busybox" >/dev/null 2>&1; then skip 'needs a static busybox'; fi
	mkdir -p host/{bin,dev,proc,sys,tmp} "host$PLACE"
	cp "$busybox" host/bin/sh
	busybox tar -xzf "$1" -C "host$PLACE"
	on_bare_host -c : 2>/dev/null || skip 'needs the right to make namespaces'
}

on_bare_host() {
	# shellcheck disable=SC2016
	unshare -Urm sh -ec 'for place in dev proc sys; do mount --rbind /$place host/$place; done
		PATH=$PATH:/usr/sbin:/sbin
		exec env -i PATH=/bin KGAUGE_STATE=/tmp/state "$(command -v chroot)" host /bin/sh "$@"' - "$@"
}

# A program whose private library, found by its run path, returns the number.
build_answer() {
	mkdir -p "$1/lib"
	cc -shared -fPIC -x c -o "$1/lib/libanswer.so" - <<<"int answer(void) { return $2; }"
	cc -o "$1/$3" -x c - -L"$1/lib" -lanswer -Wl,-rpath,"$PWD/$1/lib" <<-'EOF'
		#include <stdio.h>
		#include <stdlib.h>
		int answer(void);
		int main(void) { printf("n=%d\n", getenv("LD_LIBRARY_PATH") ? -1 : answer()); }
	EOF
}

write_suite() {
	jq -n '{rounds: 1, warmup: 0, cases: [$ARGS.positional[] |
		{metrics: [{name: "n", regex: "n=(-?[0-9]+)", better: "higher"}]} + .]}' --jsonargs "$@" >mine.json
}

test_a_tarball_is_as_private_as_what_it_holds() {
	local file
	umask 022
	mkdir open && mkdir -m 700 closed
	echo data | tee open/data open/key open/shared closed/key >/dev/null
	chmod 600 open/key && chmod 640 open/shared
	write_suite '{"command": ["true"], "files": ["open/data"]}'
	expect_status 0 kgauge bundle mine.json -o b.tar.gz
	expect_equal "$(stat -c %a b.tar.gz)" 644
	chmod 600 mine.json
	expect_status 0 kgauge bundle mine.json -o b.tar.gz
	expect_equal "$(stat -c %a b.tar.gz)" 600
	chmod 644 mine.json
	for file in open/key open/shared closed/key; do
		rm b.tar.gz
		write_suite "{\"command\": [\"true\"], \"files\": [\"$file\"]}"
		expect_status 0 kgauge bundle mine.json -o b.tar.gz
		expect_in stderr "$file"
		expect_equal "$(stat -c %a b.tar.gz) $(tar -tvzf b.tar.gz | grep "$file" | cut -c-10)" '600 -rw-------'
	done
}

test_built_in_workloads_run_without_a_libc() {
	expect_status 0 kgauge bundle -o b.tar.gz
	make_bare_host b.tar.gz
	expect_status 0 on_bare_host "$PLACE/kgauge/kgauge" run quick -n 1 --warmup 0 \
		--set size=40x30 --only c-ray --format json
	expect_json stdout '.series[].samples[].status == "ok"'
	expect_in stdout "$(sha256sum <"$BUILD/workloads/c-ray" | cut -d' ' -f1)"
}

test_kgauge_travels_with_its_symbols_and_without_its_dwarf() {
	expect_status 0 kgauge bundle -o b.tar.gz
	tar -xzf b.tar.gz kgauge/home/kgauge
	expect_status 0 readelf -SW kgauge/home/kgauge
	expect_not_in stdout .debug_
	expect_equal "$(<stderr)" ''
	cmp <(readelf -lnsW "$BUILD/kgauge") <(readelf -lnsW kgauge/home/kgauge)
}

test_a_suite_runs_with_its_own_programs_libraries_and_files() {
	build_answer one 11 near
	build_answer two 22 bare
	build_answer three 33 far
	mkdir data
	echo n=44 >data/'é t'
	echo n=55 >absolute
	# shellcheck disable=SC2016
	printf '#!/usr/bin/env bash\necho "$(<"$1")"\n' >script
	chmod +x script
	write_suite '{"name": "a", "command": ["one/near"]}' '{"name": "b", "command": ["bare"]}' \
		"{\"name\": \"c\", \"command\": [\"$PWD/three/far\"]}" \
		'{"name": "d", "command": ["./script", "data/é t"], "files": ["data"]}' \
		"{\"name\": \"e\", \"command\": [\"cat\", \"$PWD/absolute\"], \"files\": [\"$PWD/absolute\"]}"
	PATH=$PWD/two:$PATH expect_status 0 kgauge bundle mine.json -o b.tar.gz
	expect_in stderr 'kgauge/kgauge run mine'
	make_bare_host b.tar.gz
	expect_status 0 on_bare_host "$PLACE/kgauge/kgauge" run mine --format json
	expect_json stdout '[.series[].samples[].metrics.n] == [11, 22, 33, 44, 55]'

	printf '#!/bin/sh\necho n=66\n' >host/bin/bare
	chmod +x host/bin/bare
	expect_status 0 on_bare_host "$PLACE/kgauge/kgauge" run mine --only b --format json
	expect_json stdout '.series[0].samples[0].metrics.n == 66'
}

test_gnu_and_busybox_tar_unpack_the_same_repeatable_tarball() {
	local long
	unset KGAUGE_NO_COMPRESSION
	long=data/$(printf 'répertoire %090d/' 1 2 3)
	mkdir -p "$long" gnu small
	echo deep >"$long/file"
	ln -s "$PWD/$long/file" data/link
	ln -s . data/loop
	write_suite '{"name": "a", "command": ["no-such-program"], "files": ["data"]}'
	expect_status 0 kgauge bundle mine.json -o a.tar.gz
	touch -d yesterday "$long/file"
	expect_status 0 kgauge bundle mine.json -o b.tar.gz
	cmp a.tar.gz b.tar.gz
	expect_status 0 tar -xzf a.tar.gz -C gnu
	expect_equal "$(<stderr)" ''
	busybox tar -xzf a.tar.gz -C small
	diff -r --no-dereference gnu small
	expect_equal "$(tar --numeric-owner -tvzf a.tar.gz | awk '{ print $2 }' | sort -u)" 0/0
	rm -r data
	expect_equal "$(cat "gnu/kgauge/root$(pwd -P)/data/link")" deep
	expect_equal "$(ls gnu)" kgauge
	[[ ! -e gnu/kgauge/home/obj && ! -e gnu/kgauge/home/tests ]] || fail 'build files came along'
}

test_bad_input_is_refused() {
	expect_status 2 kgauge bundle
	expect_in stderr '-o kgauge.tar.gz'
	write_suite '{"name": "a", "command": ["true"], "files": ["input"]}'
	expect_status 2 kgauge bundle mine.json -o b.tar.gz
	expect_in stderr "the suite's file 'input'"
	expect_in stderr 'No such file'
	mkfifo input
	expect_status 2 kgauge bundle mine.json -o b.tar.gz
	expect_in stderr 'not a regular file'
	rm input
	truncate -s 2G input
	expect_status 2 kgauge bundle mine.json -o b.tar.gz
	expect_in stderr 'limit of 1024 MiB'
	[[ ! -e b.tar.gz ]] || fail 'a tarball was left'
}

run_tests
