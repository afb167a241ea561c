#!/usr/bin/env bash
# usage: run-suites.sh SUITE[+SUITE]...
# Runs `make test-SUITE` for each, $LANES at a time, since they mostly wait. Suites joined by + run
# in turn. Each one's output comes whole, when it ends. `make test` calls this, having built the
# extension and the sidecar.
set -euo pipefail
cd "$(dirname "$0")/.."

run_in_turn() {
  local suite output status=0
  for suite in ${1//+/ }; do
    output=$(scripts/timed.sh "test-$suite" \
      make --assume-old=setup-test --assume-old=sidecar "test-$suite") || status=1
    printf '\n=== test-%s\n%s\n' "$suite" "$output"
  done
  return "$status"
}
export -f run_in_turn

echo "Running ${*//+/ }. Each reports when it ends."
# shellcheck disable=SC2016 # the inner shell expands it
printf '%s\n' "$@" | xargs --max-procs "$LANES" --max-args 1 bash -c 'run_in_turn "$0"'
