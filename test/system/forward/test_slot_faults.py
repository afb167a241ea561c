"""The slot, the publication or the position is lost or meddled with. The outbox makes up for it."""

from contextlib import ExitStack

import pytest

from harness import Postgres, faults, wait_until


def stream_past_a_watermark(pipeline):
    pipeline.stream()
    pipeline.forwarder.wait_drained()
    return pipeline.forwarder.watermark()


@pytest.mark.parametrize("forwarder_is", ["killed", "frozen"])
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (faults.drop_slot, "slot_missing"),
        (faults.recreate_slot, "slot_moved"),
        (faults.advance_slot, "slot_moved"),
        (faults.invalidate_slot, "slot_invalidated"),
    ],
)
def test_slot_is_damaged(pipeline, fault, reason, forwarder_is):
    watermark = stream_past_a_watermark(pipeline)
    with faults.forwarders_away(pipeline, forwarder_is):
        fault(pipeline)
    pipeline.wait_streaming()
    pipeline.verify()
    [_, refill] = pipeline.refills()
    assert (refill["reason"], refill["diverged"]) == (reason, False)
    assert refill["watermark"] > 0 and watermark <= refill["watermark"]


@pytest.mark.parametrize("damage", ["deleted", "zeroed"])
def test_wal_that_the_slot_needs_is_damaged(pipeline_on, damage):
    """The server does not notice, and goes on showing the slot as healthy."""
    pipeline = pipeline_on(Postgres())
    stream_past_a_watermark(pipeline)
    with faults.forwarders_away(pipeline, "killed"):
        name = pipeline.database.value("SELECT pg_walfile_name(pg_switch_wal())")
        pipeline.database.execute("CHECKPOINT")
        file = pipeline.postgres.data / "pg_wal" / name
        file.unlink() if damage == "deleted" else file.write_bytes(bytes(file.stat().st_size))
    pipeline.verify()
    assert pipeline.refill_reasons() == ["stream_unreadable"]


@pytest.mark.parametrize("change", faults.PUBLICATION_CHANGES)
def test_publication_is_changed(pipeline, change):
    pipeline.stream()
    pipeline.database.execute(faults.PUBLICATION_CHANGES[change])
    pipeline.load.wait_for_writes()
    pipeline.verify()
    assert pipeline.refill_reasons() == ["publication_changed"]


def test_publication_is_changed_and_put_back_while_the_forwarder_is_away(pipeline):
    pipeline.stream()
    with faults.forwarders_away(pipeline, "killed"):
        pipeline.database.execute(faults.PUBLICATION_CHANGES["without_inserts"])
        pipeline.load.wait_for_writes()
        pipeline.database.execute("ALTER PUBLICATION tupletrail SET (publish = 'insert')")
    pipeline.verify()
    assert pipeline.refill_reasons() == ["publication_changed"]


@pytest.mark.parametrize("delivery", ["transactional", "at_least_once"])
def test_position_is_deleted(pipeline, delivery):
    pipeline.stream({"kafka": {"delivery": delivery}})
    with faults.forwarders_away(pipeline, "killed"):
        faults.delete_position(pipeline)
    pipeline.wait_streaming()
    pipeline.verify()
    assert pipeline.refill_reasons() == ["no_position"]


def test_position_is_deleted_under_a_running_forwarder(pipeline):
    pipeline.stream()
    faults.delete_position(pipeline)
    pipeline.load.wait_for_writes(50)
    pipeline.verify()


def write_32_mb_of_wal(pipeline):
    for _ in range(3):
        pipeline.database.execute("SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal()")


def test_slot_is_given_up_past_max_retained_wal_while_kafka_is_away(pipeline, kafka_proxy):
    pipeline.stream({"forwarder": {"max_retained_wal": "30MB"}})
    kafka_proxy.close()
    write_32_mb_of_wal(pipeline)
    pipeline.forwarder.wait_for_log("gave up the replication slot")
    assert pipeline.slot("slot_name") is None

    error = "SELECT name, state FROM audit.status() WHERE kind = 'error'"
    blame = [(pipeline.forwarder.forwarder_name, "kafka")]
    wait_until(lambda: pipeline.database.rows(error) == blame, "the status to name Kafka")
    kafka_proxy.start()
    pipeline.verify()
    assert pipeline.refill_reasons() == ["slot_missing"]
    wait_until(lambda: not pipeline.database.rows(error), "the error to go")


def test_slot_of_a_waiting_refill_is_given_up_too(pipeline):
    with pipeline.database.connect() as session, session.transaction():
        session.execute("INSERT INTO bulk (body) VALUES ('open')")
        pipeline.forwarder.configure({"forwarder": {"max_retained_wal": "30MB"}})
        pipeline.forwarder.start()
        reserved = "SELECT 1 FROM pg_replication_slots WHERE temporary AND restart_lsn IS NOT NULL"
        wait_until(lambda: pipeline.database.rows(reserved), "the temporary slot")
        write_32_mb_of_wal(pipeline)
        pipeline.forwarder.wait_for_log("gave up the replication slot")
    pipeline.verify()


def test_refill_while_others_use_many_savepoints(pipeline):
    """The slot's snapshot would have to list every one of them, and has room for about 130."""
    savepoints = """DO $$ BEGIN FOR i IN 1..500 LOOP
        BEGIN INSERT INTO bulk (body) VALUES (i); EXCEPTION WHEN OTHERS THEN RAISE; END;
    END LOOP; END $$"""
    with ExitStack() as stack:
        sessions = [stack.enter_context(pipeline.database.connect(autocommit=False)) for _ in "ab"]
        sessions[0].execute(savepoints)
        pipeline.forwarder.start()

        def refilled():  # At every moment one of the two is open.
            sessions.reverse()
            sessions[0].execute(savepoints)
            sessions[1].commit()
            return "refill done" in pipeline.forwarder.log()

        wait_until(refilled, "the refill")
    pipeline.verify()
    assert "too large" not in pipeline.forwarder.log()
