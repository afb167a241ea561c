#!/usr/bin/env bash
# usage: installcheck.sh FILE...
# Runs pgTAP files against the installed extension, in the running server that the PG*
# variables name. It needs a superuser and pgTAP, and uses the database tupletrail_installcheck.
set -euo pipefail

PATH=$("${PG_CONFIG:-pg_config}" --bindir):$PATH
export PGCLIENTENCODING=UTF8
readonly DATABASE=tupletrail_installcheck

status=0
for file in "$@"; do
  createdb "$DATABASE"
  psql -Xq -d "$DATABASE" -c 'CREATE EXTENSION tupletrail; CREATE EXTENSION pgtap' &&
    (cd "$(dirname "$file")" && pg_prove --failures --dbname "$DATABASE" "$(basename "$file")") ||
    status=1
  dropdb "$DATABASE"
done
exit "$status"
