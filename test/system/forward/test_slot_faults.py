"""The slot, the publication or the position is lost or meddled with. The outbox makes up for it."""

import pytest

from harness import Postgres, faults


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
