#!/usr/bin/env bash
# HTML pages in Chromium. Each test makes pages, and checks.mjs opens all of them.
# shellcheck source=tests/cli/lib.sh
. "$(dirname "$0")/../cli/lib.sh"
# shellcheck source=tests/support/pages.sh
. "$SOURCE/tests/support/pages.sh"

CHROMIUM=$(type -P chromium || type -P chromium-browser)
export CHROMIUM MARKUP

# browse CHECK
browse() {
	HOME=$SCRATCH expect_status 0 node "$SOURCE/tests/browser/checks.mjs" "$1" ./*.html
}

test_reports_are_whole_in_light_dark_and_print() {
	comparison_pages
	overhead_pages
	bisect_pages
	topdown_pages
	browse appearance
}

test_the_heat_map_names_the_cell_under_the_pointer() {
	schedstat_pages
	browse heat
}

test_the_tree_collapses() {
	tree_pages
	browse tree
}

test_the_flame_graph_zooms() {
	profile_pages
	browse flame
}

run_tests
