# shellcheck shell=bash
# Bash completion. kgauge answers from its own tables, with words that are quoted already, so
# nothing here expands a stored label. Where it has no answer, bash completes file names.

_kgauge() {
	local program=${1/#\~\//$HOME/}
	mapfile -t COMPREPLY < <("$program" --complete "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null)
	if [[ ${#COMPREPLY[@]} == 1 && ${COMPREPLY[0]} == */ ]]; then
		compopt -o nospace
	fi
}

complete -o default -o bashdefault -F _kgauge kgauge
