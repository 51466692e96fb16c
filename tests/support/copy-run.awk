# Fills a store with copies of one run.json, each with its own id, boot and time.
#   awk -v store=DIR -v runs=1000 -v per_build=20 -f copy-run.awk run.json
# DIR has no spaces. Build N has the release 6.N.0, and its runs the label vN.
function set(line, value) {
	sub(/: .*[^,]/, ": " value, line)
	return line
}

function quoted(text) {
	return "\"" text "\""
}

function id_of(run) {
	return sprintf("20200101-000000-%010d", run)
}

function key_of(build) {
	return sprintf("6.%d.0-%012x", build, build)
}

function directory(run) {
	return store "/" key_of(int(run / per_build)) "/" id_of(run)
}

function copy(run, build,    file, i, name, value) {
	value["id"] = quoted(id_of(run))
	value["boot_id"] = quoted("boot-" run)
	value["label"] = quoted("v" build)
	value["started"] = 1577836800 + run
	value["release"] = quoted("6." build ".0")
	value["build_id"] = quoted(sprintf("%012x%028d", build, 0))
	value["key"] = quoted(key_of(build))
	file = directory(run) "/run.json"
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
		print directory(run) | "xargs mkdir -p"
	close("xargs mkdir -p")
	for (run = 0; run < runs; run++)
		copy(run, int(run / per_build))
}
