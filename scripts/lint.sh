#!/usr/bin/env bash
# usage: lint.sh [--fix] [FILE or FOLDER]...
# Runs every linter, by default on the whole repository. --fix formats instead.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly PYTHON_TOOLS=(ruff==0.14.0 mypy==1.18.2)
readonly VENV="${XDG_CACHE_HOME:-$HOME/.cache}/tupletrail/lint-${PYTHON_TOOLS[0]}-${PYTHON_TOOLS[1]}"
readonly BUILD=${BUILD:-build}

fix=false
if [[ ${1-} == --fix ]]; then
  fix=true
  shift
fi
files=$(git ls-files --cached --others --exclude-standard -- "$@")
status=0

# each PATTERN COMMAND... runs the command on the files whose names match.
each() {
  local pattern=$1
  shift
  { grep -E "$pattern" <<< "$files" || true; } | xargs --no-run-if-empty "$@" || status=1
}

if [[ ! -x $VENV/bin/mypy ]]; then
  /usr/bin/python3 -m venv --system-site-packages "$VENV"
  "$VENV/bin/pip" install --quiet "${PYTHON_TOOLS[@]}"
fi

# The web page's linters are pinned by its package-lock.json. Its build uses none of them.
web() {
  (cd sidecar/web && "node_modules/.bin/$1" "${@:2}") || status=1
}
readonly WEB_SOURCES=(src static/{index,unbuilt}.html)
has_web=false
if grep -qE '^sidecar/web/.*\.(ts|css|html|js|json)$' <<< "$files"; then
  has_web=true
  if [[ sidecar/web/package-lock.json -nt sidecar/web/node_modules/.package-lock.json ]]; then
    (cd sidecar/web && npm ci --no-audit --no-fund --loglevel=error > /dev/null)
  fi
fi

if $fix; then
  if $has_web; then
    web prettier --log-level=warn --write "${WEB_SOURCES[@]}"
  fi
  each '\.[ch]pp$' clang-format -i
  each '\.py$' "$VENV/bin/ruff" check --quiet --fix-only
  each '\.py$' "$VENV/bin/ruff" format --quiet
  exit "$status"
fi

each '\.[ch]pp$' clang-format --dry-run --Werror
# CREATE EXTENSION reads its script in the database's encoding, whichever that is.
if LC_ALL=C grep --line-number --perl-regexp '[^\x00-\x7F]' sql/*/*.sql; then
  echo "The files in sql/ must be plain ASCII." >&2
  status=1
fi
each '\.sh$|^\.ci/run$' shellcheck
each '\.py$' "$VENV/bin/ruff" check --quiet
each '\.py$' "$VENV/bin/ruff" format --quiet --check
if grep -q '\.py$' <<< "$files"; then
  (cd test && "$VENV/bin/mypy" --no-error-summary .) || status=1
fi
if $has_web; then
  web prettier --log-level=warn --check "${WEB_SOURCES[@]}"
  web tsc
  web eslint --max-warnings=0 src
fi

cmake -B "$BUILD/lint" -DTUPLETRAIL_TESTS=ON > /dev/null
# Before version 22 it also searches the system's headers, which takes most of its time.
tidy=(--max-procs "$(nproc)" -I{} clang-tidy-22 --quiet --extra-arg=-fno-caret-diagnostics {})
each '^(sidecar|test)/.*\.cpp$' "${tidy[@]}" -p "$BUILD/lint"
each '^extension/.*\.cpp$' "${tidy[@]}" -- -std=c++20 -D_GNU_SOURCE -Iextension \
  -isystem "$("${PG_CONFIG:-pg_config}" --includedir-server)"
exit "$status"
