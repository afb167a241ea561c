"""An erasure beside other sessions, other publications and the command line."""

import json

from harness.erasures import dumped, erase

STATE = "SELECT state FROM audit.erasures"


def test_it_warns_of_values_that_are_still_live(trail):
    source = trail.source
    source.execute("INSERT INTO customers VALUES (1, 'Ann')")
    dry_run = "SELECT audit.erase('customers', '1', reason => 'x')"
    assert any("still in table public.customers" in said for said in source.notices(dry_run))
    source.execute("UPDATE customers SET name = NULL")
    assert not any("still in" in said for said in source.notices(dry_run))


def test_it_waits_for_no_writer_and_catches_what_they_commit_later(trail):
    source = trail.source
    with source.connect(autocommit=False) as early, source.connect(autocommit=False) as officer:
        early.execute("INSERT INTO customers VALUES (1, 'GONE')")
        officer.execute("SELECT audit.erase('customers', '1', reason => 'x', dry_run => false)")
        source.execute("SET lock_timeout = '1s'; INSERT INTO customers VALUES (2, 'KEPT')")
        officer.commit()
        source.execute("SELECT audit.maintain()")
        assert source.value(STATE) == "pending"
        early.commit()
    source.execute("SELECT audit.maintain()")
    assert source.value(STATE) == "done"
    names = "SELECT new_values ->> 'name' FROM audit.changes WHERE op = 'insert' ORDER BY seq"
    assert source.column(names) == ["***", "KEPT"]


def test_it_works_beside_a_publication_of_all_tables(trail, kafka, topic):
    source = trail.source
    source.execute("INSERT INTO customers VALUES (1, 'GONE'); DELETE FROM customers")
    source.execute("CREATE PUBLICATION other_tool FOR ALL TABLES")
    trail.forwarder.start()
    trail.forwarder.wait_drained()
    erase(source, "'customers', '1'")
    trail.forwarder.wait_until(lambda: source.value(STATE) == "done", "maintenance")
    assert "GONE" not in dumped(source)
    trail.forwarder.wait_drained()
    ops = [event["op"] for event in kafka.events(topic) if event.get("table") == "customers"]
    assert sorted(ops) == ["delete", "insert", "schema"]


def test_the_commands_take_the_same_arguments(trail):
    source, command = trail.source, trail.forwarder.command
    source.execute("INSERT INTO customers VALUES (1, 'GONE'), (2, 'HELD')")
    assert "placed" in command("hold", "case-9", "--tag", "customer_id=2", "--reason", "x").stdout
    assert command("hold", "--list").stdout.startswith("case-9, since 20")

    scope = ["--table", "Customers", "--column", "name", "--since", "1d", "--reason", "leak"]
    dry_run = command("erase", *scope)
    assert dry_run.stdout.startswith("public.customers: 1 events, and 1 that a hold keeps\nThis")
    assert "the values are still in table" in dry_run.stderr
    assert source.value(STATE) is None
    made = json.loads(command("erase", *scope, "--execute", "--json").stdout)
    assert f"{made['id']}  {source.name}  held\n" in command("erase", "--status").stdout
    command("hold", "case-9", "--release")
    status = command("erase", "--status").stdout
    assert "outbox   done, 2 events blanked\n  store    not checked" in status

    for arguments, complaint in {
        ("erase", "--table", "customers", "--reason", "x"): "say what to erase",
        ("erase", "--table", "customers", "--key", "1"): "give a reason",
        ("erase", "--table", "customers", "--key", "", "--column", "name"): "expected some text",
        ("erase", "--status", "--execute"): "excludes",
        ("hold",): "give either a hold's name or --list",
    }.items():
        assert complaint in command(*arguments, check=False).stderr
