"""Large statements, values and schemas."""

import re
import threading
from pathlib import Path

import pytest
import trail
from psycopg import errors

from harness import scaled


def peak_private_kb(connection, background, sql):
    """Shared buffers would count in the kernel's own high-water mark, so this samples."""
    status = Path(f"/proc/{connection.info.backend_pid}/status")
    done = threading.Event()
    running = background.submit(connection.execute, sql)
    running.add_done_callback(lambda _: done.set())
    peak = 0
    while not done.is_set():
        done.wait(0.02)
        peak = max(peak, int(re.search(r"RssAnon:\s*(\d+)", status.read_text())[1]))
    running.result()
    return peak


@pytest.mark.large
def test_memory_is_flat_in_a_long_statement(database, background):
    """At a tenth of the size, the smallest allocation for each row is still four times too much."""
    rows = scaled(10_000_000)
    database.execute("CREATE UNLOGGED TABLE n (i int); SELECT audit.enable('n')")
    insert = "INSERT INTO n SELECT generate_series(1, {})"
    # Only the long statement would load the JIT compiler.
    with database.connect(options="-c jit=off") as connection:
        short = peak_private_kb(connection, background, insert.format(1000))
        long = peak_private_kb(connection, background, insert.format(rows))
    assert long - short < 4096
    assert database.value("SELECT count(*) FROM audit.outbox WHERE op = 'i'") == rows + 1000


def test_memory_is_flat_over_many_subtransactions(audited, background):
    """The server itself keeps a little for each, so the yardstick is an unaudited table."""
    audited.execute("CREATE TABLE plain (LIKE t INCLUDING ALL)")
    loop = """DO $$ BEGIN FOR i IN 1..100000 LOOP
                  BEGIN
                      INSERT INTO {} VALUES (i), (-i);
                      IF i % 4 = 0 THEN RAISE 'undone'; END IF;
                  EXCEPTION WHEN raise_exception THEN NULL;
                  END;
              END LOOP; END $$"""
    peaks = {}
    for table in ("plain", "t"):
        with audited.connect() as connection:
            peaks[table] = peak_private_kb(connection, background, loop.format(table))
    assert peaks["t"] - peaks["plain"] < 4096
    assert audited.value("SELECT count(*) FROM audit.outbox WHERE op = 'i'") == 150_000


def test_an_event_past_the_limit_names_its_column(database):
    database.execute(
        """CREATE TABLE t (id int PRIMARY KEY, small text, scan bytea);
           SELECT audit.enable('t')"""
    )
    insert = "INSERT INTO t VALUES (1, 'a', repeat(repeat('x', 1024), 130 * 1024)::bytea)"
    with pytest.raises(errors.ProgramLimitExceeded, match=r'column "scan" of table public\.t is'):
        database.execute(insert)
    database.execute(f"SELECT audit.enable('t', exclude => '{{scan}}'); {insert}")
    assert trail.row_events(database) == [("insert", {"id": 1, "small": "a"})]


def test_revert_refuses_more_than_it_should_hold(audited):
    txid = audited.value(
        """INSERT INTO t SELECT n, repeat(repeat('x', 1024), 1024) FROM generate_series(1, 260) AS n
           RETURNING pg_current_xact_id()"""
    )
    with pytest.raises(errors.ProgramLimitExceeded, match="take 260 MB, and the limit is 256 MB"):
        audited.rows("SELECT audit.revert(%s)", [txid])


def test_revert_of_a_cascade_that_takes_several_statements(database):
    database.execute(
        """CREATE TABLE tree (id int PRIMARY KEY, parent int REFERENCES tree ON DELETE CASCADE);
           CREATE INDEX ON tree (parent);
           INSERT INTO tree SELECT n, nullif(n / 100, 0) FROM generate_series(1, 25000) AS n;
           SELECT audit.enable('tree')"""
    )
    digest = "SELECT count(*), sum(hashtext(tree::text)) FROM tree"
    before = database.rows(digest)
    txid = database.value("DELETE FROM tree WHERE parent IS NULL RETURNING pg_current_xact_id()")
    database.execute("SELECT count(*) FROM audit.revert(%s, dry_run => false)", [txid])
    assert database.rows(digest) == before


def test_a_schema_of_a_thousand_tables(database):
    database.execute(
        """DO $$ BEGIN FOR i IN 1..1000 LOOP
               EXECUTE format('CREATE TABLE t%s (id int, pin int)', i);
           END LOOP; END $$"""
    )
    database.execute("SELECT audit.enable_schema('public', mask_like => '{pin}')")
    masked = "SELECT count(*) FROM audit.tables WHERE capturing AND mask = '{pin}'"
    assert database.value(masked) == 1000
    database.execute("INSERT INTO t1000 VALUES (1, 2)")
    assert trail.row_events(database, "t1000") == [("insert", {"id": 1, "pin": "***"})]
    assert trail.maintain(database) == []
    database.execute("SELECT audit.disable_schema('public')")
    assert database.value("SELECT count(*) FROM audit.tables") == 0
