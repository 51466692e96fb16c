# shellcheck shell=bash
# The built-in hackbench and c-ray, as stand-alone programs.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

PATH=$BUILD/workloads:$PATH
SCENE=$SOURCE/workloads/spheres.scene

# expect_refusal STATUS TEXT COMMAND...
expect_refusal() {
	expect_status "$1" "${@:3}"
	expect_in stderr "$2"
	expect_not_in stdout "Time:"
	expect_not_in stderr "Rendering took:"
}

test_hackbench_prints_the_lines_of_rt_tests() {
	local tail=$'\nElapsed: ([0-9]+\\.[0-9]{3})[0-9]{6} s\nTime: ([0-9.]+)$'
	expect_status 0 hackbench -l 1
	expect_equal "$(head -n 2 stdout)" \
		"Running in process mode with 10 groups using 40 file descriptors each (== 400 tasks)
Each sender will pass 1 messages of 100 bytes"
	expect_status 0 hackbench --threads --pipe --groups=3 --fds 2 --datasize=7
	expect_in stdout "threaded mode with 3 groups using 4 file descriptors each (== 12 tasks)
Each sender will pass 100 messages of 7 bytes"
	[[ $(<stdout) =~ $tail ]] || fail "no result in: $(<stdout)"
	expect_equal "${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}"
}

# The kernel adds a reaped child's I/O counts to its parent's. Prints: bytes written, writes.
count_writes() (
	local shell=$BASHPID
	hackbench "$@" >/dev/null
	awk '/^(wchar|syscw):/ { printf "%s ", $2 } END { print "" }' "/proc/$shell/io"
)

test_hackbench_sends_groups_times_fds_squared_times_loops_messages() {
	local mode few_bytes few_writes bytes writes
	[[ -r /proc/self/io ]] || skip "the kernel has no task I/O accounting"
	! grep -q __asan_init "$BUILD/workloads/hackbench" || skip "sanitizers make writes of their own"
	for mode in -P -T -Pp -Tp -Pi -Ti; do
		read -r few_bytes few_writes < <(count_writes "$mode" -g 2 -f 3 -s 50 -l 10)
		read -r bytes writes < <(count_writes "$mode" -g 2 -f 3 -s 50 -l 17)
		expect_equal "$mode $((writes - few_writes))" "$mode $((2 * 3 * 3 * 7))"
		expect_equal "$mode $((bytes - few_bytes))" "$mode $((2 * 3 * 3 * 7 * 50))"
	done
}

# A receiver that stopped early would break its senders' channel, and one that went on would hang.
test_hackbench_continues_short_transfers() {
	local mode
	for mode in -P -T -Pp -Tp -Pi -Ti; do
		expect_status 0 hackbench "$mode" -g 1 -f 2 -l 2 -s 1000000
	done
}

has_children() {
	[[ $(pgrep -c -P "$1") == "$2" ]]
}

has_ended() {
	[[ $(ps -o stat= -p "$1") != [^Z]* ]]
}

# Sets parent and workers.
start_endless_hackbench() {
	hackbench -g 2 -f 2 -l 2000000000 "$@" >stdout 2>stderr &
	parent=$!
	wait_until has_children "$parent" 8
	mapfile -t workers < <(pgrep -P "$parent")
}

expect_hackbench_to_end_with() {
	local status=0 worker
	wait_until has_ended "$parent"
	wait "$parent" || status=$?
	expect_equal "$status" "$1"
	expect_not_in stdout "Time:"
	expect_not_in stdout "Elapsed:"
	for worker in "${workers[@]}"; do
		wait_until has_ended "$worker"
	done
}

test_hackbench_gives_no_result_after_a_signal() {
	local signal
	for signal in 15 9; do
		start_endless_hackbench
		kill "-$signal" "$parent"
		expect_hackbench_to_end_with $((128 + signal))
	done
}

test_hackbench_gives_no_result_when_a_worker_dies() {
	local victim
	for victim in 0 7; do
		start_endless_hackbench -p
		kill -TERM "${workers[victim]}"
		expect_hackbench_to_end_with 1
		expect_in stderr "worker"
	done
}

test_hackbench_ignores_children_that_it_inherits() {
	expect_status 0 sh -c 'false & exec hackbench -g 1 -f 2'
	expect_in stdout "Time:"
}

