"""Capture, migrations and maintenance in several sessions at once."""

from contextlib import ExitStack

import pytest
import trail
from psycopg import errors

LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
NO_WAITING = {"options": "-c lock_timeout=20s"}


@pytest.fixture
def begin(audited):
    """Opens a transaction that already has its snapshot."""
    with ExitStack() as stack:

        def begin(level="READ COMMITTED"):
            connection = audited.connect(**NO_WAITING)
            stack.callback(connection.close)
            connection.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT 1")
            return connection

        yield begin


def expire_everything(database):
    database.execute("SELECT audit.configure(retention => '0')")
    trail.maintain(database)
    return trail.maintain(database)


@pytest.mark.parametrize("level", LEVELS)
def test_writers_of_different_tables_never_conflict(audited, background, level):
    """Anything that failed them would be the doing of capture, or of maintenance."""
    writers, rounds = range(4), 40
    for n in writers:
        audited.execute(f"CREATE TABLE w{n} (LIKE t INCLUDING ALL); SELECT audit.enable('w{n}')")

    def write(n):
        with audited.connect() as connection:
            for first in range(0, rounds * 3, 3):
                connection.execute(f"BEGIN ISOLATION LEVEL {level}")
                connection.execute(f"INSERT INTO w{n} SELECT generate_series({first}, {first + 2})")
                connection.execute(f"UPDATE w{n} SET id = -1 - id WHERE id = {first}")
                connection.execute("COMMIT")

    running = [background.submit(write, n) for n in writers]
    while not all(writer.done() for writer in running):
        trail.maintain(audited)
    for n in writers:
        running[n].result()
        assert len(trail.row_events(audited, f"w{n}")) == rounds * 4
    trail.assert_seq_is_unique(audited)


def test_serializable_migrations_of_different_tables_never_conflict(audited, begin):
    for name in "ab":
        audited.execute(
            f"""CREATE TABLE {name} (id int) PARTITION BY LIST (id);
                CREATE TABLE {name}_all PARTITION OF {name} DEFAULT;
                SELECT audit.enable('{name}')"""
        )
    sessions = {name: begin("SERIALIZABLE") for name in "ab"}
    for step in ("TRUNCATE {}_all", "ALTER TABLE {} ADD v int", "COMMIT"):
        for name, session in sessions.items():
            session.execute(step.format(name))
    for name in sessions:
        actions = [event["action"] for event in trail.schema_events(audited, name)]
        assert actions == ["enabled", "altered", "altered"]


def test_seq_orders_the_changes_of_a_row_that_many_update(audited, background):
    audited.execute("INSERT INTO t SELECT g, '0' FROM generate_series(1, 3) AS g")

    def write():
        with audited.connect() as connection:
            for _ in range(50):
                connection.execute(
                    "UPDATE t SET v = v::int + 1"
                    " WHERE id = ANY (ARRAY(SELECT id FROM t ORDER BY id FOR UPDATE))"
                )

    for writer in [background.submit(write) for _ in range(4)]:
        writer.result()
    assert (
        audited.column(
            "SELECT array_agg((new_values ->> 'v')::int ORDER BY seq) FROM audit.changes"
            " WHERE key IS NOT NULL GROUP BY key"
        )
        == [list(range(201))] * 3
    )


@pytest.mark.parametrize("level", LEVELS[1:])
def test_an_old_snapshot_writes_to_the_newest_segment(audited, begin, level):
    writer = begin(level)
    writer.execute("INSERT INTO t VALUES (1); COMMIT")
    writer.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT 1")
    expire_everything(audited)
    assert trail.segments(audited) == [2]
    writer.execute("INSERT INTO t VALUES (2); COMMIT")
    assert trail.row_events(audited) == [("insert", {"id": 2, "v": None})]


@pytest.mark.parametrize(
    ("change", "row"),
    [
        ("ALTER TABLE t RENAME v TO w", {"id": 1, "w": "***"}),
        ("ALTER TABLE t ADD w int", {"id": 1, "v": "***", "w": None}),
        ("SELECT audit.enable('t', full_row => true)", {"id": 1, "v": "***"}),
        ("SELECT audit.disable('t'); SELECT audit.enable('t')", {"id": 1, "v": "***"}),
    ],
)
def test_an_old_snapshot_keeps_a_newer_mask(audited, begin, change, row):
    migrator = begin("REPEATABLE READ")
    audited.execute("SELECT audit.enable('t', mask => '{v}')")
    migrator.execute(f"{change}; INSERT INTO t VALUES (1, 'S3CR3T'); COMMIT")
    assert trail.row_events(audited) == [("insert", row)]


