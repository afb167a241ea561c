#!/usr/bin/env bash
# usage: timed.sh NAME COMMAND...
# Runs the command, and ends its output with a line that says what it cost.
set -uo pipefail
exec 2>&1

TIMEFORMAT="=== $1 took %0R s, and %0U + %0S s of CPU"
time "${@:2}" || {
  echo "=== $1 FAILED"
  exit 1
}
