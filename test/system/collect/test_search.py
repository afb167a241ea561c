"""The search index follows the store, whatever the events hold and whatever befalls the index."""

import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness import Proxy
from harness.archive import wait_indexed
from harness.collector import foreign_event, publish


@pytest.fixture
def collector(make_collector, opensearch, store):
    return make_collector({"search": {"url": opensearch.url + "/", "index": store.name}})


def send(collector, events):
    publish(collector.kafka, collector.topic, events)
    return {event["id"] for event in events}


def some(count, **fields):
    return [foreign_event(new={"n": n}, **fields) for n in range(count)]


def wait_for_ids(collector, opensearch, ids):
    collector.wait_until(
        lambda: opensearch.documents(collector.store.name).keys() == ids, "the index to be equal"
    )


def concrete_indexes(opensearch, store):
    return set(opensearch.call("GET", f"{store.name}-*"))


def test_no_column_reaches_the_mapping_and_values_are_found(collector, opensearch, store):
    values = [1, "text", None, True, {"a": {"b": [1, "x"]}}, [[1], {}], 10**40, "2026-01-01"]
    clashing = [foreign_event(new={"v": v, "v.a": v, "": v, "_id": v}) for v in values]
    wide = [foreign_event(new={f"c{n}_{c}": c for c in range(1500)}) for n in range(3)]
    huge = foreign_event(actor="é" * 40000, key={"k": "k" * 40000}, new={"v": "word " * 100000})
    person = foreign_event(
        actor="u-1042",
        old={"email": "Zoë.Lee@example.com"},
        new={"total": 12345678901234567890123, "note": 'a "quoted"\nback\\slash \u0001 東京'},
        context={"ticket": ["T-7"]},
    )
    ids = send(collector, [*clashing, *wide, huge, person])
    collector.start()
    wait_for_ids(collector, opensearch, ids)

    (mapping,) = opensearch.call("GET", f"{store.name}/_mapping").values()
    assert len(mapping["mappings"]["properties"]) == 19
    assert collector.metric("tupletrail_search_rejected_total") == 0
    for word in (
        "zoe",
        "LEE@example.com",
        "12345678901234567890123",
        "u-1042",
        "t-7",
        "slash",
        "東京",
    ):
        found = opensearch.documents(store.name, {"match_phrase": {"text": word}})
        assert found.keys() == {person["id"]}, word
    assert sorted(found[person["id"]]["columns"]) == ["email", "note", "total"]


def test_collecting_goes_on_while_the_index_is_away(collector, opensearch, store, cleanup):
    proxy = cleanup.enter_context(Proxy(opensearch.port))
    collector.configure({"search": {"url": f"http://127.0.0.1:{proxy.port}"}})
    ids = send(collector, some(10))
    collector.start()
    wait_indexed(collector)

    proxy.close()
    ids |= send(collector, some(4500))
    collector.wait_stored()
    collector.wait_until(lambda: collector.metric("tupletrail_search_lag_seconds") > 0, "lag")
    assert collector.stop() == 0

    collector.configure({"search": {"url": opensearch.url}})
    collector.start()
    wait_for_ids(collector, opensearch, ids)
    wait_indexed(collector)
    assert collector.metric("tupletrail_search_indexed_total") == 4500


def test_items_that_fail_are_sent_again(collector, opensearch, store):
    ids = send(collector, some(3))
    collector.start()
    wait_indexed(collector)
    (index,) = concrete_indexes(opensearch, store)

    opensearch.call("PUT", f"{index}/_settings", {"index.blocks.write": True})
    ids |= send(collector, some(5))
    collector.wait_for_log("cluster_block_exception")
    opensearch.call("PUT", f"{index}/_settings", {"index.blocks.write": False})
    wait_for_ids(collector, opensearch, ids)


def test_a_cluster_that_balances_three_zones_gets_three_copies(
    collector, opensearch, store, cleanup
):
    def set_awareness(settings):
        named = {f"cluster.routing.allocation.awareness.{k}": v for k, v in settings.items()}
        assert opensearch.call("PUT", "_cluster/settings", {"transient": named})["acknowledged"]

    cleanup.callback(set_awareness, {"*": None})
    set_awareness({"balance": True, "attributes": "zone", "force.zone.values": "a,b,c"})
    ids = send(collector, some(3))
    collector.start()
    (index,) = collector.wait_until(
        lambda: opensearch.call("GET", f"{store.name}-*").values(), "the index"
    )
    assert index["settings"]["index"]["auto_expand_replicas"] == "0-2"

    set_awareness({"*": None})  # The node is in no zone, so it got no shard.
    wait_for_ids(collector, opensearch, ids)