def test_an_old_snapshot_follows_newer_rules_and_tables(audited, begin):
    migrator = begin("REPEATABLE READ")
    audited.execute(
        """CREATE SCHEMA app; CREATE TABLE app.parts (pin text) PARTITION BY LIST (pin);
           SELECT audit.enable_schema('app', mask_like => '{pin}')"""
    )
    migrator.execute(
        """CREATE TABLE app.later (pin text); INSERT INTO app.later VALUES ('1');
           CREATE TABLE app.parts_all PARTITION OF app.parts DEFAULT;
           ALTER TABLE app.parts RENAME pin TO code; INSERT INTO app.parts VALUES ('1'); COMMIT"""
    )
    assert trail.row_events(audited, "later") == [("insert", {"pin": "***"})]
    assert trail.row_events(audited, "parts") == [("insert", {"code": "***"})]
    assert all(audited.column("SELECT capturing FROM audit.tables"))


def test_a_new_mask_waits_for_open_writers_and_binds_their_next_write(audited, begin, background):
    writer = begin()
    writer.execute("INSERT INTO t VALUES (1, 'a')")
    masking = background.submit(audited.execute, "SELECT audit.enable('t', mask => '{v}')")
    trail.wait_for_a_lock_wait(audited)
    writer.execute("COMMIT")
    masking.result()
    writer.execute("INSERT INTO t VALUES (2, 'b')")
    assert [row["v"] for _, row in trail.row_events(audited)] == ["a", "***"]


def test_disabling_lets_a_reader_go_on_to_write(audited, begin, background):
    reader = begin()
    reader.execute("SELECT FROM t")
    disabling = background.submit(audited.execute, "SELECT audit.disable('t')")
    trail.wait_for_a_lock_wait(audited)
    reader.execute("INSERT INTO t VALUES (1); COMMIT")
    disabling.result()
    assert trail.row_events(audited) == [("insert", {"id": 1, "v": None})]


def test_writers_do_not_wait_for_uncommitted_maintenance(audited, begin):
    trail.maintain(audited)
    audited.execute("INSERT INTO t VALUES (1); SELECT audit.configure(retention => '0')")
    maintainer = begin()
    steps = maintainer.execute("SELECT action, segment FROM audit.maintain()").fetchall()
    assert steps == [("opened", 3), ("dropped", 1)]
    audited.execute("INSERT INTO t VALUES (2); ALTER TABLE t ADD w int", **NO_WAITING)
    assert [step[0] for step in trail.maintain(audited)] == ["postponed"]
    maintainer.execute("COMMIT")
    assert [row["id"] for _, row in trail.row_events(audited)] == [1, 2]


def test_writers_do_not_queue_behind_a_lock_on_the_outbox(audited, begin, background):
    reader, locker = begin(), begin()
    reader.execute("SELECT count(*) FROM audit.changes")
    locking = background.submit(locker.execute, "LOCK TABLE ONLY audit.outbox")
    trail.wait_for_a_lock_wait(audited)
    audited.execute("INSERT INTO t VALUES (1); TRUNCATE t; ALTER TABLE t ADD w int", **NO_WAITING)
    assert [step[0] for step in trail.maintain(audited)] == ["postponed"]
    reader.execute("COMMIT")
    locking.result()
    audited.execute("INSERT INTO t VALUES (2)", **NO_WAITING)
    locker.execute("COMMIT")
    assert [op for op, _ in trail.row_events(audited)] == ["insert", "truncate", "insert"]


