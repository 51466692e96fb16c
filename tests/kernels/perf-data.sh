#!/usr/bin/env bash
# The tests of perf.data again, on files from perf 7.x.
set -euo pipefail

here=$(dirname "$0")
PERF=$("$here/../../scripts/fetch-kernel" perf-7.x)/perf
export PERF
exec "$here/../cli/perf-data.sh"