def test_a_deleted_index_is_filled_again_and_a_rebuild_replaces_it(collector, opensearch, store):
    ids = send(collector, some(20))
    collector.start()
    wait_for_ids(collector, opensearch, ids)
    (first,) = concrete_indexes(opensearch, store)

    opensearch.call("DELETE", first)
    wait_for_ids(collector, opensearch, ids)

    opensearch.call("DELETE", f"{first}/_doc/{min(ids)}")
    collector.command("search rebuild")
    collector.wait_until(lambda: first not in concrete_indexes(opensearch, store), "the swap")
    assert opensearch.documents(store.name).keys() == ids
    assert len(concrete_indexes(opensearch, store)) == 1


def test_an_index_that_is_restored_in_place_is_built_again(collector, opensearch, store):
    def call(method, path, body=None):
        reply = opensearch.call(method, path, body)
        assert "error" not in reply
        return reply

    kept = send(collector, some(3))
    expiring = send(collector, some(2, at="2020-01-01T00:00:00Z"))
    collector.start()
    wait_for_ids(collector, opensearch, kept | expiring)
    (index,) = concrete_indexes(opensearch, store)
    uuid = call("GET", index)[index]["settings"]["index"]["uuid"]
    snapshot = f"_snapshot/{store.name}/early"
    call("PUT", f"_snapshot/{store.name}", {"type": "fs", "settings": {"location": store.name}})
    call("PUT", f"{snapshot}?wait_for_completion=true", {"indices": index})
    kept |= send(collector, some(4))
    collector.wait_for("SELECT trail.drop_partition('events_20200101')")
    wait_for_ids(collector, opensearch, kept)
    wait_indexed(collector)

    assert collector.stop() == 0
    call("POST", f"{index}/_close")
    call("POST", f"{snapshot}/_restore?wait_for_completion=true")
    assert call("GET", index)[index]["settings"]["index"]["uuid"] == uuid
    assert len(opensearch.documents(store.name)) == 5
    collector.start()
    wait_for_ids(collector, opensearch, kept)
    assert collector.log().count("has been restored or replaced") == 1


def test_requests_are_cut_to_what_a_proxy_takes(collector, opensearch, store, cleanup):
    class Limited(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, content = 413, b"<html>Request Entity Too Large</html>"
            if len(body) <= proxy.limit:
                with closing(HTTPConnection("127.0.0.1", opensearch.port, timeout=90)) as upstream:
                    upstream.request(self.command, self.path, body, dict(self.headers))
                    answer = upstream.getresponse()
                    status, content = answer.status, answer.read()
            self.send_response(status)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_PUT = do_POST = relay

    proxy = cleanup.enter_context(HTTPServer(("127.0.0.1", 0), Limited))
    proxy.limit = 20_000
    threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
    cleanup.callback(proxy.shutdown)
    collector.configure({"search": {"url": f"http://127.0.0.1:{proxy.server_port}"}})
    huge = foreign_event(new={"v": "first " + "é" * 30_000 + " last"})
    ids = send(collector, [*some(150), huge, *some(150)])
    collector.start()
    wait_for_ids(collector, opensearch, ids)
    wait_indexed(collector)
    assert opensearch.documents(store.name, {"match": {"text": "first"}}).keys() == {huge["id"]}
    assert collector.metric("tupletrail_search_shortened_total") == 1

    proxy.limit = 100
    ids |= send(collector, some(3))
    collector.wait_for_log("refuses even one document")
    proxy.limit = 20_000
    wait_for_ids(collector, opensearch, ids)
    assert collector.metric("tupletrail_search_rejected_total") == 0


def test_expired_events_leave_the_index_and_a_restore_brings_them_back(
    collector, opensearch, store, tmp_path
):
    at = (datetime.now(UTC) - timedelta(days=100)).isoformat()
    old, recent = send(collector, some(30, at=at)), send(collector, some(5))
    collector.start()
    wait_for_ids(collector, opensearch, old | recent)
    collector.stop()

    archive = {"folder": str(tmp_path), "every": "200ms"}
    collector.configure({"store": {"retention": "30d"}, "archive": archive})
    collector.start()
    wait_for_ids(collector, opensearch, recent)

    collector.command("archive restore", "--since", "200d")
    wait_for_ids(collector, opensearch, old | recent)
