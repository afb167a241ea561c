"""Capture logs its sequence by itself. No seq comes twice after a crash or a failover."""

import psycopg
import pytest
import trail

from harness import Postgres, wait_until

TABLE = "CREATE TABLE t (id bigserial PRIMARY KEY, v text); SELECT audit.enable('t')"
LAST_VALUE = "SELECT last_value FROM audit_internal.event_seq"


@pytest.fixture(scope="module")
def server():
    with Postgres(settings={"wal_consistency_checking": "sequence,heap,heap2,btree"}) as server:
        yield server


def insert(database, rows):
    database.execute(f"INSERT INTO t (v) SELECT NULL FROM generate_series(1, {rows})")


def assert_each_row_has_one_event(database):
    trail.assert_seq_is_unique(database)
    events = "SELECT (key ->> 'id')::bigint FROM audit.changes WHERE op = 'insert' ORDER BY 1"
    assert database.column(events) == database.column("SELECT id FROM t ORDER BY 1")


def test_crashes_around_checkpoints_and_the_end_of_what_was_logged_ahead(server):
    """Each database has a sequence of its own, so one crash tries all the cases."""
    cases = [
        (server.create_database(), before, after)
        for before, after in [(1, 0), (1, 1), (100, 27), (126, 2), (300, 129), (1, 130)]
    ]
    for database, before, _ in cases:
        database.execute(TABLE)
        insert(database, before)
    server.admin.execute("CHECKPOINT")
    for _ in range(2):
        for database, _, after in cases:
            insert(database, after)
            database.execute("SELECT nextval('audit_internal.event_seq')")
            insert(database, after)
        drawn = [database.value("SELECT max(seq) FROM audit.outbox") for database, _, _ in cases]
        server.crash()
        server.start()
        for (database, _, _), last in zip(cases, drawn, strict=True):
            assert database.value(LAST_VALUE) >= last
            insert(database, 3)
            assert_each_row_has_one_event(database)


def test_a_crash_under_load_with_a_prepared_transaction(server, background):
    database = server.create_database()
    database.execute(TABLE)
    database.psql("BEGIN; INSERT INTO t (v) VALUES (1), (2), (3); PREPARE TRANSACTION 'p';")

    def repeat(sql):
        with pytest.raises(psycopg.OperationalError), database.connect() as connection:
            while True:
                connection.execute(sql)

    load = [
        background.submit(repeat, sql)
        for sql in (
            "CHECKPOINT",
            "INSERT INTO t DEFAULT VALUES",
            "INSERT INTO t (v) SELECT NULL FROM generate_series(1, 50)",
        )
    ]
    wait_until(lambda: database.value(LAST_VALUE) > 1000, "a thousand events")
    server.crash()
    for session in load:
        session.result()
    server.start()
    insert(database, 3)
    database.execute("COMMIT PREPARED 'p'")
    assert_each_row_has_one_event(database)


def test_a_standby_is_never_behind_its_events_and_goes_on_when_promoted(cleanup):
    primary = cleanup.enter_context(Postgres())
    database = primary.create_database()
    database.execute(TABLE)
    standby = cleanup.enter_context(primary.standby())
    copy = standby.database(database.name)
    for rows in (1, 127, 1, 1, 300, 128, 129):
        insert(database, rows)
        standby.wait_for_replay(primary)
        assert copy.value(LAST_VALUE) >= database.value(LAST_VALUE)
    history = "SELECT op FROM audit.history('t', '{\"id\": 1}') WHERE op <> 'schema'"
    assert copy.column(history) == ["insert"]
    primary.crash()
    standby.promote()
    insert(copy, 3)
    assert_each_row_has_one_event(copy)
