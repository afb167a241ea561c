"""The database moves: failover, restore and pg_upgrade."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Forwarder, Postgres, checker, faults, wait_until
from harness.pipeline import ROLE, create_role
from harness.tools import conda_installation
from harness.workspace import LOOPBACK


def stream_from_either(pipeline, standby):
    """The standby comes first, so that the forwarder has to pass it over."""
    hosts = {"host": f"{LOOPBACK},{LOOPBACK}", "port": f"{standby.port},{pipeline.postgres.port}"}
    pipeline.stream(pipeline.source_at(**hosts, target_session_attrs="read-write"))
    pipeline.forwarder.wait_drained()
    standby.wait_for_replay(pipeline.postgres)


def refills_since_the_first(pipeline):
    return [(refill["reason"], refill["diverged"]) for refill in pipeline.refills()[1:]]


def test_switchover_leaves_no_slot_on_the_old_primary(pipeline_on, cleanup):
    old = Postgres()
    pipeline = pipeline_on(old)
    standby = cleanup.enter_context(pipeline.postgres.standby())
    stream_from_either(pipeline, standby)
    faults.switch_over(pipeline, standby)
    pipeline.wait_streaming()
    pipeline.verify()
    assert refills_since_the_first(pipeline) == [("failover", False)]

    slots = "SELECT slot_name FROM pg_replication_slots WHERE database IS NOT NULL"
    (old.data / "standby.signal").touch()
    old.configure(primary_conninfo=standby.admin.dsn())
    pipeline.forwarder.stop()
    old.start()
    assert old.admin.column(slots) == [pipeline.forwarder.slot]
    pipeline.forwarder.start()
    wait_until(lambda: not old.admin.column(slots), "the old primary's slot to be dropped")
    assert standby.admin.column(slots) == [pipeline.forwarder.slot]


def test_failover_to_a_standby_that_is_behind_kafka(pipeline_on, cleanup):
    pipeline = pipeline_on(Postgres())
    standby = cleanup.enter_context(pipeline.postgres.standby())
    stream_from_either(pipeline, standby)
    gone = faults.fail_over_to_lagging(pipeline, standby)
    pipeline.load.wait_for_writes(100)  # enough to use the lost events' seq values again
    pipeline.wait_streaming()
    pipeline.verify(gone=gone)
    assert refills_since_the_first(pipeline) == [("failover", True)]

    # What a consumer is told: the events in doubt are those above the watermark.
    lost = {event["seq"] for _, event in pipeline.read() if event["id"] in gone}
    assert min(lost) > pipeline.refills()[-1]["watermark"]
    assert lost & set(pipeline.database.column("SELECT seq FROM audit.outbox"))


def test_failover_slot_makes_a_refill_needless(pipeline_on, cleanup):
    pipeline = pipeline_on(Postgres(conda_installation(18)))
    syncing = {"sync_replication_slots": "on", "hot_standby_feedback": "on"}
    standby = cleanup.enter_context(pipeline.postgres.standby(settings=syncing))
    pipeline.postgres.configure(synchronized_standby_slots=standby.settings["primary_slot_name"])
    stream_from_either(pipeline, standby)

    def synced():
        pipeline.database.execute("SELECT pg_log_standby_snapshot()")  # lets the slot catch up
        return standby.admin.value("SELECT synced AND NOT temporary FROM pg_replication_slots")

    wait_until(synced, "the slot to reach the standby")
    pipeline.postgres.crash()
    standby.promote()
    pipeline.move_to(standby)
    pipeline.wait_streaming()
    pipeline.verify()
    assert refills_since_the_first(pipeline) == []


def build_backlog(pipeline):
    pipeline.stream()
    pipeline.forwarder.wait_drained()
    pipeline.forwarder.stop()
    pipeline.write_bulk(2000)
    pipeline.load.wait_for_writes()


def restore_elsewhere(pipeline, dump, server):
    create_role(server)
    server.create_database(pipeline.database.name, extension=False).restore(dump)
    pipeline.move_to(server)
    pipeline.forwarder.configure(pipeline.source_at())


def test_restore_into_a_new_cluster_with_a_backlog(pipeline_on, cleanup):
    pipeline = pipeline_on(Postgres())
    build_backlog(pipeline)
    watermark = pipeline.forwarder.watermark()
    restore_elsewhere(pipeline, pipeline.database.dump(), cleanup.enter_context(Postgres()))
    pipeline.stream()
    pipeline.verify()
    assert refills_since_the_first(pipeline) == [("other_cluster", False)]
    assert 0 < pipeline.refills()[-1]["watermark"] <= watermark


def test_restore_of_a_dump_that_is_behind_kafka_is_confirmed(pipeline_on, cleanup):
    pipeline = pipeline_on(Postgres())
    pipeline.stream()
    dump = pipeline.database.dump()
    pipeline.load.wait_for_writes(50)
    pipeline.drain()
    pipeline.forwarder.stop()
    published = checker.read_ids(pipeline.database)
    restore_elsewhere(pipeline, dump, cleanup.enter_context(Postgres()))
    pipeline.forwarder.start()
    pipeline.forwarder.wait_for_log("lacks events.*run: tupletrail take-over")
    assert refills_since_the_first(pipeline) == []
    assert pipeline.forwarder.command("take-over").stdout.startswith("Confirmed")
    pipeline.verify(gone=published - checker.read_ids(pipeline.database))
    assert refills_since_the_first(pipeline) == [("other_cluster", True)]


def test_a_clone_disturbs_no_live_forwarder_and_does_not_wait_for_it_to_pause(pipeline, cleanup):
    pipeline.stream()
    pipeline.drain()
    # With every event that Kafka has, it looks just like an upgrade.
    server = cleanup.enter_context(Postgres())
    create_role(server)
    staging = server.create_database(pipeline.database.name, extension=False)
    staging.restore(pipeline.database.dump())
    staging.execute("INSERT INTO markers VALUES (gen_random_uuid())")
    config = {"source": {"postgres": staging.dsn(user=ROLE)}}
    clone = cleanup.enter_context(Forwarder(staging, pipeline.kafka, pipeline.topic, config))
    with ThreadPoolExecutor() as pool:
        doctor, confirmation = pool.map(
            lambda name: clone.command(name, check=False), ["doctor", "take-over"]
        )
    assert (doctor.returncode, confirmation.returncode) == (1, 1)
    for text in (doctor.stdout, confirmation.stderr):
        assert "publishing another database right now" in text
    clone.wait_for_log("publishing another database right now")
    assert pipeline.forwarder.metric("tupletrail_errors_total") == 0
    assert pipeline.forwarder.command("take-over").stdout.startswith("Nothing to confirm")

    pipeline.forwarder.stop()
    clone.stop()
    clone.start()
    clone.wait_for_log("has published another database while this one ran")
    pipeline.stream()
    pipeline.verify()
    assert refills_since_the_first(pipeline) == []


@pytest.mark.parametrize("majors", [None, (15, 18)], ids=["same_version", "15_to_18"])
def test_pg_upgrade_with_a_backlog(pipeline_on, cleanup, majors):
    old, new = map(conda_installation, majors) if majors else (None, None)
    pipeline = pipeline_on(Postgres(old))
    build_backlog(pipeline)
    if pipeline.postgres.installation.major >= 17:
        faults.drop_slot(pipeline)  # pg_upgrade refuses a slot with a backlog
    pipeline.move_to(cleanup.enter_context(pipeline.postgres.upgrade(new)))
    pipeline.stream()
    pipeline.verify()
    assert refills_since_the_first(pipeline) == [("other_cluster", False)]
    assert pipeline.refills()[-1]["watermark"] > 0
