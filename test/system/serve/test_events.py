"""The outbox and the store must both answer as SQL on the source does."""

import csv
import io
import json
import random
from decimal import Decimal

import pytest

from harness.api_client import Client, lines_of
from harness.trails import copy_to_store, outbox_config


def ids_where(shop, condition):
    return shop.column(f"SELECT id::text FROM audit.changes WHERE {condition} ORDER BY seq DESC")


def test_events_are_those_of_the_source(reader, shop):
    events = reader.get("events", limit=1000)["events"]
    expected = shop.column(
        """SELECT jsonb_build_array(id, seq, txid, schema_name, table_name, op, key, old_key,
               old_values, new_values, masked, login, actor, context)::text
           FROM audit.changes ORDER BY seq DESC"""
    )
    fields = [
        "id",
        "seq",
        "txid",
        "schema",
        "table",
        "op",
        "key",
        "old_key",
        "old",
        "new",
        "masked",
        "login",
        "actor",
        "context",
    ]
    assert [[event.get(field) for field in fields] for event in events] == [
        json.loads(text, parse_float=Decimal) for text in expected
    ]
    assert {event["source"] for event in events} == {"shop"}


@pytest.mark.parametrize(
    ("query", "condition"),
    [
        ({"source": "shop", "actor": ""}, "true"),
        ({"table": "orders"}, "table_name = 'orders'"),
        ({"table": " Public.ORDERS"}, "table_name = 'orders' AND schema_name = 'public'"),
        ({"table": ["shop.hr.orders", "salaries"]}, "schema_name = 'hr'"),
        ({"table": 'public."Odd.""Name"'}, "table_name LIKE 'Odd%'"),
        ({"op": "Delete, truncate"}, "op IN ('delete', 'truncate')"),
        (
            {"op": ["insert", "update"], "actor": "support"},
            "op IN ('insert', 'update') AND actor = 'support'",
        ),
        ({"actor": "=cmd|' /c calc'!A0"}, "actor LIKE '=cmd%'"),
        ({"login": "postgres"}, "true"),
        ({"key": '{"id": 1}'}, """'{"id": 1}' IN (key, old_key)"""),
        ({"table": "orders", "key": "1"}, """table_name = 'orders' AND key = '{"id": 1}'"""),
        ({"key": '{"id":"9007199254740993"}'}, """key = '{"id": 9007199254740993}'"""),
        ({"table": "codes", "key": "007"}, "key ->> 'code' = '007'"),
        ({"table": "codes", "key": '{"code":7}'}, "key ->> 'code' = '7'"),
        ({"key": '{"order_id":1,"sku":"a,b"}'}, "key ->> 'sku' = 'a,b'"),
        (
            {"key": "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"},
            "table_name = 'devices' AND op = 'insert'",
        ),
        ({"column": "card"}, "new_values ? 'card'"),
        ({"column": "label"}, "table_name = 'codes' AND op = 'insert'"),
        ({"q": "GIFT"}, "new_values::text ILIKE '%gift%'"),
        ({"q": "wrap  gift t-7"}, "new_values ->> 'note' = 'Gift wrap'"),
        ({"q": '"100%" zoë'}, "new_values ->> 'note' LIKE '%Zo%'"),
        ({"q": "wage"}, "table_name = 'salaries' AND op = 'schema'"),
    ],
)
def test_filters(reader, shop, query, condition):
    assert reader.ids(**query) == ids_where(shop, condition) != []


@pytest.mark.parametrize(
    "query",
    [
        {"source": "other"},
        {"table": "other.public.orders"},
        {"actor": "' OR true --"},
        {"login": "post%"},
        {"q": "4111 wrap gift_"},
        {"table": "orders", "key": "9007199254740992"},
        {"table": "orders", "key": "x"},
        {"op": 'a"b\\'},
    ],
)
def test_filters_that_match_nothing(reader, query):
    assert reader.get("events", **query) == {"events": [], "next": None}


def test_from_is_inclusive_and_to_is_not(reader):
    events = reader.events()
    assert reader.events(from_=events[9]["at"], to=events[2]["at"]) == events[3:10]
    assert reader.events(from_="0001-01-01", to="9999-12-31 23:00 +01:00") == events
    # A + that was not encoded arrives as a space.
    for zone in ("+00:00", " 00:00", ""):
        assert reader.events(from_=events[1]["at"].replace("Z", zone)) == events[:2]


@pytest.mark.parametrize("limit", [1, 7])
def test_pages_add_up_in_both_orders(reader, limit):
    whole = reader.ids(limit=1000)
    assert reader.ids(limit=limit) == whole
    assert reader.ids(limit=limit, order="oldest") == whole[::-1]
    assert reader.get("events", limit=len(whole))["next"] is None


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"acter": "clerk"}, 'unknown parameter "acter"; did you mean "actor"?'),
        ({"limit": 1001}, "limit: expected a whole number from 1 to 1000"),
        ({"limit": 0}, "limit: expected"),
        ({"txid": "9" * 20}, "txid: expected a whole number"),
        ({"actor": ["a", "b"]}, "actor: given more than once"),
        ({"op": "updat"}, 'did you mean "update"?'),
        ({"from": "01/02/2026"}, "from: expected a time"),
        ({"to": "2026-02-30"}, "to: expected a time"),
        ({"from": "2026-02-02", "to": "2026-02-01"}, "from is later than to"),
        ({"cursor": "1.2.3"}, "cursor: expected"),
        ({"key": '{"id":'}, "key: expected JSON"),
        ({"key": '{"id":tru}'}, "key"),
        ({"table": "a.b.c.d"}, "expected a table"),
        ({"actor": "a\0b"}, "without NUL"),
        ({"actor": b"\xff"}, "UTF-8"),
        ({"q": "a " * 21}, "q: more than 20 words"),
    ],
)
def test_bad_input_is_named(reader, query, message):
    status, said = reader.refusal("events", **query)
    assert status == 400
    assert message in said


