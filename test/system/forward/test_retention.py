"""A segment goes only when it is past retention and every forwarder has published all of it."""

from harness import checker, wait_until


def segments(pipeline, condition="true"):
    return pipeline.database.column(f"SELECT segment FROM audit.segments WHERE {condition}")


def expire_unpublished_events(pipeline):
    """Returns a segment that is past retention, and the ids of the new events in it."""
    pipeline.write_bulk(100)
    where = "FROM audit.outbox WHERE table_name = 'bulk' AND op = 'i'"
    segment = pipeline.database.value(f"SELECT min(segment) {where}")
    ids = set(checker.read_outbox(pipeline.database, "table_name = 'bulk' AND op = 'insert'"))
    pipeline.database.execute(
        "SELECT audit.configure(retention => '1 second', segment_span => '1 second')"
    )

    def expired():
        pipeline.database.execute("SELECT audit.maintain()")
        assert segment in segments(pipeline), "a segment was dropped with unpublished events"
        return segment in segments(pipeline, "expired")

    wait_until(expired, "the segment to expire")
    return segment, ids


def assert_stays(pipeline, segment):
    for _ in range(5):
        pipeline.load.wait_for_writes(20)
        pipeline.database.execute("SELECT audit.maintain()")
    assert segment in segments(pipeline, "expired")


def assert_published(pipeline, forwarder, ids):
    """The outbox is gone, so the tables are the witness."""
    pipeline.drain(forwarder)
    events = [event for _, event in pipeline.read(forwarder)]
    assert ids <= {event["id"] for event in events}
    pipeline.verify_replay(events)


def test_expired_segment_stays_while_kafka_is_down_and_goes_once_published(pipeline):
    pipeline.stream()
    pipeline.kafka.kill()
    segment, ids = expire_unpublished_events(pipeline)
    assert_stays(pipeline, segment)

    pipeline.kafka.start()
    wait_until(lambda: segment not in segments(pipeline), "the forwarder to drop the segment")
    pipeline.load.wait_for_writes()
    assert_published(pipeline, pipeline.forwarder, ids)


def test_two_forwarders_each_get_everything_and_retention_waits_for_both(pipeline):
    other = pipeline.add_forwarder(
        {
            "forwarder": {"name": f"{pipeline.database.name}_other"},
            "kafka": {"topic": f"{pipeline.topic}.other"},
        }
    )
    other.start()
    pipeline.stream()
    other.wait_drained()
    other.stop()
    segment, ids = expire_unpublished_events(pipeline)
    pipeline.forwarder.wait_drained()
    assert_stays(pipeline, segment)

    other.start()
    wait_until(lambda: segment not in segments(pipeline), "the segment to be dropped")
    assert_published(pipeline, pipeline.forwarder, ids)
    assert_published(pipeline, other, ids)


def test_dropping_a_forwarder_releases_its_segments_and_its_slot(pipeline):
    pipeline.stream()
    pipeline.forwarder.stop()
    segment, _ = expire_unpublished_events(pipeline)
    assert_stays(pipeline, segment)

    pipeline.database.execute("SELECT audit.drop_forwarder(%s)", [pipeline.database.name])
    assert pipeline.slot("slot_name") is None

    def dropped():
        pipeline.database.execute("SELECT audit.maintain()")
        return segment not in segments(pipeline)

    wait_until(dropped, "the segment to be dropped")
