"""The forwarder is killed or frozen at its most delicate moments."""

import pytest

from harness import wait_until

ROWS = 40_000
PART_OF_THEM_IN_BYTES = 1_500_000

pytestmark = pytest.mark.parametrize("fault", ["killed", "frozen"])


def strike(pipeline, fault):
    (pipeline.forwarder.kill if fault == "killed" else pipeline.forwarder.freeze)()


def recover(pipeline, fault):
    """A frozen one wakes only when another has done its work, and then carries on alone."""
    if fault == "frozen":
        with pipeline.add_forwarder() as other:
            pipeline.wait_streaming()
            pipeline.forwarder.thaw()
            pipeline.forwarder.wait_for_log("standing by")
            other.stop()
    else:
        pipeline.forwarder.start()
    pipeline.wait_streaming()


def strike_halfway(pipeline, fault, kafka_proxy):
    wait_until(kafka_proxy.tripped.is_set, "some of the rows to be sent")
    strike(pipeline, fault)
    sent = pipeline.kafka.records(pipeline.topic, "read_uncommitted")
    assert 100 < sum(b'"bulk"' in record.key for record in sent) < ROWS
    kafka_proxy.resume()


def test_in_mid_transaction(pipeline, kafka_proxy, fault):
    pipeline.stream()
    kafka_proxy.pause_after(PART_OF_THEM_IN_BYTES)
    pipeline.write_bulk(ROWS)
    strike_halfway(pipeline, fault, kafka_proxy)
    recover(pipeline, fault)
    pipeline.verify()
    assert pipeline.refill_reasons() == []


def test_in_mid_refill(pipeline, kafka_proxy, fault):
    pipeline.write_bulk(ROWS)
    kafka_proxy.pause_after(PART_OF_THEM_IN_BYTES)
    pipeline.forwarder.start()
    strike_halfway(pipeline, fault, kafka_proxy)
    recover(pipeline, fault)
    pipeline.verify()
    slots = "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"
    assert pipeline.database.column(slots) == [pipeline.forwarder.slot]


# Holds up the forwarder's DDL for as long as the test keeps advisory lock 1.
HOLD_MAINTENANCE = """
CREATE FUNCTION hold() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
    WHILE session_user = 'forwarder' AND NOT pg_try_advisory_xact_lock_shared(1) LOOP
        PERFORM pg_sleep(0.01);
    END LOOP;
END $$;
CREATE EVENT TRIGGER hold ON ddl_command_end WHEN TAG IN ('DROP TABLE') EXECUTE FUNCTION hold();
SELECT pg_advisory_lock(1);
SELECT audit.configure(retention => '1 second', segment_span => '1 second');
"""
HELD = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND usename = 'forwarder'"


def test_in_mid_maintenance(pipeline, fault):
    pipeline.stream()
    first = pipeline.database.value("SELECT min(segment) FROM audit.segments")
    with pipeline.database.connect() as holder:
        holder.execute(HOLD_MAINTENANCE)
        wait_until(lambda: pipeline.database.rows(HELD), "maintenance to be dropping a segment")
        strike(pipeline, fault)
        pipeline.load.wait_for_writes(50)
    recover(pipeline, fault)
    oldest = "SELECT min(segment) FROM audit.segments"
    wait_until(lambda: pipeline.database.value(oldest) > first + 1, "maintenance to go on")
    pipeline.drain()
    pipeline.verify_replay(event for _, event in pipeline.read())