@pytest.mark.parametrize(
    ("table", "key", "ops"),
    [
        ("orders", '{"id": 1}', "insert update"),
        ("hr.orders", "1", "insert"),
        ("orders", "9007199254740993", "insert"),
        ("codes", '"007"', "insert update"),
        ("lines", '{"order_id": 1, "sku": "7"}', "insert delete"),
        ("baskets", "2", "insert update update truncate"),
        ("carts", '{"id": 1}', "insert update insert truncate"),
        ("orders", "404", ""),
    ],
)
def test_history_is_that_of_the_extension(reader, shop, table, key, ops):
    events = reader.events("history", table=table, key=key, limit=1)
    assert [event["op"] for event in events] == ops.split()
    assert [event["id"] for event in events] == shop.column(
        "SELECT id::text FROM audit.history(%s::text, %s::jsonb)", [table, key]
    )
    assert reader.events("history", table=table, key=key, order="newest", limit=2) == events[::-1]


def test_history_says_what_it_needs(reader):
    assert reader.refusal("history", table="orders") == (400, "key: missing")
    assert reader.status("history", table="nowhere", key=1) == 404
    assert "without a key" in reader.refusal("history", table="keyless", key=1)[1]
    assert '{"sku":…,"order_id":…}' in reader.refusal("history", table="lines", key=1)[1]


def test_history_of_random_changes(database, store, serve):
    choose = random.Random(9)
    statements = [
        "INSERT INTO t VALUES ({0}, 0) ON CONFLICT DO NOTHING",
        "UPDATE t SET n = n + 1 WHERE id = {0}",
        "UPDATE t SET id = {1} WHERE id = {0} AND NOT EXISTS (SELECT FROM t WHERE id = {1})",
        "DELETE FROM t WHERE id = {0}",
        "TRUNCATE t",
    ]
    script = [
        statement.format(choose.randrange(12), choose.randrange(12))
        for statement in choose.choices(statements, [20, 15, 50, 10, 1], k=400)
    ]
    database.execute("CREATE TABLE t (id int PRIMARY KEY, n int); SELECT audit.enable('t')")
    database.execute(";".join(script))
    outbox = serve(outbox_config(database))
    copy_to_store(outbox, store[0])
    for client in (Client(outbox), Client(serve(store[1]))):
        for key in range(12):
            expected = database.column(f"SELECT id::text FROM audit.history('t'::text, '{key}')")
            assert client.ids("history", table="t", key=key) == expected != []


def test_transaction(reader):
    first = reader.events(actor="clerk")[-1]
    path = f"transactions/{first['txid']}"
    events = reader.events(path, limit=2)
    assert [event["table"] for event in events] == [
        "orders",
        "orders",
        "lines",
        "lines",
        "salaries",
    ]
    assert reader.events(path, tx_at=first["tx_at"], source="shop") == events
    assert reader.events(txid=first["txid"]) == events[::-1]
    assert reader.events(path, tx_at="2020-01-01") == []
    assert reader.status("transactions/x") == 400


def test_counts(reader, shop):
    counts = reader.get("counts", by="time,table,op", interval="second", actor="support")
    assert [
        (c["time"][:19], c["schema"], c["table"], c["op"], c["count"]) for c in counts["counts"]
    ] == sorted(
        shop.rows(
            """SELECT to_char(at, 'YYYY-MM-DD"T"HH24:MI:SS'), schema_name, table_name, op, count(*)
               FROM audit.changes WHERE actor = 'support' GROUP BY 1, 2, 3, 4"""
        )
    )
    assert counts["total"] == len(ids_where(shop, "actor = 'support'"))
    assert reader.get("counts", actor="clerk") == {
        "counts": [{"op": "insert", "count": 5}],
        "total": 5,
    }
    assert reader.status("counts", by="colour") == 400


def test_export_as_json_lines(reader):
    reply = reader.request("GET", "export", table="orders")
    assert lines_of(reply) == reader.events(table="orders")
    assert '"total":12345678901234567890.123456789012345678' in reply.text
    assert reader.request("GET", "export", source="other").text == ""


def test_export_as_csv(reader):
    text = reader.request(
        "GET", "export", format="CSV", table="public.orders", op="insert,update"
    ).text
    assert text.startswith("\ufeffid,at,")
    update, odd, first = csv.DictReader(io.StringIO(text, newline=""))
    assert update["actor"] == "'=cmd|' /c calc'!A0"
    assert odd["key"] == '{"id":9007199254740993}'
    assert json.loads(odd["new"])["note"] == '"100%"\n<b>Zoë</b>'
    assert "12345678901234567890.123456789012345678" in first["new"]


def test_tables_with_masks_and_coverage(reader):
    tables = {(t["schema"], t["table"]): t for t in reader.get("tables")["tables"]}
    assert len(tables) == 9
    assert ("public", "carts") not in tables
    orders, lines = tables["public", "orders"], tables["public", "lines"]
    assert (orders["key"], orders["mask"], orders["exclude"]) == (["id"], ["card"], ["seen"])
    assert [(p["began_by"], p["ended_with"], p["ended_by"]) for p in lines["coverage"]] == [
        ("postgres", "disabled", "support"),
        ("support", None, None),
    ]
    assert [name for (_, name), table in tables.items() if not table["capturing"]] == ["devices"]
