#!/usr/bin/env bash
# Runs the pgTAP suite against the installed extension, in the running server that the PG*
# variables name. It needs a superuser and pgTAP, and uses the database tupletrail_installcheck.
set -euo pipefail

PATH=$("${PG_CONFIG:-pg_config}" --bindir):$PATH
export PGCLIENTENCODING=UTF8
readonly DATABASE=tupletrail_installcheck

cd "$(dirname "$0")/../test/pgtap"
status=0
for file in *.sql; do
  createdb "$DATABASE"
  psql -Xq -d "$DATABASE" -c 'CREATE EXTENSION tupletrail; CREATE EXTENSION pgtap' &&
    pg_prove --failures --dbname "$DATABASE" "$file" || status=1
  dropdb "$DATABASE"
done
exit "$status"
