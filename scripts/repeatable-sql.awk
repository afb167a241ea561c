# usage: awk -f repeatable-sql.awk FILE...
# Rewrites files of the install script so that they also run over an earlier release: functions and
# views are replaced in place, which keeps their grants and what depends on them, and tables, types
# and the like are created where they are missing.
#
# A statement starts in the first column and ends its last line. One of any other kind needs the
# comment "-- On update: skip." or "-- On update: repeat." above it.

function fail(problem) {
    printf "%s:%d: %s\n", file, first_line, problem > "/dev/stderr"
    failed = 1
    exit 1
}

# The line without its comment and without what is quoted. `quote` carries over to the next line.
function code_of(line,    code, at) {
    while (line != "") {
        if (quote != "") {
            if (!(at = index(line, quote))) return code
            line = substr(line, at + length(quote))
            quote = ""
        } else if (match(line, /--|\/\*|'|"|\$[A-Za-z_]*\$/)) {
            code = code substr(line, 1, RSTART - 1)
            quote = substr(line, RSTART, RLENGTH)
            line = substr(line, RSTART + RLENGTH)
            if (quote == "--") line = quote = ""
            if (quote == "/*") quote = "*/"
        } else {
            return code line
        }
    }
    return code
}

function after_kind(statement, kind, words) {
    match(statement, kind)
    return substr(statement, 1, RLENGTH) words substr(statement, RLENGTH + 1)
}

# Somebody else's type of the same name must fail the update, as it does an installation.
function unless_type_is_ours(statement,    words) {
    split(statement, words, /[ \n]+/)
    return "DO $missing$ BEGIN IF NOT EXISTS (\n" \
           "    SELECT FROM pg_depend JOIN pg_extension AS e ON e.oid = refobjid AND deptype = 'e'\n" \
           "    WHERE e.extname = 'tupletrail' AND classid = 'pg_type'::regclass\n" \
           "        AND objid = to_regtype('" words[3] "')) THEN\n" \
           statement "END IF; END $missing$;\n"
}

function repeatable(statement) {
    if (on_update == "skip") return ""
    if (on_update == "repeat" || statement ~ REPEATED) return statement
    if (statement ~ REPLACED) return after_kind(statement, "^CREATE ", "OR REPLACE ")
    if (statement ~ /^CREATE (UNIQUE )?INDEX ON /) fail("give this index a name")
    if (statement ~ KEPT) return after_kind(statement, KEPT, "IF NOT EXISTS ")
    if (statement ~ /^CREATE (TYPE|DOMAIN) /) return unless_type_is_ours(statement)
    fail("put \"-- On update: skip.\" or \"-- On update: repeat.\" above this statement")
}

function require_ended() {
    if (statement != "") fail("this statement does not end")
}

BEGIN {
    REPEATED = "^(COMMENT ON |SET LOCAL |ALTER TABLE [a-z_.]+ REPLICA IDENTITY |SELECT pg_catalog[.]pg_extension_config_dump[(])"
    REPLACED = "^CREATE (FUNCTION|PROCEDURE|AGGREGATE|VIEW|TRIGGER) "
    KEPT = "^CREATE (SCHEMA|SEQUENCE|TABLE|UNLOGGED TABLE|INDEX|UNIQUE INDEX) "
}

FNR == 1 { require_ended() }

statement == "" {
    if ($0 ~ /^-- On update: (skip|repeat)[.]$/) on_update = substr($4, 1, length($4) - 1)
    if ($0 ~ /^ *(--|$)/) next
    file = FILENAME
    first_line = FNR
}

{
    statement = statement $0 "\n"
    code = code_of($0)
    if (code ~ /BEGIN ATOMIC/) is_atomic = 1
    if (code ~ /(^|; *)END; *$/) is_atomic = 0
    if (quote == "" && !is_atomic && (code ~ /; *$/ || statement ~ /^\\/)) {
        printf "%s\n", repeatable(statement)
        statement = on_update = ""
    }
}

END {
    if (failed) exit 1
    require_ended()
}