test_hackbench_raises_or_explains_the_descriptor_limit() {
	expect_status 0 bash -c 'ulimit -Sn 32; hackbench -T -g 2 -l 1'
	expect_status 0 bash -c 'ulimit -n 40; hackbench -P -g 3 -l 1'
	expect_refusal 1 "needs 89 descriptors and the hard limit is 40" \
		bash -c 'ulimit -n 40; hackbench -T -g 2 -l 1'
}

test_hackbench_refuses_bad_arguments() {
	expect_refusal 2 "'3'" hackbench 3 thread 7
	expect_refusal 2 "'0'" hackbench -g 0
	expect_refusal 2 "'1k'" hackbench -l 1k
	expect_refusal 2 "'-1'" hackbench -s -1
	expect_refusal 2 "'4294967297'" hackbench -f 4294967297
	expect_refusal 2 "limit of 4194304 tasks" hackbench -g 100000 -f 100000
	expect_refusal 2 "exclude each other" hackbench -p -i
	expect_refusal 2 "--help" hackbench --group-count 2
}

# Renders the records at 20x20 with a camera at z = -10 that looks along z. Its axis meets pixel
# (10, 13). expect_pixel COLUMN ROW "R G B" RECORD...
expect_pixel() {
	local red green blue
	printf '%s\n' "c 0 0 -10 45 0 0 0" "${@:4}" >scene
	expect_status 0 c-ray -s 20x20 -i scene -o image
	read -r red green blue < <(od -An -tu1 -j $((13 + ($2 * 20 + $1) * 3)) -N 3 image)
	expect_equal "$red $green $blue" "$3"
}

# The axis meets the unit sphere at (0, 0, -1), where both the normal and the reflected ray point
# back along it. A light at (3, 0, -5) makes a 3-4-5 triangle, so both cosines are 0.8.
test_c_ray_shades_by_phong() {
	local light="l 3 0 -5" matte="s 0 0 0 1 0.9 0.4 0.1 0 0"
	expect_pixel 10 13 "183 81 20" "$light" "$matte" # 255 * 0.8 * colour
	expect_pixel 0 0 "0 0 0" "$light" "$matte"
	expect_pixel 10 13 "255 163 40" "$light" "l -3 0 -5" "$matte" # twice that, clipped
	expect_pixel 10 13 "150 130 130" "$light" "s 0 0 0 1 0.1 0 0 3 0" # 255 * (0.08 + 0.8^3)
	expect_pixel 10 13 "152 152 152" "$light" "s 0 0 0 1 0 0 0 2.3 0" # 255 * 0.8^2.3
}

test_c_ray_casts_shadows_and_shows_the_nearest_sphere() {
	local light="l 3 0 -5" matte="s 0 0 0 1 0.9 0.4 0.1 0 0" hidden="s 0 0 9 2 1 1 1 0 0"
	expect_pixel 10 13 "0 0 0" "$light" "$matte" "s 1.5 0 -3 0.2 1 1 1 0 0"
	expect_pixel 10 13 "183 81 20" "$light" "$matte" "s 6 0 -9 0.2 1 1 1 0 0" # beyond the light
	expect_pixel 10 13 "183 81 20" "$light" "$hidden" "$matte"
	expect_pixel 10 13 "183 81 20" "$light" "$matte" "$hidden"
}

# With a light at the camera every cosine on the axis is 1. The second sphere is behind the camera.
test_c_ray_reflects_to_depth_five() {
	local light="l 0 0 -10"
	expect_pixel 10 13 "0 114 0" "$light" "s 0 0 0 1 0 0 0 0 0.5" "s 0 0 -20 1 0 0.9 0 0 0"
	expect_pixel 10 13 "0 0 0" "$light" "s 0 0 0 1 0 0 0 0 0" "s 0 0 -20 1 0 0.9 0 0 0"
	# Between two mirrors: three hits on the red one and two on the blue, of 0.1 each.
	expect_pixel 10 13 "76 0 51" "$light" "s 0 0 0 1 0.1 0 0 0 1" "s 0 0 -20 1 0 0 0.1 0 1"
}

# The image plane is 20 * 8 / pi = 50.93 pixels away, so there a unit is a pixel.
test_c_ray_puts_x_to_the_right_and_y_up() {
	local records=("l 0 0 -10" "s 5 8 40.93 0.4 0.9 0 0 0 0")
	expect_pixel 15 5 "229 0 0" "${records[@]}"
	expect_pixel 14 5 "0 0 0" "${records[@]}"
	expect_pixel 15 6 "0 0 0" "${records[@]}"
}

