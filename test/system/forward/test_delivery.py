"""The path from audit.enable to Kafka, when no server fails."""

import hashlib
import json
import random
from collections import Counter

import pytest

from harness import checker, wait_until
from harness.pipeline import ROLE, Pipeline


def kill_repeatedly(pipeline, times):
    """Kills it while it streams, and again at some point of its start."""
    chance = random.Random(1)
    for _ in range(times):
        pipeline.load.wait_for_writes(chance.randint(1, 30))
        pipeline.forwarder.kill()
        pipeline.forwarder.start()
        pipeline.load.wait_for_writes(chance.randint(1, 30))
        pipeline.forwarder.kill()
        pipeline.stream()


def test_every_event_arrives_exactly_once_though_the_forwarder_is_killed(pipeline):
    pipeline.stream()
    kill_repeatedly(pipeline, 4)
    pipeline.verify()
    arrivals = Counter(event["id"] for _, event in pipeline.read() if event["op"] != "refill")
    assert arrivals == Counter(checker.read_ids(pipeline.database))
    rolled_back = "SELECT xact_rollback FROM pg_stat_database WHERE datname = current_database()"
    assert pipeline.database.value(rolled_back) > 0


def test_at_least_once_loses_nothing_though_the_forwarder_is_killed(pipeline):
    pipeline.stream({"kafka": {"delivery": "at_least_once"}})
    kill_repeatedly(pipeline, 3)
    pipeline.verify()
    # A transaction would have left a marker, which takes an offset but is no record.
    assert sum(pipeline.kafka.end_offsets(pipeline.topic)) == len(pipeline.read())


def test_first_start_publishes_what_was_written_before_it(pipeline):
    earlier = checker.read_ids(pipeline.database)
    pipeline.stream()
    pipeline.verify()
    events = pipeline.read()
    first_of_partition = {record.partition: event for record, event in reversed(events)}
    assert {p: (e["op"], e["watermark"]) for p, e in first_of_partition.items()} == dict.fromkeys(
        range(3), ("refill", 0)
    )
    assert earlier <= {event["id"] for _, event in events if "committed_at" not in event}
    assert pipeline.refill_reasons() == []


def test_forwarder_needs_no_superuser(pipeline):
    pipeline.stream()
    sessions = pipeline.database.rows(
        "SELECT DISTINCT usename, rolsuper FROM pg_stat_activity JOIN pg_roles ON rolname = usename"
        " WHERE application_name = 'tupletrail' AND datname = current_database()"
    )
    assert sessions == [(ROLE, False)]
    pipeline.verify()


def test_sigterm_stops_it_cleanly_and_it_resumes_without_a_refill(pipeline):
    pipeline.stream()
    assert pipeline.forwarder.stop() == 0
    pipeline.kafka.wait_settled(pipeline.topic, timeout=10)  # well before Kafka would abort it
    pipeline.load.wait_for_writes()
    pipeline.stream()
    pipeline.verify()
    assert pipeline.refill_reasons() == []


def test_sigterm_stops_it_while_kafka_does_not_answer(pipeline, kafka_proxy):
    pipeline.stream()
    kafka_proxy.pause()
    pipeline.load.wait_for_writes(30)
    assert pipeline.forwarder.stop(timeout=20) == 0
    kafka_proxy.resume()
    pipeline.stream()
    pipeline.verify()


def test_event_of_a_long_open_transaction_is_not_overtaken_by_the_watermark(pipeline):
    pipeline.stream()
    with pipeline.database.connect(autocommit=False) as slow:
        slow.execute("INSERT INTO bulk (body) VALUES ('slow')")
        [(seq,)] = slow.execute("SELECT max(seq) FROM audit.changes WHERE table_name = 'bulk'")
        pipeline.load.wait_for_writes(300)
        pipeline.wait_flowing()
        assert pipeline.forwarder.watermark() < seq
    pipeline.verify()


