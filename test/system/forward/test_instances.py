"""Several instances of one forwarder."""

import pytest

from harness import wait_until

TAKEOVER_SECONDS = 10


def leaders(instances):
    return [instance for instance in instances if instance.metric("tupletrail_leader")]


def start_instances(pipeline, count, config=None):
    pipeline.stream(config)
    for _ in range(count - 1):
        standby = pipeline.add_forwarder(config)
        standby.start()
        standby.wait_for_log("standing by")
    assert leaders(pipeline.forwarders) == [pipeline.forwarder]


def test_three_instances_take_over_from_each_other(pipeline):
    start_instances(pipeline, 3)
    alive = list(pipeline.forwarders)
    while len(alive) > 1:
        [leader] = leaders(alive)
        assert all(x.metric("tupletrail_events_total") == 0 for x in alive if x is not leader)
        leader.kill()
        alive.remove(leader)
        pipeline.wait_flowing(TAKEOVER_SECONDS)
    pipeline.verify(alive[0])
    assert pipeline.refill_reasons() == []


def test_instances_that_start_together_publish_once(pipeline):
    pipeline.add_forwarder()
    pipeline.add_forwarder()
    for instance in pipeline.forwarders:
        instance.start()
    pipeline.wait_streaming()
    assert len(leaders(pipeline.forwarders)) == 1
    pipeline.verify()
    assert pipeline.refill_reasons() == []


@pytest.mark.parametrize("delivery", ["transactional", "at_least_once"])
def test_frozen_leader_is_replaced_and_publishes_nothing_when_it_wakes(pipeline, delivery):
    start_instances(pipeline, 2, {"kafka": {"delivery": delivery}})
    old, new = pipeline.forwarders
    old.freeze()
    pipeline.wait_flowing(TAKEOVER_SECONDS)

    # With nothing left to publish, any new record can only be the old leader's.
    pipeline.drain(new)
    records = len(pipeline.read())
    old.thaw()
    old.wait_for_log("standing by")
    wait_until(lambda: leaders([old, new]) == [new], "the old leader to give way")
    assert len(pipeline.read()) == records

    pipeline.load.start()
    pipeline.verify(new)
    assert pipeline.refill_reasons() == []
