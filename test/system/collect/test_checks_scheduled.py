"""Checks over mirror tables, and users' own queries."""

import psycopg
import pytest
from checking import Shop

from harness.collector import foreign_event, publish
from harness.webhook import Webhook

ORDERS = """
    CREATE TABLE customers (id int PRIMARY KEY, "E'ma{il}" text, city text, note text);
    CREATE TABLE orders (id int PRIMARY KEY, customer int, city text, total numeric,
        day date, unset int);
    CREATE TABLE lines (id int PRIMARY KEY, order_id int, amount numeric);
    SELECT audit.enable_schema('public');
    INSERT INTO customers VALUES (1, 'a', 'Oslo'), (2, 'b', 'Rome'), (3, NULL, NULL),
        (4, NULL, NULL);
    INSERT INTO orders VALUES (1, 1, 'Oslo', 10.10, '2026-01-01'),
        (2, 2, 'Rome', 20.20, '2026-02-01'),
                              (3, NULL, NULL, 0, NULL);
    INSERT INTO lines VALUES (1, 1, 4), (2, 1, 6.1), (3, 2, 20.2);"""
ENDLESS = (
    "WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n FROM r) SELECT n FROM r WHERE n = 0"
)
# It waits for a lock that the test holds, and so takes no processor.
BLOCKED = "SELECT * FROM public.gate"


@pytest.fixture
def shop(make_forwarder, make_collector):
    return Shop(make_forwarder(), make_collector({"mirror": {}}))


def at_once(checks):
    return checks.replace("- {", "- {confirm_after: 0s, ")


def test_each_kind_passes_then_fails(shop):
    shop.open(
        ORDERS,
        """
        - {name: email, table: customers, unique: "E'ma{il}"}
        - {name: count, table: orders, row_count: {min: 3, max: 3}}
        - {name: sum, table: orders, sum: {column: total, max: 30.3}}
        - {name: average, table: orders, average: {column: total, min: 10.1, max: 10.1}}
        - {name: minimum, table: orders, minimum: {column: total, min: 0}}
        - {name: maximum, table: orders, maximum: {column: day, max: 2026-02-01}}
        - {name: nothing, table: orders, maximum: {column: unset, min: 1}}
        - {name: counts, table: orders, agree: {with: lines}}
        - {name: totals, table: orders, agree: {with: lines, sum: {total: amount}, tolerance: 0.5}}
        - {name: adds_up, table: orders,
           agree: {with: lines, by: {id: order_id}, sum: {total: amount}}}
        - {name: customer, table: orders,
           agree: {with: customers, by: {customer: id}, columns: city}}
        - {name: mine, table: orders,
           sql: "SELECT id, total FROM @.orders WHERE total < 0; -- refunds"}
        """.replace("- {", "- {confirm_after: 10ms, "),
    )
    shop.write()
    assert set(shop.run_all("status").values()) == {("passed",)}
    shop.write(
        ann="""UPDATE customers SET "E'ma{il}" = 'b' WHERE id = 3""",
        bob="DELETE FROM customers WHERE id = 1",
        cid="UPDATE orders SET city = 'Pisa' WHERE id = 2",
        dan="""UPDATE orders SET total = -1 WHERE id = 3;
               INSERT INTO orders VALUES (4, NULL, NULL, 5, '2026-02-02')""",
        bystander="UPDATE customers SET note = 'x'; UPDATE orders SET unset = unset",
    )
    assert shop.run_all("status, observed, violations") == {
        "email": ("failed", None, 1),
        "count": ("failed", "4", 1),
        "sum": ("failed", "34.30", 1),
        "average": ("failed", "8.575", 1),
        "minimum": ("failed", "-1", 1),
        "maximum": ("failed", "2026-02-02T00:00:00+00:00", 1),
        "nothing": ("passed", None, 0),
        "counts": ("failed", "4 against 3", 1),
        "totals": ("failed", "34.30 against 30.3", 1),
        "adds_up": ("failed", None, 2),
        "customer": ("failed", None, 2),
        "mine": ("failed", None, 1),
    }
    assert shop.found("email", "actor, key, detail") == [
        ("ann", {"id": 3}, {"values": {"E'ma{il}": "b"}, "rows": 2})
    ]
    assert shop.found("customer", "actor, op, table_name") == [
        ("bob", "delete", "customers"),
        ("cid", "update", "orders"),
    ]
    assert shop.found("adds_up", "actor, key, detail -> 'sum'") == [
        (None, {"id": 3}, 0),
        (None, {"id": 4}, 0),
    ]
    assert shop.found("mine", "actor, detail") == [("dan", {"id": 3, "total": -1})]
    shop.collector.wait_until(
        lambda: shop.collector.metric("tupletrail_check_run_violations") == 13, "the metric"
    )


