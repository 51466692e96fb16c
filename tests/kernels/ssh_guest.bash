# shellcheck shell=bash
# Guests with a real ssh server, for tests that have sourced lib.sh. Their keys and the client's
# config live in $SCRATCH/guests, and their ports are forwarded from 127.0.0.1 only.
#
#   start_guest NAME KERNEL...   boots the first kernel; `ssh NAME` then logs in as root
#
# In the guest, `./boot-into KERNEL` reboots into any of those kernels. As with grub-reboot, that
# holds for one boot, and an unknown name gives the first. Guests end with the test.

GUEST_MODULES=(virtio_pci virtio_net)

# ssh finds its config through the password file, not $HOME, so it is wrapped.
set_up_ssh_client() {
	GUESTS=$SCRATCH/guests
	mkdir -p "$GUESTS/bin"
	ssh-keygen -q -t ed25519 -N '' -f "$GUESTS/key"
	printf '#!/bin/sh\nexec %q -F %q "$@"\n' "$(command -v ssh)" "$GUESTS/config" >"$GUESTS/bin/ssh"
	chmod +x "$GUESTS/bin/ssh"
	PATH=$GUESTS/bin:$PATH
	cat >"$GUESTS/config" <<-END
		HostName 127.0.0.1
		User root
		IdentityFile "$GUESTS/key"
		IdentitiesOnly yes
		IdentityAgent none
		UserKnownHostsFile "$GUESTS/known_hosts"
		GlobalKnownHostsFile /dev/null
		StrictHostKeyChecking yes
	END
}

copy_program() {
	local root=$1 program library
	program=$(PATH=$PATH:/usr/sbin:/sbin command -v "$2") || fail "no $2; run 'scripts/install-deps kernels'"
	cp "$program" "$root/bin"
	for library in $(ldd "$program" 2>/dev/null | grep -o '/[^ ]*' || true); do
		cp --parents "$library" "$root"
	done
}

# They are numbered in the order of loading.
copy_modules() {
	local root=$1 directory release module number=10
	directory=$(kernel_dir "$2") release=$(kernel_release "$2")
	mkdir -p "$root/modules/$release"
	while read -r module; do
		case $module in
		*.xz) xz -dc "$module" ;;
		*.zst) zstd -dc "$module" ;;
		*) cat "$module" ;;
		esac >"$root/modules/$release/$((number++)).ko"
	done < <(PATH=$PATH:/usr/sbin:/sbin modprobe -C /dev/null -d "$directory" -S "$release" \
		--show-depends -a "${GUEST_MODULES[@]}" | awk '$1 == "insmod" && !seen[$2]++ { print $2 }')
}

# /tmp forbids execution, as on hardened hosts.
write_guest_scripts() {
	local root=$1 name=$2
	cat >"$root/init" <<-END
		#!/bin/busybox sh
		/bin/busybox --install -s /bin
		mount -t proc proc /proc
		mount -t sysfs sysfs /sys
		mount -t devtmpfs devtmpfs /dev
		mkdir /dev/pts && mount -t devpts devpts /dev/pts
		mount -t tmpfs -o noexec tmpfs /tmp
		for module in /modules/\$(uname -r)/*; do insmod \$module; done
		hostname $name
		ip address add 10.0.2.15/24 dev eth0
		ip link set eth0 up && echo network is up
		exec dropbear -F -E -s -r /etc/host_key -b /etc/banner
	END
	cat >"$root/root/boot-into" <<-'END'
		#!/bin/sh
		echo "$1" >/dev/ttyS1
		reboot -f
	END
	chmod +x "$root/init" "$root/root/boot-into"
}

build_guest() {
	local name=$1 root=$GUESTS/$1/root kernel
	mkdir -p "$root"/{bin,dev,etc,proc,run,sys,tmp,var/tmp,root/.ssh}
	copy_program "$root" busybox
	copy_program "$root" dropbear
	for kernel in "${@:2}"; do
		copy_modules "$root" "$kernel"
	done
	write_guest_scripts "$root" "$name"
	echo 'root:x:0:0::/root:/bin/sh' >"$root/etc/passwd"
	echo 'A banner' >"$root/etc/banner"
	cp "$GUESTS/key.pub" "$root/root/.ssh/authorized_keys"
	dropbearkey -t ed25519 -f "$root/etc/host_key" 2>/dev/null |
		awk -v name="$name" '/^ssh-/ { print name, $1, $2 }' >>"$GUESTS/known_hosts"
	chmod -R go-w "$root"
	(cd "$root" && find . | busybox cpio -o -H newc -R 0:0 2>/dev/null) >"$GUESTS/$name/initrd"
}

# The boot loader: starts QEMU again and again, with the kernel named on the second serial port.
keep_guest_running() {
	local guest=$GUESTS/$1 port=$2 kernel=$3 qemu=''
	trap 'kill $qemu; wait; exit' TERM
	while :; do
		echo "$kernel" >>"$guest/boots"
		qemu-system-x86_64 -accel tcg,thread=single -m 256 -smp 1 -cpu qemu64,+rdrand \
			-nodefaults -display none -no-reboot \
			-kernel "$(kernel_image "$kernel")" -initrd "$guest/initrd" \
			-append 'console=ttyS0 quiet panic=-1' \
			-serial "file:$guest/console" -serial "file:$guest/next" \
			-netdev "user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:$port-:22" \
			-device virtio-net-pci,netdev=net,romfile= &
		qemu=$!
		wait $qemu || fail "QEMU failed"
		kernel=$(tr -d '\r\n' <"$guest/next")
		[[ " ${*:3} " == *" $kernel "* ]] || kernel=$3
	done
}

# Below the range that the kernel hands out, and in no socket's use.
pick_port() {
	local port
	while port=$((20000 + RANDOM % 10000)); do
		grep -qsi ":$(printf %04x $port) " /proc/net/tcp /proc/net/tcp6 || break
	done
	echo $port
}

# Only a guest that runs proves that the port is ours.
guest_answers() {
	[[ ! -e $TEST_RECORDS/failed ]] || exit 1
	grep -qs 'network is up' "$GUESTS/$1/console" && ssh -o ConnectTimeout=20 "$1" true 2>/dev/null
}

start_guest() {
	local name=$1 port
	[[ -n ${GUESTS:-} ]] || set_up_ssh_client
	build_guest "$@"
	port=$(pick_port)
	printf 'Host %s\n\tPort %s\n\tHostKeyAlias %s\n' "$name" "$port" "$name" >>"$GUESTS/config"
	keep_guest_running "$name" "$port" "${@:2}" &
	wait_until guest_answers "$name"
}
