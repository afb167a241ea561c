#!/usr/bin/env bash
# usage: run-suites.sh SUITE...
# Runs system test suites, $LANES at a time, since they mostly wait. Each one's output comes whole,
# when it ends. `make test` calls this, having built everything.
set -euo pipefail
cd "$(dirname "$0")/.."

run_suite() {
  local output status=0 processes=0
  [[ $1 != forward ]] || processes=2 # it is twice as long as any other
  # shellcheck disable=SC2086 # PYTEST is a command with its flags
  output=$($PYTEST --numprocesses $processes "test/system/$1" 2>&1) || status=1
  printf '=== test-%s\n%s\n' "$1" "$output"
  [[ $status -eq 0 ]] || echo "=== test-$1 FAILED"
  return "$status"
}
export -f run_suite

echo "Running $*. Each reports when it ends."
# shellcheck disable=SC2016 # the inner shell expands it
printf '%s\n' "$@" | xargs --max-procs "$LANES" --max-args 1 bash -c 'run_suite "$0"'
