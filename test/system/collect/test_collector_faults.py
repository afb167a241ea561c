"""Collectors, Kafka and the store fail; every event is still stored once."""

import json
import signal
import socket

import pytest

from harness import wait_until
from harness.collector import STORE_OWNER, foreign_event, publish
from harness.sizes import FULL_SIZE
from harness.tools import new_librdkafka

LEADER = "tupletrail_collector_leader"
PARTITIONS = "tupletrail_collector_partitions"
LAG = "tupletrail_collector_lag_records"
HOLD_UP_THE_SLOW = """
    CREATE FUNCTION hold_up() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
    CREATE TRIGGER hold_up BEFORE INSERT ON trail.offsets
        WHEN (current_setting('test.slow', true) = 'on') EXECUTE FUNCTION hold_up()"""


def in_parts(event, count):
    text = json.dumps(event)
    size = -(-len(text) // count)
    head = {"v": 1, "id": event["id"], "source": event["source"], "parts": count}
    pieces = [text[n * size : (n + 1) * size] for n in range(count)]
    shortened = event | head | {"new": {}, "omitted": ["body"]}
    return [
        shortened,
        *(head | {"op": "part", "part": n, "data": d} for n, d in enumerate(pieces, 1)),
    ]


def test_parts_are_joined_across_a_crash(store, kafka, topic, make_collector):
    one, other, never = (foreign_event(new={"body": letter * 1000}) for letter in "abc")
    broken_off, run, between = in_parts(one, 4)[:3], in_parts(one, 3), in_parts(other, 2)
    publish(kafka, topic, [*broken_off, run[0], between[0], run[1], between[1], run[2]])
    publish(kafka, topic, in_parts(never, 3)[:3])
    first, second = make_collector(), make_collector()
    first.start()
    first.wait_stored()
    first.kill()
    assert store.value("SELECT count(*) FROM trail.events") == 0

    # An outage, however long, loses no parts that Kafka can complete.
    store.execute("UPDATE trail.parts SET stored_at = stored_at - interval '2 days'")
    publish(kafka, topic, [between[2], run[3]])
    second.start()
    second.wait_for("SELECT count(*) = 0 FROM trail.parts")
    assert store.column("SELECT event::jsonb FROM trail.events ORDER BY at") == [one, other]
    assert (
        store.column("SELECT reason FROM trail.dead_letters")
        == ["the other parts of its event did not come"] * 3
    )


def test_leftover_parts_of_a_stored_event_are_no_dead_letters(store, kafka, topic, make_collector):
    timed = foreign_event(id="016f5e66-e800-7000-8000-000000000001", at="2020-01-01T00:00:00Z")
    events = [timed, foreign_event()]
    publish(kafka, topic, [*events, *(in_parts(event, 2)[2] for event in events)])
    collector = make_collector()
    collector.start()
    collector.wait_stored()
    assert store.value("SELECT count(*) FROM trail.untimed_ids") == 1
    give_up = "SELECT trail.give_up_parts(source, id, 'unfinished') FROM trail.parts"
    assert store.column(give_up) == [0, 0]


def test_a_store_restored_from_a_backup_is_filled_again(
    postgres, store, kafka, topic, make_collector
):
    collector = make_collector({"mirror": {}})
    collector.start()
    publish(kafka, topic, [foreign_event() for _ in range(5)])
    collector.wait_stored()
    backup = store.dump()
    publish(kafka, topic, [foreign_event() for _ in range(5)])
    collector.wait_stored()
    collector.stop()

    collector.store = postgres.create_database(extension=False)
    collector.store.restore(backup)
    collector.configure({"store": {"postgres": collector.store.dsn(user="collector")}})
    collector.start()
    collector.wait_mirrored()
    query = "SELECT id, kafka_offset FROM trail.changes ORDER BY 2"
    assert collector.store.rows(query) == store.rows(query)
    assert collector.metric("tupletrail_collector_events_total") == 5


def test_lag_and_health_while_the_store_is_away(postgres, store, kafka, topic, make_collector):
    collector = make_collector()
    collector.start()
    publish(kafka, topic, [foreign_event()])
    collector.wait_stored()
    collector.wait_ready()
    postgres.crash()
    publish(kafka, topic, [foreign_event() for _ in range(7)], partition=1)
    collector.wait_until(lambda: collector.metric(LAG) == 7, "the lag to show")
    collector.wait_until(lambda: collector.get("/readyz")[0] == 503, "/readyz to fail")
    assert collector.get("/healthz")[0] == 200
    collector.wait_until(lambda: collector.metric("tupletrail_collector_errors_total"), "an error")

    postgres.start()
    collector.wait_ready()
    collector.wait_until(lambda: collector.metric(LAG) == 0, "the lag to go")
    assert store.value("SELECT count(*) FROM trail.events") == 8
    collector.send(signal.SIGHUP)
    collector.wait_for_log("SIGHUP changes nothing")
    assert collector.stop() == 0


def test_it_outlasts_kafka_and_stops_without_it(kafka, topic, make_collector):
    kafka.create_topic(topic, 2)
    stays, stops = make_collector(), make_collector()
    stays.start()
    stops.start()
    wait_until(lambda: stays.metric(PARTITIONS) == stops.metric(PARTITIONS) == 1, "a rebalance")
    kafka.freeze()
    stops.send(signal.SIGTERM)
    stays.wait_until(lambda: stays.get("/readyz")[0] == 503, "/readyz to fail")
    assert stops.wait(30) == 0
    kafka.start()
    for partition in range(2):
        publish(kafka, topic, [foreign_event()], partition)
    stays.wait_for("SELECT count(*) = 2 FROM trail.events")
    stays.wait_ready()


def test_records_that_kafka_deleted_unread_are_reported(kafka, topic, make_collector):
    collector = make_collector()
    collector.start()
    publish(kafka, topic, [foreign_event()])
    collector.wait_stored()
    collector.stop()
    publish(kafka, topic, [foreign_event() for _ in range(4)])
    plan = collector.folder / "delete.json"
    plan.write_text(json.dumps({"partitions": [{"topic": topic, "partition": 0, "offset": 4}]}))
    kafka.tool("DeleteRecordsCommand", "--offset-json-file", str(plan))
    collector.start()
    collector.wait_stored()
    assert f"Kafka deleted offsets 1 to 3 of topic {topic}, partition 0" in collector.log()
    assert collector.metric("tupletrail_collector_expired_records_total") == 3
    assert collector.store.rows("SELECT from_offset, to_offset FROM trail.kafka_gaps") == [(1, 3)]
    assert collector.store.column("SELECT kafka_offset FROM trail.changes ORDER BY 1") == [0, 4]


def test_a_topic_that_is_made_again_is_read_from_its_start(kafka, topic, make_collector):
    collector = make_collector()
    collector.start()
    publish(kafka, topic, [foreign_event() for _ in range(9)])
    collector.wait_stored()
    collector.freeze()
    kafka.delete_topic(topic)
    kafka.wait_deleted(topic)
    publish(kafka, topic, [foreign_event() for _ in range(2)])
    collector.thaw()
    collector.wait_for("SELECT count(*) = 11 FROM trail.events")


def test_a_frozen_leader_is_replaced(store, kafka, topic, make_collector):
    kafka.create_topic(topic, 4)
    first, second = make_collector(), make_collector()
    first.start()
    first.wait_until(lambda: first.metric(LEADER), "a leader")
    second.start()
    wait_until(lambda: first.metric(PARTITIONS) == second.metric(PARTITIONS) == 2, "a rebalance")
    assert second.metric(LEADER) == 0
    duty = """SELECT pid FROM pg_stat_activity
              WHERE datname = current_database() AND application_name = 'tupletrail upkeep'"""
    [old] = store.column(duty)

    first.freeze()
    for partition in range(4):
        publish(kafka, topic, [foreign_event()], partition)
    second.wait_stored()
    second.wait_until(lambda: second.metric(LEADER), "the other to lead")
    wait_until(lambda: old not in store.column(duty), "the old leader's work to be cut off")
    first.thaw()
    first.wait_until(lambda: first.metric(LEADER) == 0, "the old leader to stand down")
    wait_until(lambda: first.metric(PARTITIONS) == second.metric(PARTITIONS) == 2, "its return")
    assert store.value("SELECT count(*) FROM trail.events") == 4


@pytest.mark.large
def test_a_member_that_does_not_rejoin_holds_up_the_others_for_a_minute(
    store, kafka, topic, make_collector
):
    publish(kafka, topic, [foreign_event()])
    limit = {} if FULL_SIZE else {"kafka": {"properties": {"max.poll.interval.ms": 6000}}}
    slow, other = make_collector(limit), make_collector(limit)
    slow.configure({"store": {"postgres": store.dsn(user=STORE_OWNER, options="-c test.slow=on")}})
    slow.start()
    slow.wait_stored()
    store.execute(HOLD_UP_THE_SLOW)
    with store.connect() as session:
        session.execute("SELECT pg_advisory_lock(1)")
        publish(kafka, topic, [foreign_event()])
        slow.wait_for("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
        other.start()
        publish(kafka, topic, [foreign_event()])
        other.wait_stored()

    slow.wait_for_log("a batch took longer than max.poll.interval.ms")
    slow.wait_until(lambda: 0 < slow.metric(PARTITIONS) < 3, "a share of the partitions")
    for partition in range(3):
        publish(kafka, topic, [foreign_event()], partition)
    slow.wait_stored()
    assert store.value("SELECT count(*) FROM trail.events") == 6
    assert slow.metric("tupletrail_collector_errors_total") == 0


def test_a_session_timeout_may_be_longer_than_a_minute(kafka, topic, make_collector):
    publish(kafka, topic, [foreign_event()])
    collector = make_collector({"kafka": {"properties": {"session.timeout.ms": 90_000}}})
    collector.start()
    collector.wait_for("SELECT count(*) = 1 FROM trail.events")


def test_instances_share_partitions_under_the_new_group_protocol(
    store, kafka, topic, make_collector
):
    kafka.create_topic(topic, 4)
    first, second = (make_collector(env={"LD_PRELOAD": new_librdkafka()}) for _ in range(2))
    for collector in (first, second):
        del collector.config["kafka"]["properties"]
        collector.configure({"kafka": {"properties": {"group.protocol": "consumer"}}})
        collector.start()
        for partition in range(4):
            publish(kafka, topic, [foreign_event()], partition)
        collector.wait_stored()
    wait_until(lambda: first.metric(PARTITIONS) == second.metric(PARTITIONS) == 2, "a rebalance")
    assert first.stop() == 0
    for partition in range(4):
        publish(kafka, topic, [foreign_event()], partition)
    second.wait_stored()
    assert store.value("SELECT count(*) FROM trail.events") == 12


@pytest.mark.parametrize(("given", "sent"), [("", None), ("replication=database", b"false")])
def test_the_store_is_sent_no_parameter_that_pgbouncer_refuses(make_collector, given, sent):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(90)
        address = f"host=127.0.0.1 port={server.getsockname()[1]}"
        dsn = f"{address} user=replication sslmode=disable gssencmode=disable {given}"
        make_collector({"store": {"postgres": dsn}}).start()
        with server.accept()[0] as client, client.makefile("rb") as stream:
            startup = stream.read(int.from_bytes(stream.read(4), "big") - 4)
    words = startup[4:].split(b"\0")
    assert dict(zip(words[::2], words[1::2], strict=False)).get(b"replication") == sent
