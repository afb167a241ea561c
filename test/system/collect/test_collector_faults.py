"""Collectors, the store and the source fail; every event is still stored once."""

import json
import signal

from harness import Postgres, checker, faults, load, wait_until
from harness.collector import foreign_event, publish
from harness.pipeline import Pipeline

LEADER = "tupletrail_collector_leader"
PARTITIONS = "tupletrail_collector_partitions"
LAG = "tupletrail_collector_lag_records"


def in_parts(event, count):
    text = json.dumps(event)
    size = -(-len(text) // count)
    head = {"v": 1, "id": event["id"], "source": event["source"], "parts": count}
    pieces = [text[n * size : (n + 1) * size] for n in range(count)]
    shortened = event | head | {"new": {}, "omitted": ["body"]}
    return [shortened, *(head | {"op": "part", "part": n, "data": d} for n, d in enumerate(pieces, 1))]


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


def test_a_store_restored_from_a_backup_is_filled_again(postgres, store, kafka, topic, make_collector):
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
    assert collector.metric("tupletrail_collector_errors_total") > 0

    postgres.start()
    collector.wait_ready()
    collector.wait_until(lambda: collector.metric(LAG) == 0, "the lag to go")
    assert store.value("SELECT count(*) FROM trail.events") == 8
    collector.send(signal.SIGHUP)
    collector.wait_for_log("SIGHUP changes nothing")
    assert collector.stop() == 0


def test_it_outlasts_kafka_and_stops_without_it(store, kafka, topic, make_collector):
    kafka.create_topic(topic, 2)
    stays, stops = make_collector(), make_collector()
    stays.start()
    stops.start()
    wait_until(lambda: stays.metric(PARTITIONS) == stops.metric(PARTITIONS) == 1, "a rebalance")
    kafka.freeze()
    stops.send(signal.SIGTERM)
    stays.wait_until(lambda: stays.get("/readyz")[0] == 503, "/readyz to fail")
    assert stops.wait() == 0
    kafka.start()
    for partition in range(2):
        publish(kafka, topic, [foreign_event()], partition)
    stays.wait_stored()
    stays.wait_ready()
    assert store.value("SELECT count(*) FROM trail.events") == 2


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
    assert collector.store.column("SELECT kafka_offset FROM trail.changes ORDER BY 1") == [0, 4]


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


def assert_equal_to_source(pipeline, store, orphans=frozenset()):
    columns = """id, seq, at, txid, tx_at, table_id, op, key, old_values, new_values, login,
                 application, client"""
    assert store.rows(f"SELECT {columns} FROM trail.changes WHERE NOT orphaned ORDER BY seq") == (
        pipeline.database.rows(f"SELECT {columns} FROM audit.changes ORDER BY seq")
    )
    assert set(store.column("SELECT id::text FROM trail.changes WHERE orphaned")) == orphans
    assert store.rows("SELECT reason FROM trail.dead_letters") == []
    for table in load.TABLES:
        rows = f"SELECT * FROM {{}}.{table} ORDER BY id"
        assert store.rows(rows.format("m")) == pipeline.database.rows(rows.format("public"))
        assert store.column(f"SELECT trail_event_id FROM m.{table}_audit ORDER BY trail_seq") == (
            pipeline.database.column(
                "SELECT id FROM audit.changes WHERE table_name = %s AND op <> 'schema' ORDER BY seq",
                [table],
            )
        )


def replay_from_the_start(collector):
    """Every instance of the group must have stopped."""
    group = collector.config["collector"]["group"]
    collector.kafka.tool(
        "consumer.group.ConsumerGroupCommand",
        *("--group", group, "--all-topics", "--reset-offsets", "--to-earliest", "--execute"),
    )
    collector.start()
    stored = collector.store.value("SELECT count(*) FROM trail.events")
    collector.wait_until(
        lambda: collector.metric("tupletrail_collector_repeats_total") >= stored, "the replay"
    )
    collector.wait_until(lambda: collector.metric(LAG) == 0, "the end of the replay")


def test_events_that_a_failover_lost_are_flagged(store, kafka, cleanup, make_collector):
    pipeline = cleanup.enter_context(Pipeline(cleanup.enter_context(Postgres()), kafka))
    standby = cleanup.enter_context(pipeline.postgres.standby())
    hosts = {"host": "127.0.0.1,127.0.0.1", "port": f"{standby.port},{pipeline.postgres.port}"}
    pipeline.stream(pipeline.source_at(**hosts))
    collector = make_collector({"kafka": {"topic": pipeline.topic}, "mirror": {"target": "m.{table}"}})
    collector.topic = pipeline.topic
    collector.start()
    collector.wait_for("SELECT count(*) FROM m.entries")

    gone = faults.fail_over_to_lagging(pipeline, standby)
    pipeline.wait_streaming()
    pipeline.drain()
    collector.wait_mirrored()
    published = {event["id"] for _, event in pipeline.read() if event["op"] != "refill"}
    orphans = published - checker.read_ids(pipeline.database)
    assert orphans
    assert orphans <= set(gone)
    assert_equal_to_source(pipeline, store, orphans)

    collector.stop()
    replay_from_the_start(collector)
    collector.wait_mirrored()
    assert_equal_to_source(pipeline, store, orphans)
