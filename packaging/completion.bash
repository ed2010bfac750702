# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Completion for all three programs. Commands and options are read from their --help.

_nucaslice_commands() {
	"$@" --help 2>/dev/null | sed -nE '/^Commands:/,/^$/s/^  ([a-z]+( [a-z]+)?) .*/\1/p'
}

_nucaslice_options() {
	echo --help
	"$@" --help 2>/dev/null | grep -E '^ +-' | sed -E 's/^ +//; s/  .*//' | grep -oE -- '--[a-z0-9-]+'
}

_nucaslice_profiles() {
	nucaslice profile list --json 2>/dev/null | sed -nE 's/^ *"name": "([[:alnum:]._-]+)",$/\1/p'
}

# Prints what may stand at the cursor, after the program $1 and the word $2.
_nucaslice_choices() {
	local command=("$1") word depth=1 first=1
	if [[ ${1##*/} == nucaslice ]]; then
		if ((COMP_CWORD == 1)); then
			echo help
		elif [[ ${COMP_WORDS[1]} == help ]]; then
			first=2
		fi
	fi
	# Follow the command's words for as long as the help lists more of them.
	while word=$(_nucaslice_commands "${command[@]}" | cut -d' ' -f$depth) && [[ $word ]]; do
		if ((first + depth - 1 == COMP_CWORD)); then
			echo "$word"
			return
		fi
		command+=("${COMP_WORDS[first + depth - 1]}")
		depth=$((depth + 1))
	done
	if [[ ${COMP_WORDS[COMP_CWORD]} == -* ]]; then
		_nucaslice_options "${command[@]}"
	elif [[ $2 == --profile || ${command[*]:1} == "profile show" ]]; then
		_nucaslice_profiles
	elif [[ $2 == --policy ]]; then
		echo auto closest-one closest-two closest-half dynamic spread farthest
	elif [[ $2 == --handoff ]]; then
		echo auto hot cool flush fifo
	elif [[ $2 == --count && ${command[1]} == compare ]]; then
		echo auto rx tx
	elif [[ $2 == --layout ]]; then
		echo auto carved strided dense
	elif [[ $2 == -- && (${command[1]} == run || ${command[1]} == compare) ]]; then
		compgen -c -- "${COMP_WORDS[COMP_CWORD]}"
	fi
}

_nucaslice() {
	mapfile -t COMPREPLY < <(compgen -W "$(_nucaslice_choices "$1" "$3")" -- "$2" | sort -u)
}

complete -o default -F _nucaslice nucaslice nucaslice-flow nucaslice-l2fwd
