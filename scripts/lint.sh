#!/usr/bin/env bash
# usage: lint.sh [--fix] [FILE or FOLDER]...
# Runs every linter, by default on the whole repository. --fix formats instead.
# With $SINCE, it leaves out the files that are the same in that commit.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly PYTHON_TOOLS=(ruff==0.14.0 mypy==1.18.2)
readonly VENV="${XDG_CACHE_HOME:-$HOME/.cache}/tupletrail/lint-${PYTHON_TOOLS[0]}-${PYTHON_TOOLS[1]}"

fix=false
if [[ ${1-} == --fix ]]; then
  fix=true
  shift
fi
files=$(git ls-files --cached --others --exclude-standard -- "$@")
if [[ -n ${SINCE-} ]] && git cat-file -e "$SINCE^{commit}" 2> /dev/null; then
  files=$(
    git diff --name-only --no-renames --diff-filter=d "$SINCE" -- "$@"
    git ls-files --others --exclude-standard -- "$@"
  )
  echo "Linting what differs from $SINCE: $(wc --words <<< "$files") files."
elif [[ -n ${SINCE-} ]]; then
  echo "This clone has no commit $SINCE, so no file is left out."
fi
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
WEB=$(dirname "$(git ls-files 'sidecar/*/package-lock.json')")
web() {
  (cd "$WEB" && "node_modules/.bin/$1" "${@:2}") || status=1
}
readonly WEB_SOURCES=(src static/{index,unbuilt}.html)
has_web=false
if grep -qE "^$WEB/.*\.(ts|css|html|js|json)$" <<< "$files"; then
  has_web=true
  if [[ $WEB/package-lock.json -nt $WEB/node_modules/.package-lock.json ]]; then
    (cd "$WEB" && npm ci --no-audit --no-fund --loglevel=error > /dev/null)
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
each '\.[ch]pp$' scripts/tidy.sh
exit "$status"
