"""audit.snapshot beside writers."""

from contextlib import suppress
from random import Random
from threading import Event

import pytest
from psycopg import errors
from trail import maintain

from harness import wait_until

ROWS = 1500


@pytest.fixture(params=["", "PARTITION BY HASH (id)"], ids=["plain", "partitioned"])
def filled(database, request):
    database.execute(f"CREATE TABLE t (id int PRIMARY KEY, n int, v text) {request.param}")
    for number in range(2 if request.param else 0):
        bounds = f"WITH (MODULUS 2, REMAINDER {number})"
        database.execute(f"CREATE TABLE t{number} PARTITION OF t FOR VALUES {bounds}")
    database.execute(
        f"""INSERT INTO t SELECT 2 * i, 0, md5(i::text) FROM generate_series(1, {ROWS}) AS i;
            SELECT audit.enable('t')"""
    )
    return database


def write_until(stop, database, seed):
    """Locks rows in descending order, against the snapshot's. Writers keep to rows of their own."""
    random = Random(seed)
    with database.connect() as connection:
        while not stop.is_set():
            low, high = sorted(4 * random.randrange(ROWS // 2) + 2 * seed for _ in range(2))
            free = 4 * random.randrange(ROWS // 2) + 2 * seed + random.randrange(2)
            change = random.choice(
                [f"UPDATE t SET id = {free} WHERE id = {high}"] * 4
                + [f"DELETE FROM t WHERE id = {low}", f"INSERT INTO t VALUES ({free}, 0, 'new')"]
            )
            bump = "UPDATE t SET n = n + 1 WHERE id = "
            with suppress(errors.UniqueViolation):
                connection.execute(f"{bump}{high}; {bump}{max(high - 4, low)}; {change}")


def replayed(database):
    rows = {}
    for op, key, old_key, new in database.rows(
        "SELECT op, key -> 'id', old_key -> 'id', new_values FROM audit.changes"
        " WHERE op NOT IN ('schema', 'admin') ORDER BY seq"
    ):
        former = rows.pop(key if old_key is None else old_key, None)
        if op in ("insert", "snapshot"):
            rows[key] = new
        elif op == "update" and former is not None:
            rows[key] = former | new
    return rows


def test_snapshot_and_live_events_replay_to_the_table(filled, background):
    stop = Event()
    writers = [background.submit(write_until, stop, filled, seed) for seed in range(2)]
    try:
        wait_until(lambda: filled.value("SELECT count(*) > 50 FROM audit.outbox"), "the writers")
        filled.execute("CALL audit.snapshot('t', batch_rows => 20)")
    finally:
        stop.set()
    for writer in writers:
        writer.result()
    assert replayed(filled) == dict(filled.rows("SELECT id, to_jsonb(t) FROM t"))


def test_it_resumes_where_it_was_interrupted(filled, background):
    progress = "SELECT rows FROM audit.snapshots"
    filled.execute("SELECT audit.configure(retention => '0', segment_size => '8kB')")
    with filled.connect(autocommit=False) as writer, filled.connect() as caller:
        writer.execute("UPDATE t SET n = 1 WHERE id = 1000")
        call = background.submit(caller.execute, "CALL audit.snapshot('t', batch_rows => 100)")
        wait_until(lambda: filled.value(progress) == 499, "the snapshot to reach the locked row")
        filled.execute("SET lock_timeout = '1ms'; UPDATE t SET n = 2 WHERE id IN (998, 1002)")
        filled.execute("SELECT pg_terminate_backend(%s)", [caller.info.backend_pid])
        assert call.exception() is not None
    maintain(filled)
    assert [step[0] for step in maintain(filled)] == ["kept"]
    notices = filled.run("psql", "-Xc", "CALL audit.snapshot('t')").stderr
    assert f"snapshot of t is complete: {ROWS} rows" in notices
    assert filled.value("SELECT count(*) FROM audit.changes WHERE op = 'snapshot'") == ROWS
    assert replayed(filled) == dict(filled.rows("SELECT id, to_jsonb(t) FROM t"))
