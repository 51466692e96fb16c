# Prints a version 17 snapshot of a machine with SMT, 16-CPU caches, 192-CPU packages and NUMA.
#   awk -v cpus=384 -v step=0 -f schedstat.awk; step=1 is a minute later at HZ=1000.
# CPUs differ by up to 20%. With -v slow=N, tasks wait ten times as long on CPU N.
function mask(first, count,    text, digit, bit, value, low) {
	if ((first, count) in masks)
		return masks[first, count]
	for (digit = cpus / 4 - 1; digit >= 0; digit--) {
		value = 0
		low = digit * 4
		if (low + 4 > first && low < first + count)
			for (bit = 3; bit >= 0; bit--)
				value = value * 2 + (low + bit >= first && low + bit < first + count)
		text = text sprintf("%x", value) (digit && digit % 8 == 0 ? "," : "")
	}
	return masks[first, count] = text
}

function counter(rate) {
	return sprintf(" %.0f", rate * (7 + step * pace))
}

function state(n) {
	return counter(100 * n) counter(80 * n) counter(5 * n) counter(9000 * n) counter(0) \
		counter(21 * n) counter(0) counter(18 * n) counter(n) counter(0) counter(70 * n)
}

function domain(level, name, size, wakeups) {
	print "domain" level, name, mask(cpu - cpu % size, size) state(9 - level) \
		state(70 - 9 * level) state(300 - 50 * level) " 0 0 0 0 0 0 0 0 0" \
		counter(wakeups) counter(wakeups / 4) " 0"
}

BEGIN {
	print "version 17"
	printf "timestamp %.0f\n", 4295400000 + step * 60000
	for (cpu = 0; cpu < cpus; cpu++) {
		pace = 0.9 + cpu * 37 % 21 / 100
		print "cpu" cpu " 0 0" counter(400000) counter(90000) counter(200000) counter(50000) \
			counter(45e9) counter(slow != "" && cpu == slow ? 60e9 : 6e9) counter(300000)
		domain(0, "SMT", 2, 20000)
		domain(1, "MC", 16, 100000)
		domain(2, "PKG", 192, 24000)
		domain(3, "NUMA", cpus, 6000)
	}
}
