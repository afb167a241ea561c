"""What a collector must not take from the store's server: old transaction ids, all its locks."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from harness import Postgres, scaled
from harness.archive import archived_lines
from harness.collector import Collector, foreign_event, publish
from harness.trails import make_store

TEMPORARY = "FROM pg_class WHERE relpersistence = 't' AND relkind IN ('r', 't')"


def test_no_temporary_table_holds_back_the_oldest_transaction_id(
    store, kafka, topic, make_collector, tmp_path
):
    def send_and_ask(query):
        publish(kafka, topic, [foreign_event(at="2020-01-01T00:00:00Z")])
        return store.value(query)

    collector = make_collector({"mirror": {}, "archive": {"folder": str(tmp_path), "every": "1s"}})
    collector.start()
    collector.wait_until(lambda: send_and_ask(f"SELECT count(*) {TEMPORARY}"), "a temporary table")
    xid = store.value("SELECT pg_current_xact_id()::text")
    all_newer = f"SELECT min(relfrozenxid::text::bigint) > {xid} {TEMPORARY}"
    collector.wait_until(lambda: send_and_ask(all_newer), "a busy collector to renew its tables")
    collector.wait_for(f"SELECT count(*) = 0 {TEMPORARY}", "an idle one to drop them")
    assert collector.metric("tupletrail_collector_errors_total") == 0


@pytest.mark.large
def test_a_backfill_over_years_of_days_needs_few_locks(kafka, topic, cleanup, tmp_path):
    """A tenth of the days meets a server with room for about a tenth of the usual locks."""
    days = scaled(2000)
    settings = {
        "max_locks_per_transaction": max(10, scaled(64)),
        "max_connections": max(20, scaled(100)),
        **dict.fromkeys(
            ["max_prepared_transactions", "max_wal_senders", "max_worker_processes"], 0
        ),
    }
    postgres = cleanup.enter_context(Postgres())
    store, _ = make_store(postgres)  # creating the schema takes more than a tenth
    postgres.settings |= settings
    postgres.restart()
    start = datetime(2015, 1, 1, tzinfo=UTC)
    events = [foreign_event(at=(start + timedelta(n)).isoformat(), seq=n + 1) for n in range(days)]
    refill = foreign_event(op="refill", watermark=days - 3, diverged=True)
    unknown = refill | {"source": "another", "id": events[0]["id"]}
    shuffled = random.Random(1).sample(events, days)
    publish(kafka, topic, [*shuffled, refill, unknown, *events[:-2]])

    collector = Collector(store, kafka, topic, {"store": {"partition_by": "day"}})
    cleanup.callback(collector.close)
    collector.start()
    collector.wait_stored(timeout=900)
    assert collector.metric("tupletrail_collector_events_total") == days
    assert collector.metric("tupletrail_collector_repeats_total") == days - 2
    assert collector.stop() == 0

    collector.configure({"store": {"retention": "1d"}, "archive": {"folder": str(tmp_path)}})
    collector.start()
    collector.wait_for("SELECT NOT bool_or(present) FROM trail.partitions", timeout=900)
    flags = [line["orphaned"] for line in archived_lines(tmp_path)]
    assert flags == [False] * (days - 2) + [True] * 2
    assert "out of shared memory" not in postgres.log()
