"""Migrations that depend on the server's version, or on what a session has done before."""

import pytest
import trail
from psycopg import errors


def test_generated_columns(database, postgres):
    """Virtual ones, which PostgreSQL 18 has, are not recorded."""
    virtual = ["twice"] if postgres.installation.major >= 18 else []
    storage = "VIRTUAL" if virtual else "STORED"
    database.execute(
        f"""CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (pin * 2) {storage},
                            pin int, n int GENERATED ALWAYS AS (id + 1) STORED);
            SELECT audit.enable('t', mask => '{{pin}}');
            INSERT INTO t (id, pin) VALUES (1, 1);
            UPDATE t SET id = 2, pin = 2"""
    )
    hidden = {"pin": "***"} if virtual else {"pin": "***", "twice": "***"}
    assert trail.row_events(database) == [
        ("insert", {"id": 1, "n": 2} | hidden),
        ("update", {"id": 2, "n": 3} | hidden),
    ]
    assert trail.schema_events(database)[0]["virtual"] == virtual


def test_only_a_new_column_with_a_default_changes_rows(audited):
    audited.execute(
        """ALTER TABLE t ADD a int; ALTER TABLE t ADD b int DEFAULT 7;
           ALTER TABLE t ADD IF NOT EXISTS b int DEFAULT 7; ALTER TABLE t RENAME b TO c;
           ALTER TABLE t DROP a; ALTER TABLE t DROP c, ADD c int DEFAULT 8"""
    )
    changed = [event.get("rows_changed", False) for event in trail.schema_events(audited)[1:]]
    assert changed == [False, True, False, False, True]


def test_each_rewrite_of_a_partitioned_table_is_one_event(database):
    database.execute(
        """CREATE TABLE t (id int, v int) PARTITION BY LIST (id);
           CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1); CREATE TABLE t2 PARTITION OF t DEFAULT;
           SELECT audit.enable('t'); INSERT INTO t VALUES (1, 1), (2, 2);
           DO $$ BEGIN FOR divisor IN 0..3 LOOP
               BEGIN
                   EXECUTE format('ALTER TABLE t ALTER v TYPE int USING v / %s', divisor % 3);
               EXCEPTION WHEN division_by_zero THEN NULL;
               END;
           END LOOP; END $$"""
    )
    actions = [event["action"] for event in trail.schema_events(database)]
    assert actions == ["enabled", "rewritten", "rewritten"]


def test_a_partition_that_leaves_an_unaudited_table_comes_under_its_schemas_rule(database):
    database.execute(
        """CREATE SCHEMA app; SELECT audit.enable_schema('app');
           CREATE TABLE p (id int) PARTITION BY LIST (id);
           CREATE TABLE app.t PARTITION OF p DEFAULT;
           ALTER TABLE p DETACH PARTITION app.t; INSERT INTO app.t VALUES (1)"""
    )
    assert trail.row_events(database) == [("insert", {"id": 1})]


def test_ddl_on_other_tables_runs_none_of_the_extensions_sql(audited):
    audited.execute("CREATE SCHEMA app; SELECT audit.enable_schema('app')")
    with audited.connect(options="-c track_functions=pl") as connection:
        connection.execute(
            """BEGIN;
               CREATE TABLE a (id serial PRIMARY KEY, v int REFERENCES a);
               ALTER TABLE a ADD w text, ALTER v TYPE bigint; ALTER TABLE a RENAME w TO x;
               ALTER TABLE a DROP x; CREATE INDEX ON a (v); CREATE INDEX ON t (v);
               CREATE VIEW b AS TABLE t; GRANT SELECT ON a TO PUBLIC; DROP TABLE a;
               CREATE TEMPORARY TABLE c AS TABLE t; DROP TABLE c;
               CREATE TABLE p (id int) PARTITION BY LIST (id);
               CREATE TABLE q PARTITION OF p DEFAULT;
               ALTER TABLE p ADD v int"""
        )
        calls = "SELECT funcname FROM pg_stat_xact_user_functions"
        assert connection.execute(calls).fetchall() == []
        connection.execute("CREATE TABLE app.a ()")
        assert ("follow_ddl",) in connection.execute(calls).fetchall()


def test_a_when_clause_cannot_reach_capture_through_an_inlined_function(audited):
    audited.execute(
        """CREATE FUNCTION wrapper(oid, tid) RETURNS boolean LANGUAGE sql
           AS 'SELECT audit.capture($1, $2, NULL)'"""
    )
    with pytest.raises(errors.InsufficientPrivilege, match="both tableoid and ctid"):
        audited.execute(
            """CREATE TRIGGER false_delete AFTER UPDATE ON t FOR EACH ROW
               WHEN (wrapper(OLD.tableoid, OLD.ctid))
               EXECUTE FUNCTION suppress_redundant_updates_trigger()"""
        )
