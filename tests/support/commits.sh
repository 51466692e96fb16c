# shellcheck shell=bash disable=SC2016 # variables in single quotes are jq's
# A git repository in ./repo, for the tests of bisect. They define new_repo, which commits c0.

export GIT_AUTHOR_NAME=test GIT_AUTHOR_EMAIL=test@example.org GIT_CONFIG_GLOBAL=/dev/null
export GIT_COMMITTER_NAME=test GIT_COMMITTER_EMAIL=test@example.org

# commit NAME [FILE CONTENT]...: tagged with its name.
commit() {
	local name=$1
	for ((i = 2; i < $#; i += 2)); do
		echo "${@:i+1:1}" >"repo/${!i}"
	done
	echo "$name" >"repo/note-$name"
	git -C repo add -A
	git -C repo commit -qm "Change $name"
	git -C repo tag "$name"
}

hash_of() {
	git -C repo rev-parse "$1"
}

# line_of COUNT [NUMBER FILE CONTENT]...: commits c1 and on, some of which write a file.
line_of() {
	local count=$1 number files
	shift
	new_repo
	for ((number = 1; number <= count; number++)); do
		files=()
		while [[ ${1:-} == "$number" ]]; do
			files+=("$2" "$3")
			shift 3
		done
		commit "c$number" "${files[@]}"
	done
}

expect_culprit() {
	expect_json stdout '.confirmed and .culprit == $sha and .candidates == [$sha]' \
		--arg sha "$(hash_of "$1")"
}
