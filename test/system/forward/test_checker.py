"""The checker has to fail when it should, or the other tests prove nothing."""

import json

import pytest

from harness import Record, checker


def update(seq, row=1):
    old, new = {"balance": seq - 1}, {"balance": seq}
    fields = {"table": "accounts", "op": "update", "key": {"id": row}, "old": old, "new": new}
    return {"id": f"event-{seq}", "seq": seq, **fields}


def refill(watermark):
    return {"id": "refill", "op": "refill", "watermark": watermark}


ONE, TWO, THREE, OTHER_ROW = update(1), update(2), update(3), update(4, row=2)
OUTBOX = {e["id"]: {k: v for k, v in e.items() if k != "id"} for e in (ONE, TWO, THREE, OTHER_ROW)}


class Sketch(Record):
    """Has only the fields that the checker reads, which the schema would refuse."""

    def json(self):
        return json.loads(self.value)


def problems(*partitions, **options):
    records = [
        Sketch(partition, offset, json.dumps(e.get("key")).encode(), json.dumps(e).encode(), ())
        for partition, events in enumerate(partitions)
        for offset, e in enumerate(events)
    ]
    return [p.kind for p in checker.check(OUTBOX, checker.whole_events(records), **options)]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([ONE, TWO, THREE], []),
        ([ONE, THREE], ["missing"]),
        ([ONE, THREE, TWO], ["disorder"]),
        ([ONE, TWO, TWO, THREE], ["repeat"]),
        ([ONE, TWO, THREE, update(9)], ["invented"]),
        ([ONE, TWO, THREE | {"new": {"balance": 0}}], ["altered"]),
        ([ONE, TWO, refill(1), TWO, THREE], []),
        ([ONE, TWO, refill(1), ONE, TWO, THREE], ["repeat"]),
        ([ONE, TWO, refill(1), TWO, TWO, THREE], ["repeat"]),
        ([refill(0), ONE, TWO, TWO, THREE], ["repeat"]),
    ],
)
def test_problems_in_one_partition(events, expected):
    assert problems([OTHER_ROW, *events]) == expected


def test_refill_in_another_partition_excuses_no_repeat():
    assert problems([refill(0), OTHER_ROW], [ONE, TWO, TWO, THREE]) == ["repeat"]


def test_row_that_changes_partition_has_no_order():
    assert problems([ONE, TWO, OTHER_ROW], [THREE]) == ["disorder"]


def test_at_least_once_may_repeat_but_not_reorder():
    assert problems([ONE, TWO, ONE, TWO, THREE, OTHER_ROW], transactional=False) == []
    assert problems([TWO, ONE, TWO, THREE, OTHER_ROW], transactional=False) == ["disorder"]


def test_event_whose_last_part_never_came_is_missing():
    text = json.dumps(THREE)
    head = {"id": THREE["id"], "op": "update", "key": THREE["key"], "parts": 2}
    first, last = (head | {"op": "part", "data": data} for data in (text[:20], text[20:]))
    assert problems([ONE, TWO, OTHER_ROW, head, first, last]) == []
    assert problems([ONE, TWO, OTHER_ROW, head, first]) == ["missing"]


def test_replay_notices_a_gap():
    insert = update(0) | {"op": "insert"}
    assert checker.replay([insert, ONE, ONE, TWO]) == {"accounts": {'{"id": 1}': {"balance": 2}}}
    with pytest.raises(AssertionError, match="does not follow"):
        checker.replay([insert, TWO])


def test_slot_confirmed_before_the_topic_has_the_events_is_caught(pipeline):
    """An instance that writes elsewhere confirms the slot, and moves position and watermark."""
    pipeline.stream()
    pipeline.forwarder.stop()
    pipeline.write_bulk(25)
    with pipeline.add_forwarder({"kafka": {"topic": f"{pipeline.topic}.astray"}}) as careless:
        careless.wait_drained()
    pipeline.stream()
    with pytest.raises(AssertionError, match=r"disagrees with the outbox: \{'missing': \d+\}"):
        pipeline.verify()
    skipped = checker.read_outbox(pipeline.database, "table_name = 'bulk' AND op = 'insert'")
    found = checker.check(checker.read_outbox(pipeline.database), pipeline.read())
    assert sum('"bulk"' in problem.detail for problem in found) == len(skipped) == 25