def test_nobody_is_named_when_the_history_does_not_tell(shop):
    shop.open(
        ORDERS,
        at_once("""
        - {name: city, table: customers, unique: city}
        - {name: match, table: lines, agree: {with: orders, by: {order_id: id}}}
        """),
    )
    shop.write(
        ann="DELETE FROM customers WHERE id = 3",
        bob="UPDATE customers SET city = 'Oslo' WHERE id = 4",
        cid="UPDATE customers SET id = 3 WHERE id = 4; TRUNCATE orders",
    )
    assert shop.run_all("violations") == {"city": (1,), "match": (3,)}
    assert shop.found("city", "event_id") + shop.found("match", "event_id") == [(None,)] * 4


def test_a_mirror_that_cannot_tell_gives_an_error(shop):
    shop.open(
        """CREATE TABLE t (id int PRIMARY KEY, pan text, seen text);
           CREATE TABLE old (id int PRIMARY KEY, v int);
           CREATE TABLE off (id int PRIMARY KEY); INSERT INTO old VALUES (1), (2);
           SELECT audit.enable('t', mask => '{pan}', exclude => '{seen}'),
               audit.enable('old'), audit.enable('off');
           INSERT INTO t VALUES (1, 'a'), (2, 'b'); UPDATE old SET v = 1 WHERE id = 1;
           SELECT audit.disable('off');
           CREATE TABLE wide (id int PRIMARY KEY); SELECT audit.enable('wide');
           INSERT INTO wide VALUES (1), (2); ALTER TABLE wide ADD email text DEFAULT 'x';""",
        at_once("""
        - {name: masked, table: t, unique: pan}
        - {name: excluded, table: t, agree: {with: t, by: {id: seen}}}
        - {name: missing, table: nowhere, row_count: {min: 1}}
        - {name: disabled, table: 'off', row_count: {min: 1}}
        - {name: incomplete, table: old, row_count: {min: 2}}
        - {name: defaulted, table: wide, unique: email}
        """),
    )
    shop.write()
    assert shop.run_all("status || ': ' || message") == {
        "masked": ("error: table public.t: column pan is masked",),
        "excluded": (
            "error: table public.t: column seen is excluded from the events, or does not exist",
        ),
        "missing": ("error: table public.nowhere has no mirror",),
        "disabled": ("error: table public.off: it is no longer audited",),
        "incomplete": (
            "error: table public.old: its mirror is incomplete; run audit.snapshot on it",
        ),
        "defaulted": (
            "error: table public.wide: its mirror is incomplete; run audit.snapshot on it",
        ),
    }
    shop.write(ann="CALL audit.snapshot('old')", bob="CALL audit.snapshot('wide')")
    assert shop.result(shop.request("incomplete"), "status, observed") == ("passed", "2")
    assert shop.store.value("SELECT count(*) FROM trail.violations") == 0
    assert shop.result(shop.request("defaulted"), "status, violations") == ("failed", 1)


