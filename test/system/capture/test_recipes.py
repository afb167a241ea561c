"""The recipes of docs/migrations.md that need a tool or a second database."""

import pytest
import trail
from psycopg import errors

from harness import unique_name, wait_until

SECRET = "S3CR3T"


def assert_nothing_has_leaked(database):
    assert not database.rows(f"SELECT FROM audit.outbox AS o WHERE o::text ~ '{SECRET}'")


def rows_at(database, moment):
    return database.rows("SELECT id, v FROM audit.as_of(NULL::t, %s) ORDER BY id", [moment])


@pytest.fixture(params=["by itself", "under a rule"])
def partitioned(database, request):
    """Table t has partitions for the ids below 20, and a default one."""
    database.execute(
        """CREATE SCHEMA partman; CREATE EXTENSION pg_partman SCHEMA partman;
           CREATE TABLE t (id bigint PRIMARY KEY, v text, card text) PARTITION BY RANGE (id);
           SELECT partman.create_parent('public.t', 'id', 'native', '10', p_premake => 1);
           SELECT audit.enable('t', mask => '{card}')"""
    )
    if request.param == "under a rule":
        database.execute("SELECT audit.enable_schema('public')")
    return database


@pytest.mark.debian
def test_partman_keeps_the_past_until_it_drops_rows(partitioned):
    def maintain():
        known = len(trail.schema_events(partitioned))
        partitioned.execute("SELECT partman.run_maintenance()")
        events = trail.schema_events(partitioned)[known:]
        return {(event["action"], event.get("rows_changed", False)) for event in events}

    partitioned.execute(f"INSERT INTO t VALUES (11, 'a', '{SECRET}')")
    past = partitioned.value("SELECT clock_timestamp()")
    txid = partitioned.value("UPDATE t SET v = 'b' RETURNING pg_current_xact_id()::text::bigint")
    assert maintain() == {("attached", False)}

    partitioned.execute(
        f"""UPDATE partman.part_config SET retention = '10', retention_keep_table = false;
            INSERT INTO t VALUES (25, 'c', '{SECRET}')"""
    )
    assert maintain() == {("attached", False), ("detached", False)}
    assert rows_at(partitioned, past) == [(11, "a")]
    assert partitioned.column("SELECT conflict FROM audit.revert(%s)", [txid]) == [None]

    partitioned.execute("INSERT INTO t VALUES (35)")
    assert maintain() == {("attached", False), ("detached", True)}
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="a partition was detached"):
        rows_at(partitioned, past)
    assert_nothing_has_leaked(partitioned)


@pytest.mark.debian
def test_partman_moves_rows_out_of_the_default_partition(partitioned):
    partitioned.execute(f"INSERT INTO t VALUES (55, 'a', '{SECRET}')")
    past = partitioned.value("SELECT clock_timestamp()")
    partitioned.execute("CALL partman.partition_data_proc('public.t', p_wait => 0)")
    assert partitioned.column("SELECT tableoid::regclass::text FROM t") == ["t_p50"]
    row = {"id": 55, "v": "a", "card": "***"}
    assert trail.row_events(partitioned) == [("insert", row), ("delete", row), ("insert", row)]
    assert rows_at(partitioned, past) == [(55, "a")]
    assert_nothing_has_leaked(partitioned)


@pytest.mark.debian
def test_repack_leaves_only_the_events_of_writes_during_it(database, background):
    database.execute(
        f"""CREATE EXTENSION pg_repack;
            CREATE TABLE t (id int PRIMARY KEY, v text, card text);
            INSERT INTO t VALUES (1, 'a', '{SECRET}'), (2, 'a', '{SECRET}');
            SELECT audit.enable_schema('public'), audit.enable('t', mask => '{{card}}')"""
    )
    past = database.value("SELECT clock_timestamp()")
    file = database.value("SELECT pg_relation_filenode('t')")
    settings, schema_events = database.rows("TABLE audit.tables"), trail.schema_events(database)
    # pg_repack waits for older transactions between its copy and its swap.
    with database.connect() as older:
        older.execute("BEGIN; SELECT 1")
        repacking = background.submit(database.run, "pg_repack", "--table=t")
        copied = "SELECT to_regclass('repack.table_' || 't'::regclass::oid)"
        wait_until(
            lambda: repacking.done() or database.value(copied), "pg_repack to copy the table"
        )
        database.execute(f"UPDATE t SET v = 'b', card = '{SECRET}2' WHERE id = 1")
        assert not repacking.done()
    repacking.result()
    database.execute("DELETE FROM t WHERE id = 2")

    assert database.value("SELECT pg_relation_filenode('t')") != file
    assert database.rows("TABLE audit.tables") == settings
    assert trail.schema_events(database) == schema_events
    assert database.rows("SELECT op, key FROM audit.changes WHERE op <> 'schema' ORDER BY seq") == [
        ("update", {"id": 1}),
        ("delete", {"id": 2}),
    ]
    assert rows_at(database, past) == [(1, "a"), (2, "a")]
    assert_nothing_has_leaked(database)


def test_a_database_made_from_a_template_has_a_trail_of_its_own(database, postgres, cleanup):
    database.execute(
        """CREATE TABLE t (id int PRIMARY KEY, card text);
           SELECT audit.enable('t', mask => '{card}'); INSERT INTO t VALUES (1);
           SELECT audit_internal.register_forwarder('of_template')"""
    )
    database.execute(
        "SELECT pg_create_logical_replication_slot('tupletrail_of_template', 'pgoutput')"
    )
    copy = postgres.database(unique_name("copy"))
    postgres.admin.run("createdb", "--template", database.name, copy.name)
    cleanup.callback(postgres.drop_database, copy)
    forwarders = "FROM audit.status() WHERE kind = 'forwarder'"
    copy.execute(f"SELECT audit.drop_forwarder(name) {forwarders}")
    copy.execute(f"INSERT INTO t VALUES (2, '{SECRET}')")

    first, second = (("insert", {"id": id, "card": "***"}) for id in (1, 2))
    assert trail.row_events(database) == [first]
    assert trail.row_events(copy) == [first, second]
    assert trail.maintain(copy) == []
    assert copy.rows("TABLE audit.tables") == database.rows("TABLE audit.tables")
    assert copy.column(f"SELECT name {forwarders}") == []
    assert database.column(f"SELECT name {forwarders}") == ["of_template"]
    assert database.value("SELECT true FROM pg_replication_slots WHERE slot_name ~ 'of_template'")
