# shellcheck shell=bash
# make install and uninstall. tests/kernels/install.sh has the package, and guests.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

# With the build as it is.
run_make() {
	MAKEFLAGS='' make -rs -C "$SOURCE" -o all BUILD="$BUILD" "$@"
}

test_a_staged_tree_works_wherever_it_is_moved() {
	local stage="$PWD/it's a \"stage\"" file
	(umask 077 && expect_status 0 run_make install DESTDIR="$stage" PREFIX='/opt/k g')
	mv "$stage/opt/k g" "moved here"
	expect_equal "$(find "$stage" ! -type d)" ""
	expect_equal "$(find "moved here" ! -perm -o+r -o -perm -u+x ! -perm -o+x)" ""
	for file in man/man1/kgauge.1 man/man1/kgauge-profile-report.1 doc/kgauge/docs/suites.md \
		bash-completion/completions/kgauge kgauge/schemas/run.schema.json; do
		[[ -s "moved here/share/$file" ]] || fail "$file is not installed"
	done
	[[ ! -d $SOURCE/ansible ]] || diff -r "$SOURCE/ansible" "moved here/share/kgauge/ansible"
	echo '{"rounds": 1, "cases": [{"workload": "c-ray", "params": {"size": "16x16"}}]}' \
		>"moved here/lib/kgauge/suites/only-here.json"
	expect_status 0 "moved here/bin/kgauge" run only-here --format json
	expect_json stdout '.series[0].samples[0].metrics.time > 0'
	mkdir -p hosts/box/{home,tmp}
	ln -s / hosts/box/root
	PATH=$FIXTURES/ssh:$PATH expect_status 0 "moved here/bin/kgauge" run only-here --ssh box
	[[ -s ssh-options ]] || fail "the mock of ssh was not used"
	expect_status 0 "moved here/bin/kgauge" bundle -o bundle.tar.gz
	rm -r "moved here"
	tar -xf bundle.tar.gz
	expect_status 0 kgauge*/kgauge run only-here
}

test_upgrade_and_uninstall_take_only_what_was_installed() {
	mkdir -p elsewhere/bin prefix
	ln -s ../elsewhere/bin prefix/bin
	touch prefix/bin/other
	expect_status 0 run_make install PREFIX="$PWD/prefix"
	expect_status 0 prefix/bin/kgauge --version
	touch prefix/lib/kgauge/suites/{dropped,mine}.json
	echo lib/kgauge/suites/dropped.json | sort -o prefix/lib/kgauge/installed-files{,} -
	expect_status 0 run_make install PREFIX="$PWD/prefix"
	[[ ! -e prefix/lib/kgauge/suites/dropped.json ]] || fail "an old version's file is left"
	expect_status 0 run_make uninstall PREFIX="$PWD/prefix"
	expect_equal "$(find elsewhere prefix ! -type d | sort | paste -sd ' ')" \
		"elsewhere/bin/other prefix/bin prefix/lib/kgauge/suites/mine.json"
	expect_status 2 run_make uninstall PREFIX="$PWD/prefix"
	expect_in stderr "has put no kgauge under '$PWD/prefix'"
}

test_a_bad_prefix_is_refused_before_anything_is_written() {
	expect_status 2 run_make install DESTDIR="$PWD/stage" PREFIX=local
	expect_in stderr "PREFIX 'local' is not an absolute path"
	mkdir stage
	touch stage/share
	expect_status 2 run_make install DESTDIR="$PWD/stage" PREFIX=/
	expect_in stderr "cannot write to '$PWD/stage/share'"
	expect_equal "$(ls stage)" share
}

test_a_lone_copy_of_the_program_says_what_it_lacks() {
	cp "$BUILD/kgauge" .
	expect_status 2 ./kgauge run quick
	expect_in stderr "$(pwd -P)/suites has no shipped suites"
}

# The first sample's command deletes the program, as an upgrade does; the second needs kg-shim.
test_a_replaced_program_still_finds_its_files() {
	mkdir home
	cp -r "$BUILD"/{kgauge,workloads} home
	expect_status 0 home/kgauge run -n 2 --warmup 0 --wrap env -- rm -f home/kgauge
}

run_tests
