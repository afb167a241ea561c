"""Huge transactions, long backlogs and large values."""

import json
import re

import pytest

from harness import Postgres, Record, checker, faults, scaled
from harness.pipeline import require_none

MEMORY_LIMIT = 128 << 20
# Less than the records of any of these cases, even at a tenth of its size.
GROWTH_LIMIT = 32 << 20
BULK_KEY = re.compile(rb'"table":"bulk","key":{"id":(\d+)}')


def verify_in_bounded_memory(pipeline, bulk_rows, memory_at_rest):
    """As `Pipeline.verify`, but counts the bulk rows rather than keep their events."""
    pipeline.drain(timeout=1200)
    assert pipeline.forwarder.peak_memory() < min(MEMORY_LIMIT, memory_at_rest + GROWTH_LIMIT)
    arrivals = bytearray(bulk_rows + 1)

    def others():
        for message in pipeline.kafka.messages(pipeline.topic):
            if bulk := BULK_KEY.search(message.key()):
                arrivals[int(bulk[1])] += 1
            else:
                yield Record.of(message)

    pipeline.kafka.wait_settled(pipeline.topic)
    outbox = checker.read_outbox(pipeline.database, "table_name <> 'bulk' OR op <> 'insert'")
    require_none(checker.check(outbox, checker.whole_events(others())))
    assert arrivals.count(1) == bulk_rows
    pipeline.kafka.delete_topic(pipeline.topic)


def stream_from_a_roomy_server(pipeline_on, config=None):
    """Returns the pipeline, and its forwarder's memory under the writers' light load."""
    pipeline = pipeline_on(Postgres(settings={"max_wal_size": "8GB", "autovacuum": "off"}))
    pipeline.stream(config)
    pipeline.stop_watching()
    return pipeline, pipeline.forwarder.peak_memory()


@pytest.mark.large
@pytest.mark.timeout(1800)
def test_huge_transaction(pipeline_on):
    rows = scaled(5_000_000)
    pipeline, memory_at_rest = stream_from_a_roomy_server(pipeline_on)
    pipeline.database.execute("INSERT INTO bulk SELECT generate_series(1, %s)", [rows])
    verify_in_bounded_memory(pipeline, rows, memory_at_rest)


def write_backlog(pipeline):
    """A weekend at three events a second: 100,000 transactions, and 400 MB as records."""
    transactions = scaled(100_000)
    pipeline.database.execute(
        f"""DO $$ BEGIN
            FOR n IN 1..{transactions} LOOP
                INSERT INTO bulk (body)
                SELECT repeat(md5(random()::text), 10) FROM generate_series(1, 6);
                COMMIT;
            END LOOP;
        END $$""",
        options="-c synchronous_commit=off",
    )
    return 6 * transactions


@pytest.mark.large
def test_backlog_from_a_weekend_without_kafka(pipeline_on, kafka):
    with kafka.proxy() as proxy:
        proxied = {"kafka": {"brokers": kafka.addresses("PROXIED")}}
        pipeline, memory_at_rest = stream_from_a_roomy_server(pipeline_on, proxied)
        proxy.pause()
        rows = write_backlog(pipeline)
        proxy.resume()
        verify_in_bounded_memory(pipeline, rows, memory_at_rest)


@pytest.mark.large
def test_backlog_from_a_weekend_that_lost_the_slot(pipeline_on):
    pipeline, memory_at_rest = stream_from_a_roomy_server(pipeline_on)
    with faults.forwarders_away(pipeline, "killed"):
        faults.drop_slot(pipeline)
        rows = write_backlog(pipeline)
    verify_in_bounded_memory(pipeline, rows, memory_at_rest)


def test_20_mb_value_goes_out_in_parts_which_tail_joins(pipeline):
    pipeline.stream()
    pipeline.database.execute(
        "INSERT INTO bulk (body)"
        " SELECT string_agg(md5(n::text) || '\"é\\😀', '') FROM generate_series(1, 500000) n"
    )
    body = pipeline.database.value("SELECT body FROM bulk")
    assert len(body.encode()) == 20_000_000
    pipeline.verify()

    head, *parts = (r for r in pipeline.kafka.records(pipeline.topic) if BULK_KEY.search(r.key))
    assert (head.json()["omitted"], head.json()["parts"]) == (["body"], len(parts))
    assert [part.json()["part"] for part in parts] == list(range(1, len(parts) + 1))

    shown = pipeline.forwarder.command("tail", "--json", "--to-end", "--table", "public.bulk")
    events = map(json.loads, shown.stdout.splitlines())
    assert [event["new"]["body"] == body for event in events if event["op"] == "insert"] == [True]
