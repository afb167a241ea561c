"""A dead letter names its table, and nothing that capture takes is too large for the store."""

import json

import pytest
from checking import wait_judged

from harness import scaled
from harness.archive import wait_archived
from harness.collector import foreign_event, publish
from released.stored import Stored

SUBJECTS = """SELECT source, schema_name, table_name, table_id, seq, event_id::text
              FROM trail.dead_letters ORDER BY kafka_offset"""
ID = "016f5e66-e800-7000-8000-000000000001"
HEAD = {"v": 1, "id": ID, "source": "shop", "seq": 5, "schema": "s", "table": 'é"t', "table_id": 7}
WHOLE = ("shop", "s", 'é"t', 7, 5, ID)
NOTHING = (None,) * 6


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def test_broken_records_name_what_can_be_read(store, kafka, topic, make_collector):
    text = compact(HEAD | {"op": "insert", "new": {"v": "x"}})
    decoys = {"new": {"table": "no", "v": ['}"source":"no"', {"seq": 1}]}, "note": "table"}
    cases = [
        (text, WHOLE),
        (text[:-8], WHOLE),
        (text[: text.index(',"op"')], ("shop", "s", 'é"t', None, 5, ID)),  # 7 may have been 78
        (text[: text.index("shop") + 3], (*NOTHING[:5], ID)),
        (text.encode().replace(b'"x"', b'"\xff"'), WHOLE),
        (text.encode().replace(b"shop", b"\xff"), (None, *WHOLE[1:])),
        (json.dumps(decoys | HEAD, indent=2), WHOLE),
        (compact({"id": "7", "source": "a\0", "table": "t" * 256, "seq": -1, "table_id": 2**63}),
         NOTHING),
        (b"\x08\x01\x12\x24" + ID.encode() + b"\x1a\x04shop\x20\x05\x2a\x7f",
         ("shop", None, None, None, 5, ID)),
        (b"\x00junk", NOTHING),
    ]  # fmt: skip
    publish(kafka, topic, [value for value, _ in cases])
    publish(kafka, topic, [b"\x00junk"], key=b'{"schema":"s","table":"t","key":{"seq":1}}')
    collector = make_collector()
    collector.start()
    collector.wait_stored()
    assert store.rows(SUBJECTS) == [*(s for _, s in cases), (None, "s", "t", None, None, None)]


def test_every_part_of_an_event_that_is_given_up_names_its_table(
    store, kafka, topic, make_collector
):
    part = {"id": ID, "source": "shop", "op": "part", "parts": 2}
    publish(kafka, topic, [part | {"part": 1, "data": compact(HEAD)[:-1] + ',"new":'}])
    publish(kafka, topic, [part | {"part": 2, "data": "broken}"}])
    collector = make_collector()
    collector.start()
    collector.wait_stored()
    assert store.rows(SUBJECTS) == [WHOLE] * 2


def test_the_dead_letters_of_a_released_store_get_their_tables(store, kafka, make_collector):
    Stored("0.1.0").restore_store(store)
    source, schema, table, table_id, seq = store.rows(
        """SELECT source, schema_name, table_name, table_id, seq + 1 FROM trail.definitions
           ORDER BY seq DESC LIMIT 1"""
    )[0]
    head = {"v": 1, "id": ID, "source": source}
    shortened = head | {"seq": seq, "table_id": table_id, "op": "update", "parts": 1}
    part = head | {"op": "part", "part": 1, "parts": 1, "data": compact(shortened)}
    store.execute("DELETE FROM trail.dead_letters")
    for offset, value in enumerate(
        [compact(shortened).encode(), compact(part).encode(), b"\xff\0"]
    ):
        store.execute(
            "INSERT INTO trail.dead_letters VALUES (now(), 't', 0, %s, '', '', %s)", [offset, value]
        )
    store.execute(
        "INSERT INTO trail.parts VALUES (%s, 't', 0, 9, 0, 1, now(), %s)", [ID, compact(shortened)]
    )
    collector = make_collector({"store": {"postgres": store.dsn()}})
    collector.start()
    collector.wait_ready()
    assert store.rows(SUBJECTS) == [(source, schema, table, table_id, seq, ID)] * 2 + [NOTHING]
    assert store.rows("SELECT source, table_id FROM trail.parts") == [(source, table_id)]


@pytest.mark.large
def test_the_largest_update_that_capture_takes_is_stored(
    database, store, make_forwarder, make_collector
):
    size = scaled(131_000_000)  # twice that in hex
    database.execute(
        f"""CREATE TABLE t (id int PRIMARY KEY, v bytea, w int);
            INSERT INTO t VALUES (1, repeat('a', {size})::bytea, 1);
            SELECT audit.enable('t');
            UPDATE t SET v = repeat('b', {size})::bytea, w = NULL"""
    )
    forwarder, collector = make_forwarder(), make_collector({"mirror": {"target": "m.{table}"}})
    checks = [{"name": name, "table": "t", "not_null": name} for name in "vw"]
    collector.configure({"checks": checks})
    collector.start()
    collector.wait_for("SELECT count(*) = 2 FROM trail.check_status")
    forwarder.start()
    forwarder.wait_drained(600)
    collector.wait_mirrored(timeout=900)
    assert store.rows("SELECT reason FROM trail.dead_letters") == []
    assert store.rows(
        """SELECT md5(old_values ->> 'v'), md5(new_values ->> 'v'), table_name
           FROM trail.history('t', '1') WHERE op = 'update'"""
    ) == database.rows(
        """SELECT md5(old_values ->> 'v'), md5(new_values ->> 'v'), table_name
           FROM audit.changes WHERE op = 'update'"""
    )
    assert store.rows("SELECT md5(v) FROM m.t") == database.rows("SELECT md5(v) FROM t")
    wait_judged(collector)
    assert store.column("SELECT check_name FROM trail.violations") == ["w"]


def test_a_large_event_is_compared_checked_and_restored(
    store, kafka, topic, make_collector, tmp_path
):
    def send_in_parts(text):
        pieces = [text[at : at + 700_000] for at in range(0, len(text), 700_000)]
        head = {"id": event["id"], "source": event["source"], "op": "part", "parts": len(pieces)}
        publish(kafka, topic, (head | {"part": n, "data": d} for n, d in enumerate(pieces, 1)))

    event = foreign_event(at="2020-01-01T00:00:00Z", old={"v": "a" * 16_000_000}, new={"v": 1})
    for fields in ({}, {"committed_at": event["at"]}, {"new": {"v": 2}}):
        send_in_parts(compact(event | fields))
    collector = make_collector({"archive": {"folder": str(tmp_path), "every": "100ms"}})
    collector.start()
    wait_archived(collector)
    assert collector.metric("tupletrail_collector_repeats_total") == 1
    assert collector.metric("tupletrail_collector_dead_letters_total") == 1
    assert collector.stop() == 0
    store.execute("DROP SCHEMA trail CASCADE")
    collector.command("archive restore", "--since", event["at"])
    assert store.column("SELECT event::jsonb FROM trail.events") == [event]
