"""PostgreSQL crashes, shuts down or falls silent."""

import pytest

from harness import Proxy, faults, scaled, wait_until

# Far below any timeout that would end the wait by itself.
PROMPTLY = 20


@pytest.mark.parametrize("commits", ["on", "off"])
def test_crash_and_restart(pipeline, commits):
    """With asynchronous commits a crash loses transactions, which must not have been published."""
    pipeline.database.execute(
        f"ALTER DATABASE {pipeline.database.name} SET synchronous_commit = {commits}"
    )
    pipeline.load.start()
    pipeline.stream()
    for _ in range(2):
        pipeline.load.wait_for_writes(30)
        faults.crash_postgres(pipeline)
        pipeline.wait_flowing()
    pipeline.verify()
    assert pipeline.refill_reasons() == []


def test_forwarder_waits_for_a_server_that_is_down_when_it_starts(pipeline):
    pipeline.postgres.stop()
    pipeline.forwarder.start()
    pipeline.forwarder.wait_for_log("retrying")
    pipeline.postgres.start()
    pipeline.load.start()
    pipeline.verify()


@pytest.mark.parametrize("kafka_is", ["up", "down", "silent"])
def test_fast_shutdown_finishes_promptly(pipeline, kafka_proxy, kafka_is):
    pipeline.stream()
    if kafka_is == "down":
        kafka_proxy.close()
    elif kafka_is == "silent":
        kafka_proxy.pause()
    pipeline.write_bulk(5000)
    pipeline.postgres.stop(timeout=PROMPTLY)

    (kafka_proxy.start if kafka_is == "down" else kafka_proxy.resume)()
    pipeline.postgres.start()
    pipeline.load.start()
    pipeline.verify()
    assert pipeline.refill_reasons() == []


def test_connections_are_cut(pipeline):
    with Proxy(pipeline.postgres.port) as proxy:
        pipeline.stream(pipeline.source_at(port=proxy.port))
        for _ in range(2):
            pipeline.write_bulk(5000)
            proxy.cut()
            pipeline.wait_flowing()
        pipeline.verify()
    assert pipeline.refill_reasons() == []


def test_silent_connection_is_noticed(pipeline):
    with Proxy(pipeline.postgres.port) as proxy:
        pipeline.stream(pipeline.source_at(port=proxy.port))
        proxy.pause()
        pipeline.forwarder.wait_for_log("retrying")
        wait_until(lambda: pipeline.slot() is None, "the server to release the slot")
        proxy.resume()
        pipeline.verify()
    assert pipeline.refill_reasons() == []


@pytest.mark.large
def test_walsender_that_is_busy_for_over_a_minute_is_waited_for(pipeline):
    """A lock on a catalog that only it reads silences it, as a large transaction does on 15."""
    # It has the answer for schema public in its cache.
    pipeline.database.execute("CREATE SCHEMA other CREATE TABLE unaudited (id int)")
    pipeline.stream()
    walsender = pipeline.slot()
    with pipeline.database.connect() as session, session.transaction():
        session.execute("LOCK pg_publication_namespace")
        pipeline.database.execute("INSERT INTO other.unaudited VALUES (1)")
        for count in range(1, scaled(10) + 1):  # one every 10 s
            wait_until(
                lambda count=count: pipeline.forwarder.log().count("busy decoding") >= count,
                "the forwarder to ask the server",
            )
    pipeline.verify()
    assert pipeline.slot() == walsender
