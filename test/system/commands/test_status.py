import json
from datetime import timedelta

import psycopg
import pytest
from psycopg.rows import dict_row

from harness import unique_name, wait_until


def status(database, kind, **options):
    with database.connect(**options) as connection:
        cursor = connection.cursor(row_factory=dict_row)
        return cursor.execute("SELECT * FROM audit.status('0') WHERE kind = %s", [kind]).fetchall()


def states(database, kind):
    return [(row["name"], row["state"]) for row in status(database, kind)]


def register(database, name):
    database.execute("SELECT audit_internal.register_forwarder(%s)", [name])


def test_an_unused_extension_says_what_to_do(database):
    assert database.rows("SELECT kind, state, hint FROM audit.status()") == [
        ("outbox", "empty", "No table is audited yet. Call audit.enable."),
        ("retention", "off", None),
    ]


def test_only_allowed_roles_may_ask(shop):
    role = unique_name("reader")
    shop.execute(f"CREATE ROLE {role} LOGIN")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        status(shop, "outbox", user=role)
    shop.execute("SELECT audit.allow(%s, 'read')", [role])
    assert status(shop, "outbox", user=role)[0]["bytes"] > 0


def test_the_backlog_is_found_past_a_gap_in_seq(shop):
    register(shop, "slow")
    move = "UPDATE audit_internal.forwarders SET watermark = (SELECT max(seq) FROM audit.outbox)"
    shop.execute(move)
    shop.execute("SELECT setval('audit_internal.event_seq', 5000000000)")
    assert states(shop, "forwarder") == [("slow", "current")]
    shop.execute("INSERT INTO orders (id) VALUES (1)")
    shop.execute("UPDATE audit.outbox SET at = at - interval '3 hours' WHERE op = 'i'")
    shop.execute("INSERT INTO orders (id) VALUES (2)")
    [row] = status(shop, "forwarder")
    assert row["state"] == "behind"
    assert timedelta(hours=3) < row["age"] < timedelta(hours=4)


def test_it_reads_only_the_start_of_a_backlog(shop):
    register(shop, "slow")
    shop.execute("INSERT INTO orders (id) SELECT generate_series(1, 200000)")
    shop.execute("SELECT audit.maintain()")
    with shop.connect(autocommit=False) as connection:
        connection.execute("SELECT audit.status()")
        [(rows_read,)] = connection.execute(
            "SELECT sum(pg_stat_get_xact_tuples_returned(relation)"
            " + pg_stat_get_xact_tuples_fetched(relation)) FROM audit.segments"
        )
    assert 0 < rows_read < 30000


def test_it_names_what_blocks_the_watermark_in_any_database(shop, postgres, cleanup):
    register(shop, "slow")
    gid = unique_name("gid")
    with postgres.admin.connect() as preparer:
        preparer.execute(f"BEGIN; SELECT pg_current_xact_id(); PREPARE TRANSACTION '{gid}'")
    cleanup.callback(postgres.admin.execute, f"ROLLBACK PREPARED '{gid}'")
    writer = cleanup.enter_context(postgres.admin.connect(application_name="batch"))
    writer.execute("BEGIN; SELECT pg_current_xact_id(), 'a secret'")
    reader = cleanup.enter_context(shop.connect())
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")

    blockers = {row["name"]: row for row in status(shop, "blocker")}
    assert f"ROLLBACK PREPARED '{gid}'" in blockers[f"prepared {gid}"]["hint"]
    assert blockers[f"pid {writer.info.backend_pid}"]["detail"] == (
        "transaction of postgres in database postgres (application 'batch') is open"
    )
    assert f"pid {reader.info.backend_pid}" not in blockers
    assert "a secret" not in str(blockers)


def test_it_names_what_blocks_retention(shop, cleanup):
    register(shop, "slow")
    shop.execute("SELECT audit.configure(retention => '1 second', segment_span => '1 second')")
    wait_until(
        lambda: (
            shop.rows("SELECT audit.maintain()") is not None
            and states(shop, "retention") == [(None, "blocked")]
        ),
        "a segment to expire",
    )
    assert "wait for forwarder slow" in status(shop, "retention")[0]["detail"]

    shop.execute("SELECT audit.drop_forwarder('slow')")
    reader = cleanup.enter_context(shop.connect())
    reader.execute("BEGIN; SELECT count(*) FROM audit.changes")
    assert states(shop, "retention") == [(None, "due")]
    assert (f"pid {reader.info.backend_pid}", "retention") in states(shop, "blocker")

    reader.execute("PREPARE TRANSACTION 'reader'")
    cleanup.callback(shop.execute, "ROLLBACK PREPARED 'reader'")
    assert ("prepared reader", "retention") in states(shop, "blocker")


def test_it_follows_a_slot_through_its_states(shop, forwarder):
    name = forwarder.forwarder_name

    def wait_for(state):
        wait_until(lambda: states(shop, "slot") == [(name, state)], f"the slot to be {state}")

    wait_for("active")
    forwarder.stop()
    wait_for("inactive")
    before = status(shop, "slot")[0]["bytes"]
    shop.execute("INSERT INTO orders (id) SELECT generate_series(1, 1000)")
    assert status(shop, "slot")[0]["bytes"] > before + 100_000
    shop.execute("DELETE FROM audit_internal.forwarders")
    wait_for("orphaned")
    register(shop, name)
    shop.execute("SELECT pg_drop_replication_slot(%s)", [forwarder.slot])
    wait_for("missing")


def test_wait_drained_ends_when_kafka_has_everything(shop, make_forwarder, kafka, topic):
    forwarder = make_forwarder()
    shop.execute("INSERT INTO orders (id) SELECT generate_series(1, 500)")
    early = forwarder.command("status", "--wait-drained", "--timeout", "200 ms", check=False)
    assert early.returncode == 1
    assert "has not published up to seq" in early.stderr
    assert "has never run here" in early.stdout

    forwarder.start()
    report = json.loads(forwarder.command("status", "--wait-drained", "--json").stdout)
    assert (report["source"], report["drained"]) == (shop.name, True)
    [row] = [row for row in report["status"] if row["kind"] == "forwarder"]
    assert (row["state"], row["age_seconds"]) == ("current", 0)
    held = [record.json()["op"] for record in kafka.records(topic, "read_uncommitted")]
    assert held.count("insert") == 500


def test_the_command_says_what_to_run(shop, make_forwarder, postgres):
    role = unique_name("Nobody")
    shop.execute(f'CREATE ROLE "{role}" LOGIN')
    for dsn, advice in [
        (postgres.admin.dsn(), "CREATE EXTENSION tupletrail;"),
        (shop.dsn(user=role), f"""SELECT audit.allow('"{role}"', 'forward');"""),
    ]:
        result = make_forwarder({"source": {"postgres": dsn}}).command("status", check=False)
        assert result.returncode == 1
        assert advice in result.stderr
