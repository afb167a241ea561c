"""A consumer that protoc generates must get from Protobuf all that the JSON has."""

import json
import runpy

import pytest

from harness import REPOSITORY, event_schema, run, scratch_folder


@pytest.fixture(scope="module")
def message_class():
    folder = scratch_folder("protoc")
    run(["protoc", f"-I{REPOSITORY / 'config'}", f"--python_out={folder}", "event.proto"])
    return runpy.run_path(str(folder / "event_pb2.py"))["Event"]


def exact(text):
    """Fractions stay text, so that 1.50 is not 1.5."""
    return json.loads(text, parse_float=str)


def plain(value):
    """What a field of the generated classes says, as `exact` would read it from JSON."""
    match getattr(getattr(value, "DESCRIPTOR", None), "name", None):
        case "Event":
            return {field.name: plain(content) for field, content in value.ListFields()}
        case "Row":
            return {name: plain(column) for name, column in value.columns.items()}
        case "Timestamp":
            return value.ToDatetime().isoformat(timespec="microseconds") + "Z"
        case "Value":
            kind = value.WhichOneof("kind")
            content = None if kind == "null" else getattr(value, kind)
            return exact(content) if kind in ("decimal", "json") else content
    return value if isinstance(value, str | int) else list(value)


def by_seq(events):
    return sorted((event for event in events if "seq" in event), key=lambda event: event["seq"])


def test_the_proto_and_the_schema_have_the_same_fields(message_class):
    names = [field.name for field in message_class.DESCRIPTOR.fields]
    in_other = ["salt", "late_salt", "seal", "signature", "erased", "erased_by", "salts", "hashes"]
    assert sorted(names + in_other) == sorted([*event_schema.SCHEMA["properties"], "other"])


def test_it_loses_nothing(typed, shop, stream, published, tail, message_class, kafka, topic):
    as_json = stream()
    as_protobuf = stream(
        forwarder={"name": f"{shop.name}_pb"}, kafka={"topic": f"{topic}.pb", "format": "protobuf"}
    )
    shop.psql(typed)
    shop.psql(r"""
        SET audit.actor = 'ü "x"'; SET audit.context = '{"n": 1.10, "list": [null]}';
        INSERT INTO orders VALUES (1, E'😀\x01\t\\', -2147483648, '4111');
        SET audit.context = 'no JSON';
        UPDATE orders SET id = 2, status = NULL, card = NULL;
        CALL audit.snapshot('orders');
    """)
    json_records, records = published(as_json), published(as_protobuf)
    expected = by_seq(exact(record.value) for record in json_records if record.json())
    events = [plain(message_class.FromString(record.value)) for record in records]

    assert len(expected) == shop.value("SELECT count(*) FROM audit.outbox")
    assert json.dumps(by_seq(events), sort_keys=True) == json.dumps(expected, sort_keys=True)
    assert [(r.partition, r.key) for r in records if b"refill" not in r.key] == [
        (r.partition, r.key) for r in json_records if b"refill" not in r.key
    ]
    event_schema.validate(events[0])
    assert (events[0]["op"], events[0]["watermark"], events[0]["diverged"]) == ("refill", 0, False)
    assert by_seq(tail(as_protobuf)) == expected

    as_protobuf.command("replay", "--topic", f"{topic}.again")
    replayed = (plain(message_class.FromString(r.value)) for r in kafka.records(f"{topic}.again"))
    assert by_seq(replayed) == [
        {name: value for name, value in event.items() if name != "committed_at"}
        for event in expected
    ]


def test_a_big_event_comes_in_parts(shop, stream, published, tail, message_class, kafka, topic):
    kafka.create_topic(topic, 1, {"max.message.bytes": 20_000})
    forwarder = stream(kafka={"format": "protobuf"})
    body = 'é"\n' * 30_000
    shop.execute("INSERT INTO notes VALUES (1, %s)", [body])
    events = [plain(message_class.FromString(record.value)) for record in published(forwarder)]
    for event in events:
        event_schema.validate(event)
    first, *parts = (event for event in events if "parts" in event)

    assert (first["new"], first["omitted"], first["parts"]) == ({"id": 1}, ["body"], len(parts))
    whole = json.loads("".join(part["data"] for part in parts))
    event_schema.validate(whole)
    assert whole["new"] == {"id": 1, "body": body}
    assert tail(forwarder)[-1] == whole
