"""`format: debezium` beside the real connector. docs/formats.md lists what may differ."""

import json

import pytest

from harness import checker, wait_until
from harness.connect import Connect

DEBEZIUM = {"kafka": {"format": "debezium", "partitions": 1}}
CLOCKS = ("ts_ms", "ts_us", "ts_ns")
OWN_SOURCE_FIELDS = ("version", "lsn", "sequence")


def envelopes(records):
    return [record.value and json.loads(record.value) for record in records]


def typed_value(value):
    """Python holds 1, 1.0 and true to be equal, and a consumer in Java does not."""
    return json.dumps(value)


def compare(ours, theirs):
    assert list(ours) == list(theirs)
    assert ours["source"].keys() - theirs["source"].keys() == {"audit"}
    for name, value in theirs["source"].items():
        if name in OWN_SOURCE_FIELDS:
            assert type(ours["source"][name]) is type(value), name
        else:
            assert ours["source"][name] == value, name
    for name, value in theirs.items():
        if name in CLOCKS:
            assert ours[name] == pytest.approx(value, rel=1e-6)
        elif name in ("before", "after") and value is not None:
            assert list(ours[name]) == list(value)
            for column in value:
                assert typed_value(ours[name][column]) == typed_value(value[column]), column
        elif name != "source":
            assert ours[name] == value, name


def test_it_writes_what_the_connector_does(typed, database, stream, published, kafka, topic):
    name, tables = database.name, ["public.typed", "public.keyless"]
    forwarder = stream(kafka=DEBEZIUM["kafka"] | {"topic": topic + ".{schema}.{table}"})
    with Connect(kafka) as connect:
        settings = {"skipped.operations": "none", "topic.creation.default.partitions": 1}
        connect.add_debezium(name, database, tables, settings)
        connect.wait_streaming(name, database)
        database.psql(typed)

        def has_ended(table):
            connect.check(name)
            return any(b'"end"' in (r.value or b"") for r in kafka.records(f"{name}.{table}"))

        wait_until(lambda: all(map(has_ended, tables)), "the connector's last records", 180)

    ops = set()
    for table in tables:
        ours, theirs = published(forwarder, f"{topic}.{table}"), [*kafka.records(f"{name}.{table}")]
        assert [(r.key, r.value is None) for r in ours] == [
            (r.key, r.value is None) for r in theirs
        ]
        for mine, real in zip(envelopes(ours), envelopes(theirs), strict=True):
            if real:
                compare(mine, real)
                ops.add(real["op"])
    assert ops == set("cudt")
    assert "full_row" not in forwarder.log()


def test_types_are_those_at_the_event(database, stream, published, kafka, topic):
    database.psql("""
        CREATE TABLE t (id int PRIMARY KEY, v date, secret date);
        SELECT audit.enable('t', full_row => true, mask => '{secret}');
        INSERT INTO t VALUES (1, '1970-01-02');
    """)
    forwarder = stream(**DEBEZIUM)
    forwarder.wait_drained()
    forwarder.stop()
    database.execute("""
        INSERT INTO t VALUES (2, '1970-01-03');
        ALTER TABLE t ALTER v TYPE text;
        INSERT INTO t VALUES (3, '1970-01-04');
    """)
    database.psql("DELETE FROM t WHERE id < 3; CALL audit.snapshot('t')")
    forwarder.start()

    def summary(records):
        return [e and (e["op"], (e["after"] or e["before"])["v"]) for e in envelopes(records)]

    records = published(forwarder)
    assert summary(records) == [
        *[("c", 1), ("c", 2), ("c", "1970-01-04")],
        *[("d", "1970-01-02"), None, ("d", "1970-01-03"), None, ("r", "1970-01-04")],
    ]
    last = envelopes(records)[-1]
    assert (last["source"]["snapshot"], last["after"]["secret"]) == ("true", "***")
    assert last["source"]["audit"]["masked"] == ["secret"]
    assert last["source"]["audit"]["id"] in checker.read_ids(database)
    notices = [r.json()["op"] for r in published(forwarder, f"tupletrail.notices.{database.name}")]
    assert notices[0] == "refill"
    assert notices[1:] == database.column("SELECT op FROM audit.changes WHERE op = 'schema'")

    forwarder.command("replay", "--topic", f"{topic}.again")
    assert summary(kafka.records(f"{topic}.again")) == summary(records)
    tail = forwarder.command("tail", "--to-end")
    assert (tail.stdout, tail.stderr.count("\n")) == ("", 1)
    assert "Debezium's envelope" in tail.stderr


def test_a_big_event_is_whole_among_the_notices(shop, stream, published, tail, kafka, topic):
    kafka.create_topic(topic, 1, {"max.message.bytes": 20_000})
    forwarder = stream(**DEBEZIUM)
    body = "x" * 30_000
    shop.execute("INSERT INTO notes VALUES (1, %s)", [body])
    [envelope] = envelopes(published(forwarder))
    assert envelope["after"] == {"id": 1, "body": "__debezium_unavailable_value"}
    assert envelope["source"]["audit"]["omitted"] == ["body"]

    notices = f"tupletrail.notices.{shop.name}"
    kafka.wait_settled(notices)
    whole = tail(forwarder, "--topic", notices)[-1]
    assert (whole["id"], whole["new"]["body"]) == (envelope["source"]["audit"]["id"], body)
    assert "table public.notes is audited without full_row" in forwarder.log()