test_c_ray_image_is_the_same_at_any_thread_count() {
	local threads
	expect_status 0 c-ray -s 40x31 -r 3 -i "$SCENE" -o one
	expect_equal "$(head -n 3 one)" $'P6\n40 31\n255'
	expect_equal "$(wc -c <one)" $((13 + 40 * 31 * 3))
	for threads in 2 7 31 100; do
		expect_status 0 c-ray -s 40x31 -r 3 -t "$threads" <"$SCENE"
		cmp one stdout
	done
	ASAN_OPTIONS=detect_leaks=0 strace -f -o calls -e trace=clone,clone3 \
		"$BUILD/workloads/c-ray" -s 8x2 -t 9 -i "$SCENE" &>/dev/null || true
	[[ ! -s calls ]] || expect_equal "$(grep -c CLONE_THREAD calls)" 9
	expect_status 2 c-ray -s 2x2 -t 5 -i "$SCENE"
	expect_status 0 c-ray -s 40x31 -i "$SCENE"
	! cmp -s one stdout || fail "-r changes nothing"
}

test_c_ray_prints_the_line_of_the_original() {
	local lines=$'^Elapsed: ([0-9]+)\\.([0-9]{3})[0-9]{6} s\n(.*)$' seconds
	expect_status 0 c-ray -s 80x60 -i "$SCENE" -o /dev/null
	[[ $(<stderr) =~ $lines ]] || fail "no result in: $(<stderr)"
	seconds=${BASH_REMATCH[1]}
	expect_equal "${BASH_REMATCH[3]}" \
		"Rendering took: $seconds seconds ($((10#$seconds${BASH_REMATCH[2]})) milliseconds)"
}

test_c_ray_reads_a_scene_from_windows_alike() {
	expect_status 0 c-ray -s 16x12 -i "$SCENE" -o clean
	{ printf '\xef\xbb\xbf' && sed 's/ /\t/; s/$/\r/' "$SCENE" | head -c -2; } >scene
	expect_status 0 c-ray -s 16x12 -i scene
	cmp clean stdout
}

# expect_bad_line TEXT RECORD: the record becomes line 4.
expect_bad_line() {
	printf '%b\n' "# comment" "l 0 0 -9" "" "$2" >scene
	expect_refusal 2 "$1" c-ray -i scene
	expect_in stderr "scene:4: "
}

test_c_ray_names_the_bad_line() {
	expect_bad_line "4 numbers instead of 9" "s 0 0 0 1"
	expect_bad_line "'1,5'" "l 0 1,5 0"
	expect_bad_line "'nan'" "l 0 nan 0"
	expect_bad_line "unexpected '4'" "l 1 2 3 4"
	expect_bad_line "'p'" "p 0 1 0"
	expect_bad_line "radius" "s 0 0 0 0 1 1 1 0 0"
	expect_bad_line "negative" "s 0 0 0 1 1 1 1 -2 0"
	expect_bad_line "fov" "c 0 0 -9 0 0 0 0"
	expect_bad_line "above or below" "c 0 9 0 45 0 0 0"
	expect_bad_line "NUL" 'l 0 0\0 0'
	expect_bad_line "limit of 4096 bytes" "$(printf '%5000s' l)"
	seq -f 'l %g 0 0' 17 >scene
	expect_refusal 2 "stdin:17: more than the limit of 16 lights" c-ray <scene
}

test_c_ray_refuses_incomplete_scenes_and_bad_arguments() {
	expect_refusal 2 "no sphere" c-ray </dev/null
	expect_refusal 2 "no light" c-ray < <(grep -v '^l' "$SCENE")
	expect_refusal 2 "no camera" c-ray < <(grep -v '^c' "$SCENE")
	expect_refusal 2 "second camera" c-ray < <(cat "$SCENE" "$SCENE")
	expect_refusal 2 "'absent'" c-ray -i absent
	expect_refusal 2 "'scene'" c-ray scene
	expect_refusal 2 "'800'" c-ray -s 800
	expect_refusal 2 "'0'" c-ray -s 8x0
	expect_refusal 1 "cannot write the image" c-ray -s 8x8 -i "$SCENE" -o /dev/full
}

run_tests
