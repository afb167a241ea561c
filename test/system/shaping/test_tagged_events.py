"""Tags, hashed columns and admin events through rules, formats, tail, replay and doctor."""

import json

import pytest

CHANGES = """
INSERT INTO t VALUES ('2026-01-01', 1, 1.50, '{"ssn": 1}'), ('2026-01-02', 2, NULL, NULL);
UPDATE t SET tenant = 3 WHERE tenant = 2;
DELETE FROM t WHERE tenant = 1;
GRANT SELECT ON t TO PUBLIC;
"""


@pytest.fixture(autouse=True)
def table(database):
    database.execute(
        """CREATE TABLE t (day date PRIMARY KEY, tenant int, wage numeric(5, 2), doc jsonb);
           SELECT audit.enable('t', tags => '{tenant}', hash => '{day,wage}', full_row => true,
                               mask_json => '{"doc": ["/ssn"]}')"""
    )


def changes(events):
    own = (e for e in events if e.get("table") == "t" and e["op"] != "schema")
    return [(e["op"], e.get("tags", {}).get("tenant")) for e in sorted(own, key=lambda e: e["seq"])]


def test_rules_route_by_tag_and_keep_admin_events(database, stream, published, topic):
    rules = [
        {"name": "one", "match": {"tags": {"tenant": 1}}, "action": "route", "topic": f"{topic}.1"},
        {"name": "rest", "match": {}, "action": "drop"},
    ]
    forwarder = stream(rules=rules)
    database.psql(CHANGES)
    routed = (record.json() for record in published(forwarder, f"{topic}.1"))
    assert changes(routed) == [("insert", 1), ("delete", 1)]
    assert changes(record.json() for record in published(forwarder)) == [("admin", None)]


def test_tail_and_replay_select_by_tag_in_protobuf(database, stream, published, tail, kafka, topic):
    forwarder = stream(kafka={"format": "protobuf"})
    database.psql(CHANGES)
    published(forwarder)
    events = tail(forwarder, "--tag", "tenant=2")
    assert changes(events) == [("insert", 2), ("update", 3)]
    assert (events[-1]["old_tags"], "day" in events[-1]["hashed"]) == ({"tenant": 2}, True)
    text = forwarder.command("tail", "--to-end").stdout
    assert 'tags={"tenant":1}' in text
    assert "admin public.t" in text

    forwarder.command("replay", "--tag", "tenant=2", "--topic", f"{topic}.again")
    kafka.wait_settled(f"{topic}.again")
    assert changes(tail(forwarder, "--topic", f"{topic}.again")) == changes(events)
    refused = forwarder.command("tail", "--to-end", "--tag", "tenant", check=False)
    assert (refused.returncode, "expected name=value" in refused.stderr) == (2, True)


def test_debezium_has_hashes_as_strings_and_admin_events_as_notices(database, stream, published):
    forwarder = stream(kafka={"format": "debezium"})
    database.psql(CHANGES)
    records = [(json.loads(r.key), json.loads(r.value)) for r in published(forwarder) if r.value]
    assert sorted(value["op"] for _, value in records) == ["c", "c", "d", "u"]
    key, first = min(records, key=lambda record: record[1]["source"]["lsn"])
    new = database.value(
        "SELECT new_values FROM audit.changes WHERE op = 'insert' ORDER BY seq LIMIT 1"
    )
    assert key == {"day": new["day"]}
    assert first["after"] == new | {"doc": '{"ssn": "***"}'}
    assert first["source"]["audit"]["tags"] == {"tenant": 1}
    notices = published(forwarder, f"tupletrail.notices.{database.name}")
    assert changes(record.json() for record in notices) == [("admin", None)]


def test_doctor_names_columns_that_look_like_secrets(database, stream):
    forwarder = stream()

    def secrets():
        findings = json.loads(forwarder.command("doctor", "--json").stdout)["findings"]
        return [(each["level"], each["detail"]) for each in findings if each["check"] == "secrets"]

    assert [level for level, _ in secrets()] == ["ok"]
    database.execute("ALTER TABLE t ADD api_token text")
    ((level, detail),) = secrets()
    assert (level, "t.api_token: " in detail) == ("warning", True)
