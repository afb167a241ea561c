"""What the position says of the forwarder's health."""

from harness import checker, wait_until

NOW = "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint"


def wait_complete_to_now(pipeline):
    committed = checker.read_ids(pipeline.database)
    now = pipeline.database.value(NOW)
    wait_until(
        lambda: pipeline.forwarder.position().get("complete_to_us", 0) > now, "complete_to_us"
    )
    wait_until(
        lambda: pipeline.forwarder.metric("tupletrail_complete_to_timestamp_seconds") > now / 1e6,
        "the gauge",
    )
    assert committed <= {event["id"] for _, event in pipeline.read()}


def test_completeness_advances_under_load_past_an_open_transaction_and_when_idle(pipeline):
    pipeline.stream()
    with pipeline.database.connect() as session, session.transaction():
        session.execute("INSERT INTO bulk (body) VALUES ('open')")
        wait_complete_to_now(pipeline)
        pipeline.load.stop()
        pipeline.database.execute("SELECT pg_switch_wal()")
        wait_complete_to_now(pipeline)
    pipeline.drain()
    wait_complete_to_now(pipeline)
    assert pipeline.forwarder.position()["topics"] == [pipeline.topic]


def test_a_refill_that_waits_shows_life_but_no_progress(pipeline):
    pipeline.stream()
    pipeline.forwarder.stop()
    pipeline.database.execute("DROP PUBLICATION tupletrail")
    with pipeline.database.connect() as session, session.transaction():
        session.execute("INSERT INTO bulk (body) VALUES ('open')")
        stopped = pipeline.database.value(NOW)
        pipeline.forwarder.start()
        wait_until(lambda: pipeline.forwarder.position()["written_at_us"] > stopped, "a repeat")
        assert pipeline.forwarder.position().get("complete_to_us", 0) < stopped
    pipeline.verify()


def test_a_leader_that_lost_its_database_goes_on_saying_so(pipeline):
    pipeline.stream()
    pipeline.postgres.stop()
    position = pipeline.forwarder.position
    wait_until(lambda: "refused" in position().get("error", ""), "the error in the position")
    first = position()
    assert first["problem"] == "source"
    wait_until(lambda: position()["written_at_us"] > first["written_at_us"], "another record")

    pipeline.postgres.start()
    pipeline.load.start()
    pipeline.verify()
    assert "problem" not in position()
    assert pipeline.refill_reasons() == []
