# Fills a store with copies of one run.json, each with its own id, boot and time.
#   awk -v store=DIR -v runs=1000 -v per_build=20 -f copy-run.awk run.json
# Build N has the release 6.N.0, and its runs the label vN.
function set(line, value) {
	sub(/: .*[^,]/, ": " value, line)
	return line
}

function quoted(text) {
	return "\"" text "\""
}

function copy(run, build,    id, hash, key, file, i, name, value) {
	id = sprintf("20200101-000000-%010d", run)
	hash = sprintf("%012x", build) "0000000000000000000000000000"
	key = "6." build ".0-" substr(hash, 1, 12)
	value["id"] = quoted(id)
	value["boot_id"] = quoted("boot-" run)
	value["label"] = quoted("v" build)
	value["started"] = 1577836800 + run
	value["release"] = quoted("6." build ".0")
	value["build_id"] = quoted(hash)
	value["key"] = quoted(key)
	if (system("mkdir -p '" store "/" key "/" id "'"))
		exit 1
	file = store "/" key "/" id "/run.json"
	for (i = 1; i <= NR; i++) {
		name = names[i]
		print (name in value ? set(lines[i], value[name]) : lines[i]) >file
	}
	close(file)
}

{
	lines[NR] = $0
	split($0, parts, "\"")
	if (/^ "/)
		member = parts[2]
	names[NR] = member == "host" || !/": / ? "" : parts[2]
}

END {
	for (run = 0; run < runs; run++)
		copy(run, int(run / per_build))
}