def test_half_a_transaction_is_not_a_violation(shop):
    shop.open(
        ORDERS,
        """- {name: c, table: orders, confirm_after: 1ms, agree: {with: customers,
               by: {customer: id}}}""",
    )
    shop.write(ann="INSERT INTO orders VALUES (7, 70), (8, 80)")
    assert shop.result(shop.request("c"), "violations") == (2,)
    # The mirror gets ahead and behind as it would between two looks, while the first one waits.
    mirror = f"{shop.database.name}_public"
    with shop.store.connect(autocommit=False) as blocker:
        blocker.execute(f"LOCK {mirror}.customers")
        run = shop.request("c")
        shop.collector.wait_for(waiting("tupletrail check c"))
        with shop.store.connect(autocommit=False, application_name="writer") as writer:
            writer.pgconn.send_query(
                f"""BEGIN; LOCK {mirror}.customers; INSERT INTO {mirror}.customers VALUES (70);
                    INSERT INTO {mirror}.orders VALUES (9, 90); COMMIT""".encode()
            )
            shop.collector.wait_for(waiting("writer"))
            blocker.rollback()
            while writer.pgconn.get_result():
                pass
    assert shop.result(run, "violations") == (1,)
    assert shop.found("c", "key, repeated") == [({"id": 8}, True)]


def waiting(application, count=1):
    return f"""SELECT count(*) = {count} FROM pg_stat_activity
               WHERE application_name LIKE '{application}' AND wait_event_type = 'Lock'"""


def sql_checks(queries, **options):
    return [
        {"name": name, "sql": sql, "confirm_after": "0s", **options}
        for name, sql in queries.items()
    ]


def outcomes(collector, count):
    collector.wait_for(f"SELECT count(last_run_id) = {count} FROM trail.check_status")
    return dict(
        collector.store.rows(
            "SELECT name, concat_ws(': ', status, message) FROM trail.check_status"
        )
    )


def test_a_query_changes_nothing_and_ends_in_time(make_collector, store):
    store.execute(
        """CREATE TABLE kept AS SELECT 1 AS n; CREATE SEQUENCE counter;
           CREATE TABLE numbers AS SELECT generate_series(1, 20000) AS n;
           CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM kept RETURNING n';
           CREATE FUNCTION disguised() RETURNS int STABLE LANGUAGE plpgsql
               AS 'BEGIN RETURN wipe(); END';
           CREATE VIEW innocent AS SELECT nextval('counter');""",
        user="collector",
    )
    volatile = {
        "function": "SELECT wipe()",
        "view": "TABLE innocent",
        "row_lock": "SELECT * FROM kept FOR UPDATE",
        "lock": "SELECT pg_advisory_lock(1)",
        "setting": "SELECT set_config('transaction_read_only', NULL, true)",
    }
    others = {
        "with": "WITH gone AS (DELETE FROM kept RETURNING n) SELECT * FROM gone",
        "two": "SELECT 1) SELECT 1; COMMIT; DELETE FROM kept; WITH tupletrail_check AS (SELECT 1",
        "into": "SELECT * INTO made FROM kept",
        "disguised": "SELECT disguised()",
        "typo": "SELECT m FROM kept",
        "many": "SELECT n, '{$1}' AS braces FROM numbers",
        "history": "SELECT id FROM trail.history('t', '1') UNION SELECT id FROM trail.changes",
    }
    checks = sql_checks(volatile | others) + sql_checks({"endless": ENDLESS}, timeout="300ms")
    collector = make_collector({"checks": checks})
    collector.start()
    found = outcomes(collector, len(checks))
    for name in volatile:
        assert found[name].startswith("error: the query is not read-only"), name
    assert "data-modifying statement must be at the top level" in found["with"]
    assert "cannot insert multiple commands" in found["two"]
    assert "INTO is not allowed here" in found["into"]
    assert found["disguised"] == "error: cannot execute DELETE in a read-only transaction"
    assert found["typo"].startswith('error: column "m" does not exist')
    assert found["endless"] == "error: cancelled, or slower than its timeout of 0.3 s"
    assert found["many"] == "failed: the query must return no rows; found 20000 violations"
    assert found["history"] == "passed"
    assert store.rows("SELECT n, is_called, to_regclass('made') FROM kept, counter") == [
        (1, False, None)
    ]
    assert store.value("SELECT count(*) FROM trail.violations") == 100

    # Mending those brings others into view, which are not new.
    store.execute(
        "DELETE FROM numbers WHERE n IN (SELECT (detail -> 'n')::int FROM trail.violations)"
    )
    store.value("SELECT trail.request_check_run('many')")
    collector.wait_for("SELECT count(*) = 1 FROM trail.check_runs WHERE violations = 19900")
    assert store.value("SELECT violations FROM trail.checks WHERE name = 'many'") == 20000


