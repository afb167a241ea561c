# Bash completion for tupletrail. It reads the program's own --help.

_tupletrail() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local command=("${COMP_WORDS[0]}") word help value words
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word == -* ]] && break
    command+=("$word")
  done
  help=$("${command[@]}" --help 2> /dev/null) || return

  if [[ $previous =~ ^-[a-z-]+$ ]]; then
    value=$(sed -nE "s/^  ([^ ]+,)?$previous(,[^ ]+)? ([^ ]+).*/\3/p" <<< "$help")
  fi
  if [[ $value == FILE ]]; then
    compopt -o default 2> /dev/null
    return
  elif [[ $value == *'|'* ]]; then
    words=${value//|/ }
  elif [[ -z $value ]]; then
    words=$(sed -nE 's/^  (-.,)?((--)?[a-z][a-z-]*).*/\2/p' <<< "$help")
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _tupletrail tupletrail
