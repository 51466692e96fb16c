# shellcheck shell=bash
# `schedstat report` on 384 CPUs against `wc -w`, and its time and memory on ten times as many.
generator=$(cd "$(dirname "$0")/../support" && pwd)/schedstat.awk
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

readonly MOST_MIB=256

need kgauge
need /usr/bin/time

for cpus in 384 3840; do
	awk -v cpus=$cpus -v step=0 -f "$generator" >$cpus-before.txt
	awk -v cpus=$cpus -v step=1 -f "$generator" >$cpus-after.txt
done

microseconds() {
	local start=${EPOCHREALTIME/./}
	"$@" >/dev/null
	echo $((${EPOCHREALTIME/./} - start))
}

report() {
	microseconds kgauge schedstat report "$1"-{before,after}.txt "${@:2}"
}

report_384() {
	report 384 "$@"
}

count_words() {
	microseconds wc -w 384-{before,after}.txt
}

# per_mib CPUS OPTION...: masks widen with the machine, so the input grows faster than the CPUs.
per_mib() {
	echo $(($(report "$@") * 1048576 / $(cat "$1"-{before,after}.txt | wc -c)))
}

large_per_mib() {
	per_mib 3840 "$@"
}

small_per_mib() {
	per_mib 384 "$@"
}

for format in text markdown json csv; do
	interleave 21 report_384 count_words --format $format
	report_ratio "384 CPUs, $format, us" 1 0 5
done

for options in --format={text,markdown,json,csv} --per-cpu; do
	interleave 3 large_per_mib small_per_mib "$options"
	report_ratio "3840 ${options#*=}, us/MiB" 1 0 1.5
	/usr/bin/time -o peak -f %M kgauge schedstat report 3840-{before,after}.txt "$options" >/dev/null
	echo $(($(<peak) / 1024)) >ours
	echo $MOST_MIB >peer
	report_ratio "3840 ${options#*=}, MiB" 1 0 1
done
finish
