#!/usr/bin/env bash
# usage: tidy.sh FILE...
# Runs clang-tidy on sources and headers. Nearly all of its time goes into parsing the libraries'
# headers, so the files of a folder are checked as one translation unit. scripts/lint.sh calls this.
set -euo pipefail
cd "$(dirname "$0")/.."

export DATABASE=${BUILD:-build}/lint

# The first file gives the compiler's flags, and the others are included before it.
check_together() {
  local first=$1 file flags=(-p "$DATABASE") included=()
  if [[ $first == extension/* ]]; then
    flags=(-- -xc++ -std=c++20 -D_GNU_SOURCE -Iextension
      -isystem "$("${PG_CONFIG:-pg_config}" --includedir-server)")
  fi
  for file in "${@:2}"; do
    included+=("--extra-arg=-include$PWD/$file")
  done
  # Before version 22 it also searches the system's headers, which takes several times as long.
  clang-tidy-22 --quiet --extra-arg=-fno-caret-diagnostics "${included[@]}" "$first" "${flags[@]}"
}

# Files may clash in their private names or need other flags, so only what one file gives counts.
check() {
  if [[ $# -eq 1 ]]; then
    check_together "$1"
  elif ! check_together "$@" &> /dev/null; then
    local half=$(($# / 2)) status=0
    check "${@:1:half}" || status=1
    check "${@:half+1}" || status=1
    return "$status"
  fi
}
export -f check_together check

if printf '%s\n' "$@" | grep -v '^extension/' > /dev/null; then
  cmake -B "$DATABASE" -DTUPLETRAIL_TESTS=ON -DCMAKE_UNITY_BUILD=OFF > /dev/null
fi

declare -A sources headers
for file in "$@"; do
  sources[${file%/*}]+=""
  if [[ $file == *.cpp ]]; then
    sources[${file%/*}]+=" $file"
  else
    headers[${file%/*}]+=" $file"
  fi
done
# shellcheck disable=SC2016 # the inner shell expands it
for folder in "${!sources[@]}"; do
  echo "${sources[$folder]}${headers[$folder]-}"
done | xargs --max-procs "$(nproc)" --max-lines=1 bash -c 'check "$@"' check
