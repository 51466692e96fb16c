# shellcheck shell=bash
# Tests that boot real kernels. They are written like those in tests/cli, and source this instead.

# Read before the other library clears KGAUGE_*.
KERNEL_CACHE=${KGAUGE_CACHE:-}
# shellcheck source=../cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../cli/lib.sh"

# An emulated boot on a busy machine is slow.
export WAIT_SECONDS=180

# The backports' kernel may have a newer schedstat, of which only the CPU fields can be read.
export NEWEST_KNOWN_SCHEDSTAT=17

# kernel_dir NAME: the directory with vmlinuz, config, modules/ and release, fetched if need be.
kernel_dir() {
	KGAUGE_CACHE=$KERNEL_CACHE "$SOURCE/scripts/fetch-kernel" "$1" || fail "cannot fetch kernel $1"
}

kernel_image() {
	echo "$(kernel_dir "$1")/vmlinuz"
}

kernel_release() {
	cat "$(kernel_dir "$1")/release"
}