@pytest.mark.parametrize("end", ["COMMIT", "PREPARE TRANSACTION 'p'"])
def test_retention_waits_for_writers_and_then_for_forwarders(audited, begin, end):
    audited.execute(
        """SELECT audit.configure(retention => '0');
           INSERT INTO audit_internal.forwarders (name, watermark)
           SELECT 'slow', max(seq) FROM audit.outbox UNION SELECT 'quick', 1000000"""
    )
    writer = begin()
    writer.execute("INSERT INTO t SELECT generate_series(1, 300)")
    if end != "COMMIT":
        writer.execute(end)
    assert expire_everything(audited) == [("kept", 1, "it is in use")]
    writer.execute("COMMIT" if end == "COMMIT" else "COMMIT PREPARED 'p'")
    advance = """UPDATE audit_internal.forwarders
                 SET watermark = (SELECT max(seq) FROM audit.outbox) - %s WHERE name = 'slow'"""
    audited.execute(advance, [1])
    assert trail.maintain(audited) == [("kept", 1, 'forwarder "slow" has not published all of it')]
    assert len(trail.row_events(audited)) == 300
    audited.execute(advance, [0])
    assert trail.maintain(audited) == [("dropped", 1, "it is past retention")]


@pytest.mark.parametrize(("end", "events"), [("COMMIT", 6), ("ROLLBACK", 0)])
def test_two_phase_commit_with_a_deferred_trigger(audited, begin, end, events):
    audited.execute(
        """CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN UPDATE t SET v = 1; RETURN NULL; END';
           CREATE CONSTRAINT TRIGGER touch AFTER INSERT ON t INITIALLY DEFERRED
           FOR EACH ROW EXECUTE FUNCTION touch()"""
    )
    writer = begin()
    writer.execute("INSERT INTO t VALUES (1), (2), (3); PREPARE TRANSACTION 'p'")
    assert trail.row_events(audited) == []
    audited.execute(f"{end} PREPARED 'p'")
    assert len(trail.row_events(audited)) == events


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_detach_concurrently(audited, begin, background, is_interrupted):
    audited.execute(
        """CREATE TABLE p (id int PRIMARY KEY, pin text) PARTITION BY LIST (id);
           CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1, 2, 3, 4);
           SELECT audit.enable('p', mask => '{pin}')"""
    )
    writer, detacher = begin(), audited.connect()
    writer.execute("INSERT INTO p VALUES (1)")
    detaching = background.submit(
        detacher.execute, "ALTER TABLE p DETACH PARTITION p1 CONCURRENTLY"
    )
    trail.wait_for_a_lock_wait(audited)
    audited.execute("INSERT INTO p1 VALUES (2)", **NO_WAITING)
    if is_interrupted:
        detacher.cancel()
        assert isinstance(detaching.exception(), errors.QueryCanceled)
    writer.execute("INSERT INTO p1 VALUES (3); COMMIT")
    if is_interrupted:
        detacher.execute("ALTER TABLE p DETACH PARTITION p1 FINALIZE")
    else:
        detaching.result()
    detacher.close()
    writer.execute("INSERT INTO p1 VALUES (4); TRUNCATE p1")
    assert trail.row_events(audited, "p") == [
        ("insert", {"id": n, "pin": "***"}) for n in (1, 2, 3)
    ]
    last = trail.schema_events(audited, "p")[-1]
    assert (last["action"], last["partition"], last["rows_changed"]) == (
        "detached",
        "public.p1",
        True,
    )
    assert not audited.rows("SELECT tgname FROM pg_trigger WHERE tgrelid = 'p1'::regclass")


def test_the_library_is_first_used_in_the_middle_of_a_transaction(audited, begin):
    writer = begin()
    writer.execute(
        """SET LOCAL audit.actor = 'ann'; SET LOCAL audit.context = '{"a": 1}';
           SAVEPOINT s; SET LOCAL audit.actor = 'bob';
           SAVEPOINT undone; INSERT INTO t VALUES (0), (1), (2); ROLLBACK TO undone;
           INSERT INTO t VALUES (1); RELEASE s;
           SAVEPOINT s; SET LOCAL audit.actor = 'cat'; ROLLBACK TO s;
           INSERT INTO t VALUES (2); COMMIT"""
    )
    writer.execute("INSERT INTO t VALUES (3)")
    other = begin()
    other.execute(
        """SET LOCAL audit.actor = 'ann'; SAVEPOINT s; SET LOCAL audit.actor = 'bob';
           INSERT INTO t VALUES (4); ROLLBACK TO s; INSERT INTO t VALUES (4); COMMIT"""
    )
    other.execute("INSERT INTO t VALUES (5)")
    assert audited.rows(
        "SELECT actor, context FROM audit.changes WHERE op = 'insert' ORDER BY seq"
    ) == [
        ("bob", {"a": 1}),
        ("bob", {"a": 1}),
        (None, None),
        ("ann", None),
        (None, None),
    ]
