"""What an earlier commit has written, and its configuration, open whole in the current build."""

import pytest
from releases import clone, earlier_commits, install_from, program_in

from harness import Forwarder, Installation, Postgres, run
from harness.archive import archived_lines, wait_archived
from harness.collector import Collector, foreign_event, publish
from harness.server import Server, bearer

SHOP = """
CREATE TABLE t (id int PRIMARY KEY, v numeric, doc json, card text, seen text);
SELECT audit.enable('t', mask => '{card}', exclude => '{seen}', statement => true);
SELECT audit.configure(retention => '30 days', segment_size => '8kB');
INSERT INTO t SELECT n, n / 3.0, '{ }', 'secret', 'secret' FROM generate_series(1, 50) AS n;
SELECT audit.maintain();
ALTER TABLE t RENAME card TO pan;
UPDATE t SET id = -id, pan = 'secret too' WHERE id <= 2;
"""
SOURCE = ("audit.changes ORDER BY seq", "audit.tables", "audit.coverage('t')", "audit.configure()")
STORE = "SELECT id, event FROM trail.events ORDER BY at, id"
IDS = "SELECT id FROM {}.changes WHERE table_name = 't' ORDER BY seq"


def source_state(shop):
    """As JSON objects, to which a later release may add."""
    return [shop.column(f"SELECT to_jsonb(r) FROM (SELECT * FROM {x}) AS r") for x in SOURCE]


def assert_keeps(now, before):
    for rows, former_rows in zip(now, before, strict=True):
        for row, former in zip(rows, former_rows, strict=True):
            assert {name: row[name] for name in former} == former


def drain(forwarder, collector):
    with forwarder, collector:
        forwarder.wait_drained()
        forwarder.kafka.wait_settled(forwarder.topic)
        collector.wait_mirrored()
        wait_archived(collector)
        assert (forwarder.stop(), collector.stop()) == (0, 0)


def with_current_extension(old):
    old.stop()
    new = Postgres(port=old.port)
    old.data.rename(new.data)
    return new


@pytest.mark.parametrize("commit", earlier_commits())
def test_upgrade(commit, kafka, topic, cleanup, tmp_path):
    root = install_from(clone(commit))
    old = cleanup.enter_context(Postgres(Installation(installed=root)))
    shop, store = old.create_database(), old.create_database(extension=False)
    shop.psql(SHOP)
    publish(kafka, topic, [foreign_event(at="2020-03-05T10:00:00Z")])
    later = {"mirror": {}, "archive": {"folder": str(tmp_path), "every": "200ms"}}
    drain(
        Forwarder(shop, kafka, topic, binary=program_in(root)),
        Collector(store, kafka, topic, later, binary=program_in(root)),
    )
    server = Server({"store": {"postgres": store.dsn()}})
    issue = ["token", "issue", "support", "--role", "reader", "--config", server.config_file]
    token = run([program_in(root), *issue]).stdout.strip()
    shop.execute("DELETE FROM t WHERE id = 3")  # a backlog
    source, stored, archived = source_state(shop), store.rows(STORE), archived_lines(tmp_path)
    assert len(archived) == 1

    cleanup.enter_context(with_current_extension(old))
    shop.execute("ALTER EXTENSION tupletrail UPDATE")
    assert_keeps(source_state(shop), source)
    shop.execute("UPDATE t SET v = 7, pan = 'secret still', seen = 'secret 2' WHERE id = -1")
    history = "SELECT op FROM audit.history('t', '{\"id\": -1}')"
    assert shop.column(history) == ["insert", "update", "update"]
    assert not shop.rows("SELECT FROM audit.outbox AS o WHERE o::text ~ 'secret'")

    collector = Collector(store, kafka, topic, later)
    drain(Forwarder(shop, kafka, topic), collector)
    ids = [r.json()["id"] for r in kafka.records(topic) if b'"table":"t"' in r.value]
    assert sorted(ids) == sorted(map(str, shop.column(IDS.format("audit")))), "the position holds"
    assert store.rows(STORE)[: len(stored)] == stored
    assert store.column(IDS.format("trail")) == shop.column(IDS.format("audit"))
    rows = "SELECT id, v FROM {} ORDER BY id"
    assert store.rows(rows.format(f"{shop.name}_public.t")) == shop.rows(rows.format("t"))
    collector.command("archive verify")
    assert archived_lines(tmp_path) == archived
    with server:
        server.wait_ready()
        page = server.request("GET", "/api/v1/events?op=delete", bearer(token)).json()
    assert [event["key"] for event in page["events"]] == [{"id": 3}]