def test_slow_runs_hold_up_nothing_and_outlive_their_instance(make_collector, store, kafka, topic):
    store.execute("CREATE TABLE gate (n int)", user="collector")
    checks = sql_checks({f"slow{n}": BLOCKED for n in range(6)} | {"tick": "SELECT WHERE false"})
    checks[-1]["every"] = "1s"
    first, second = (
        make_collector({"checks": [*checks, {"name": "each", "table": "t", "not_null": "v"}]})
        for _ in "12"
    )
    with store.connect(autocommit=False) as blocker:
        blocker.execute("LOCK gate")
        first.start()
        first.wait_for(waiting("tupletrail check slow%", 6))
        second.start()
        publish(kafka, topic, [foreign_event(op="insert", table="t", new={"v": None})])
        first.wait_for("SELECT violations = 1 FROM trail.checks WHERE name = 'each'")
        first.wait_for("SELECT count(*) > 1 FROM trail.check_runs WHERE status = 'passed'")
        again = [store.value("SELECT trail.request_check_run('slow0', 'erp')") for _ in "12"]
        assert again[0] == again[1]
        assert first.stop() == 0
    second.wait_for(f"SELECT finished_at FROM trail.check_runs WHERE id = {again[0]}")
    assert set(outcomes(second, 7).values()) == {"passed", "failed: v must not be null"}
    assert store.rows(
        "SELECT status, requested_by FROM trail.check_runs WHERE check_name = 'slow0' ORDER BY id"
    ) == [("passed", None), ("passed", "erp")]
    with pytest.raises(psycopg.errors.UndefinedObject, match='no check named "other"'):
        store.value("SELECT trail.request_check_run('other')")
    with pytest.raises(psycopg.errors.WrongObjectType, match="has no runs"):
        store.value("SELECT trail.request_check_run('each')")


def test_the_webhook_hears_of_each_trouble_once_and_runs_are_bounded(
    make_collector, store, cleanup
):
    webhook = cleanup.enter_context(Webhook())
    store.execute("CREATE TABLE wrong AS SELECT 1 AS n", user="collector")
    checks = sql_checks({"wrong": "TABLE wrong", "broken": "SELECT 1 / 0"}, every="1s")
    collector = make_collector({"checks": checks, "notify": {"url": webhook.url}})
    collector.start()
    collector.wait_for("SELECT count(*) > 1 FROM trail.violations")
    store.execute(
        """INSERT INTO wrong VALUES (2);
           INSERT INTO trail.check_runs (check_name, status, finished_at)
           SELECT 'broken', 'error', now() FROM generate_series(1, 1500)"""
    )
    collector.wait_for("SELECT count(*) > 4 FROM trail.violations")
    collector.wait_for("SELECT bool_and(announced = 2 OR error_announced) FROM trail.checks")
    collector.wait_for("SELECT count(*) = 1000 FROM trail.check_runs WHERE check_name = 'broken'")
    assert sum(item["violations"] for item in webhook.items("wrong")) == 2
    assert [item["error"] for item in webhook.items("broken")] == ["division by zero"]
    assert store.value("SELECT count(*) FROM trail.check_news") == 0
