"""Capture fills a segment's indexes by itself, so each must hold every row."""

import threading

import pytest

SEGMENT = "audit.outbox_00000001"
CHANGES = {
    "its own": [f"VACUUM {SEGMENT}", f"SELECT brin_summarize_new_values('{SEGMENT}_by_time')"],
    "rebuilt": [f"REINDEX TABLE CONCURRENTLY {SEGMENT}"] * 2,
    "added": [
        f"CREATE INDEX CONCURRENTLY ON {SEGMENT} ((key::jsonb ->> 'id')) WHERE op = 'u'",
        f"CREATE UNIQUE INDEX CONCURRENTLY ON {SEGMENT} (seq)",
    ],
}


def write(database, started, done):
    """Rollbacks leave holes, which later events fill once they are vacuumed."""
    with database.connect() as connection:
        rounds_left = 5
        while rounds_left:
            for end in ("ROLLBACK", "COMMIT"):
                connection.execute(
                    f"""BEGIN; INSERT INTO t SELECT nextval('ids') FROM generate_series(1, 100);
                        UPDATE t SET id = -id WHERE id > currval('ids') - 5; {end}"""
                )
            started.set()
            rounds_left -= done.is_set()


@pytest.mark.parametrize("kind", CHANGES)
def test_indexes_miss_nothing(audited, background, kind):
    audited.execute("CREATE EXTENSION amcheck; CREATE SEQUENCE ids")
    started, done = threading.Event(), threading.Event()
    writer = background.submit(write, audited, started, done)
    try:
        started.wait(60)
        for change in CHANGES[kind]:
            audited.execute(change)
    finally:
        done.set()
    writer.result()

    checked = audited.rows(
        f"""SELECT bt_index_parent_check(indexrelid, heapallindexed => true) FROM pg_index
            WHERE indrelid = '{SEGMENT}'::regclass
                AND indexrelid <> '{SEGMENT}_by_time'::regclass"""
    )
    assert len(checked) == (4 if kind == "added" else 2)
    # A summary that holds the extremes of each page holds all.
    for column in ("seq", "at", "txid"):
        assert not audited.column(
            f"""SELECT value FROM (
                    SELECT (ctid::text::point)[0] AS page,
                           unnest(ARRAY[min({column}), max({column})])
                    FROM {SEGMENT} GROUP BY 1 ORDER BY 1 LIMIT 400) AS extreme (page, value)
                WHERE NOT EXISTS (SELECT FROM {SEGMENT} WHERE {column} = value
                                      AND (ctid::text::point)[0] = page OFFSET 0)""",
            options="-c enable_seqscan=off -c enable_indexscan=off -c jit=off",
        )