def test_prepared_transaction_is_published_once_committed(pipeline):
    pipeline.stream()
    for name in ("kept", "undone"):
        pipeline.database.psql(
            f"BEGIN; INSERT INTO bulk (body) VALUES ('{name}'); PREPARE TRANSACTION '{name}'"
        )
    try:
        pipeline.forwarder.kill()
        pipeline.stream()
    finally:
        pipeline.database.psql("COMMIT PREPARED 'kept'; ROLLBACK PREPARED 'undone'")
    pipeline.verify()
    assert pipeline.database.column("SELECT body FROM bulk") == ["kept"]


def test_record_key_names_the_row(pipeline):
    pipeline.stream()
    pipeline.drain()
    for record, event in pipeline.read():
        if "key" in event:
            row = {field: event[field] for field in ("schema", "table", "key")}
            assert record.key.decode() == json.dumps(row, separators=(",", ":"))


def test_each_table_can_have_a_topic(pipeline):
    pipeline.forwarder.configure({"kafka": {"topic": pipeline.topic + ".{schema}.{table}"}})
    pipeline.forwarder.start()
    pipeline.forwarder.wait_for_log("streaming from")
    pipeline.write_bulk(10)
    pipeline.drain()
    for table in ("accounts", "entries", "bulk"):
        topic = f"{pipeline.topic}.public.{table}"
        pipeline.kafka.wait_settled(topic)
        outbox = checker.read_outbox(pipeline.database, f"table_name = '{table}'")
        assert checker.check(outbox, checker.whole_events(pipeline.kafka.records(topic))) == []


@pytest.mark.parametrize(("encoding", "text"), [("LATIN1", "café ¿ß"), ("EUC_JP", "監査証跡")])
def test_records_are_utf8_whatever_the_database_is(postgres, kafka, encoding, text):
    with Pipeline(postgres, kafka, encoding=encoding) as pipeline:
        pipeline.database.execute("INSERT INTO bulk (body) VALUES (%s)", [f"refilled {text}"])
        pipeline.stream()
        pipeline.database.execute("INSERT INTO bulk (body) VALUES (%s)", [f"streamed {text}"])
        pipeline.verify()
        assert sum(text in record.value.decode() for record, _ in pipeline.read()) == 2


def test_idle_database_does_not_pin_the_wal_of_busy_ones(pipeline):
    pipeline.stream()
    pipeline.drain()
    admin = pipeline.postgres.admin
    admin.execute("CREATE TEMPORARY TABLE elsewhere AS SELECT 1")
    end = admin.value("SELECT pg_current_wal_lsn()::text")
    wait_until(lambda: pipeline.slot(f"confirmed_flush_lsn >= '{end}'"), "the slot to move on")


def test_tables_whose_topic_names_collide_in_kafka_get_a_topic_each(pipeline):
    for table in ("auth.user_roles", "auth_user.roles"):
        pipeline.database.execute(
            f"CREATE SCHEMA {table.split('.')[0]}; CREATE TABLE {table} (id int PRIMARY KEY);"
            f" SELECT audit.enable('{table}'); INSERT INTO {table} VALUES (1)"
        )
    pipeline.forwarder.configure({"kafka": {"topic": pipeline.topic + ".{schema}.{table}"}})
    pipeline.forwarder.start()
    pipeline.drain()
    pipeline.forwarder.stop()
    pipeline.forwarder.configure({"kafka": {"create_topics": False}})
    pipeline.forwarder.start()
    pipeline.database.execute("INSERT INTO auth_user.roles VALUES (2)")
    pipeline.drain()

    plain = f"{pipeline.topic}.auth_user.roles"
    spare = f"{plain}-{hashlib.sha256(plain.encode()).hexdigest()[:8]}"
    for topic, ids in {f"{pipeline.topic}.auth.user_roles": [1], spare: [1, 2]}.items():
        pipeline.kafka.wait_settled(topic)
        assert [e["key"]["id"] for e in pipeline.kafka.events(topic) if e["op"] == "insert"] == ids
    assert spare in pipeline.forwarder.command("doctor").stdout
