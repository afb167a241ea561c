"""A table that is made from another's dump has an id of its own, from its first write on."""

import subprocess

import pytest
import trail

from harness import Postgres
from harness.installation import Installation

TENANT = """
CREATE SCHEMA tenant_a;
CREATE TABLE tenant_a.t (id int PRIMARY KEY, v text, card text);
CREATE TABLE tenant_a.p (id int PRIMARY KEY, v text, card text) PARTITION BY RANGE (id);
CREATE TABLE tenant_a.low PARTITION OF tenant_a.p FOR VALUES FROM (0) TO (10);
CREATE TABLE tenant_a.rest PARTITION OF tenant_a.p DEFAULT;
SELECT audit.enable('tenant_a.t', mask => '{card}'), audit.enable('tenant_a.p', mask => '{card}');
"""
SETTINGS = """SELECT to_jsonb(t) - '{schema_name,table_id,relation}'::text[]
              FROM audit.tables AS t WHERE schema_name = %s"""
TRIGGERS = """SELECT count(*) FROM pg_trigger JOIN pg_class AS c ON c.oid = tgrelid
              WHERE relnamespace = %s::regnamespace"""


@pytest.fixture
def tenant(database):
    database.execute(TENANT)
    return database


def script_of(database, *options):
    return database.dump("--schema=tenant_a", *options, format="plain").read_text()


def clone(database, script, name, *options):
    script = script.replace("tenant_a", name)
    database.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", *options, stdin=script)


def assert_ids_differ(database):
    ids = database.column("SELECT table_id FROM audit.tables")
    assert len(ids) == len(set(ids))


def assert_has_own_trail(database, schema):
    last = database.value("SELECT coalesce(max(seq), 0) FROM audit.outbox")
    for table in ("t", "p"):
        name = f"{schema}.{table}"
        database.execute(f"INSERT INTO {name} VALUES (7, '{schema}', 'S3CR3T')")
        history = f"SELECT new_values FROM audit.history('{name}', '7') WHERE op = 'insert'"
        assert database.column(history) == [{"id": 7, "v": schema, "card": "***"}]
        database.execute(f"TRUNCATE {name}")
    assert (
        database.column(
            """SELECT op FROM audit.changes JOIN audit.tables AS t USING (table_id)
           WHERE seq > %s AND t.schema_name = %s AND t.capturing ORDER BY seq""",
            [last, schema],
        )
        == ["insert", "truncate"] * 2
    )
    assert database.value(TRIGGERS, [schema]) == 20
    assert_ids_differ(database)


@pytest.mark.parametrize("options", [[], ["--single-transaction"]])
def test_a_tenant_cloned_through_pg_dump(tenant, options):
    ids = tenant.rows("SELECT table_name, table_id FROM audit.tables")
    clone(tenant, script_of(tenant, "--schema-only"), "tenant_b", *options)
    assert tenant.column(SETTINGS, ["tenant_b"]) == tenant.column(SETTINGS, ["tenant_a"])
    assert [event["action"] for event in trail.schema_events(tenant)] == ["enabled"] * 2
    assert_has_own_trail(tenant, "tenant_b")
    assert_has_own_trail(tenant, "tenant_a")
    assert trail.maintain(tenant) == []
    tenant.execute("DROP SCHEMA tenant_b CASCADE")
    assert tenant.rows("SELECT table_name, table_id FROM audit.tables") == ids
    assert tenant.column(
        "SELECT DISTINCT action FROM audit_internal.schema_log WHERE schema_name = 'tenant_a'"
    ) == ["enabled"]


def test_looking_back_and_undoing_stay_in_the_clone(tenant):
    clone(tenant, script_of(tenant), "tenant_b")
    tenant.execute("INSERT INTO tenant_b.t VALUES (1, 'b'); ")
    tenant.execute("SELECT audit.enable('tenant_b.t', mask => '{}')")
    past = tenant.value("SELECT clock_timestamp()")
    txid = tenant.value("DELETE FROM tenant_b.t RETURNING pg_current_xact_id()::text::bigint")
    as_of = "SELECT id FROM audit.as_of(NULL::{}.t, %s)"
    assert tenant.column(as_of.format("tenant_a"), [past]) == []
    assert tenant.column(as_of.format("tenant_b"), [past]) == [1]
    tenant.execute("SELECT audit.revert(%s, dry_run => false)", [txid])
    assert tenant.column("SELECT id FROM tenant_a.t") == []
    assert tenant.column("SELECT id FROM tenant_b.t") == [1]


def test_a_write_at_any_point_of_the_restore_has_one_event_under_the_clones_id(tenant):
    script = script_of(tenant, "--schema-only", "--table=tenant_a.t").replace("tenant_a", "public")
    write = "INSERT INTO public.t SELECT count(*), NULL, 'S3CR3T' FROM public.t;"
    lines = [
        f"{line} {write} SELECT audit.maintain();" if " TRIGGER tupletrail_" in line else line
        for line in script.splitlines()
    ]
    tenant.psql("\n".join(lines))
    assert tenant.rows(
        """SELECT relation::text, new_values FROM audit.changes JOIN audit.tables USING (table_id)
           WHERE op = 'insert' ORDER BY seq"""
    ) == [("t", {"id": n, "v": None, "card": "***"}) for n in range(10)]


@pytest.mark.parametrize("options", [[], ["--jobs=4"]])
def test_a_schema_restored_beside_its_renamed_self(tenant, options):
    tenant.execute("INSERT INTO tenant_a.p VALUES (1), (11)")
    ids = tenant.column("SELECT table_id FROM audit.tables")
    dump = tenant.dump("--schema=tenant_a")
    tenant.execute("ALTER SCHEMA tenant_a RENAME TO broken")
    tenant.restore(dump, *options)
    assert tenant.column("SELECT table_id FROM audit.tables WHERE schema_name = 'broken'") == ids
    assert tenant.column(SETTINGS, ["tenant_a"]) == tenant.column(SETTINGS, ["broken"])
    assert tenant.value(TRIGGERS, ["tenant_a"]) == 20
    assert_ids_differ(tenant)


@pytest.mark.parametrize("options", [[], ["--schema-only"]])
def test_a_clone_in_a_database_that_was_itself_restored(tenant, empty, options):
    empty.restore(tenant.dump(*options))
    clone(empty, script_of(empty), "tenant_b")
    assert_has_own_trail(empty, "tenant_b")
    assert_has_own_trail(empty, "tenant_a")


def test_a_clone_into_a_schema_under_a_rule(tenant):
    tenant.execute("CREATE SCHEMA tenant_b; SELECT audit.enable_schema('tenant_b')")
    script = script_of(tenant).replace("CREATE SCHEMA tenant_a;", "")
    before, _, after = script.partition("CREATE TRIGGER")
    clone(tenant, f"{before}\nSELECT audit.maintain();\nCREATE TRIGGER{after}", "tenant_b")
    assert_has_own_trail(tenant, "tenant_b")


def test_a_dump_outlives_the_tenant_that_it_was_made_from(tenant):
    script = script_of(tenant)
    tenant.execute("INSERT INTO tenant_a.t VALUES (7, 'a'); DROP SCHEMA tenant_a CASCADE")
    clone(tenant, script, "tenant_b")
    assert_has_own_trail(tenant, "tenant_b")


def test_one_dump_loaded_twice_at_once(tenant, empty, background):
    empty.execute("CREATE EXTENSION tupletrail")
    script = script_of(tenant)
    command = [empty.bin / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", empty.dsn()]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as psql:
        print(f"BEGIN; {script}\n\\echo loaded", file=psql.stdin, flush=True)
        assert "loaded\n" in psql.stdout
        second = background.submit(clone, empty, script, "tenant_b")
        trail.wait_for_a_lock_wait(empty)
        psql.communicate("COMMIT;")
    second.result()
    assert_has_own_trail(empty, "tenant_a")
    assert_has_own_trail(empty, "tenant_b")


def test_a_dump_in_which_two_tables_share_an_id(tenant, empty):
    """As version 0.1.0 left a clone. The log says whose id it is, though the clone comes first."""
    ids = tenant.column("SELECT table_id FROM audit.tables")
    tenant.execute("ALTER EVENT TRIGGER tupletrail_ddl_end DISABLE")
    clone(tenant, script_of(tenant), "a_clone")
    tenant.execute("ALTER EVENT TRIGGER tupletrail_ddl_end ENABLE ALWAYS")
    empty.restore(tenant.dump())
    trail.maintain(tenant)
    for database in (tenant, empty):
        query = "SELECT table_id FROM audit.tables WHERE schema_name = 'tenant_a'"
        assert database.column(query) == ids
        assert_has_own_trail(database, "a_clone")


def test_the_triggers_that_the_first_release_doubled_are_repaired(cleanup):
    postgres = cleanup.enter_context(Postgres(Installation(release="0.1.0")))
    database = postgres.create_database()
    database.execute(TENANT)
    triggers = database.column(
        "SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = 'tenant_a.t'::regclass"
    )
    # What is left on each depends on the order of random ids.
    copies = [f"copy{n}" for n in range(8)]
    for copy in copies:
        database.execute(f"CREATE TABLE {copy} (LIKE tenant_a.t INCLUDING ALL)")
        database.execute(";".join(triggers).replace("tenant_a.t ", f"{copy} "))
    assert database.value(TRIGGERS, ["public"]) > 5 * len(copies)

    postgres.installation.install_checkout()
    database.execute("ALTER EXTENSION tupletrail UPDATE")
    trail.maintain(database)
    assert trail.maintain(database) == []
    for copy in copies:
        database.execute(f"INSERT INTO {copy} VALUES (1, 'a', 'S3CR3T'); TRUNCATE {copy}")
        row = {"id": 1, "v": "a", "card": "***"}
        assert trail.row_events(database, copy) == [("insert", row), ("truncate", None)]
    assert_ids_differ(database)
    assert_has_own_trail(database, "tenant_a")


def replay_triggers(database, table, copy, condition="true"):
    query = f"""SELECT pg_get_triggerdef(oid) FROM pg_trigger
                WHERE tgrelid = '{table}'::regclass AND {condition} ORDER BY oid"""
    for definition in database.column(query):
        database.execute(definition.replace(f" {table} ", f" {copy} "))


def rows_changed(database, schema):
    query = """SELECT new_values ->> 'action' FROM audit.changes
               WHERE schema_name = %s AND op = 'schema' AND new_values ? 'rows_changed'"""
    return database.column(query, [schema])


def test_a_dropped_partition_with_copied_triggers_counts_for_its_own_table(tenant):
    tenant.execute("""
        CREATE SCHEMA b;
        CREATE TABLE b.p (LIKE tenant_a.p INCLUDING ALL) PARTITION BY RANGE (id);
        CREATE TABLE b.low PARTITION OF b.p DEFAULT""")
    for table in ("p", "low"):
        replay_triggers(tenant, f"tenant_a.{table}", f"b.{table}")
    tenant.execute("INSERT INTO b.p VALUES (1)")
    tenant.execute("DROP TABLE b.low")
    assert (rows_changed(tenant, "b"), rows_changed(tenant, "tenant_a")) == (["detached"], [])


@pytest.mark.parametrize("which", ["true", "tgparentid = 0"])
def test_a_copy_of_a_partition_with_its_triggers_can_take_its_place(tenant, which):
    tenant.execute("CREATE TABLE tenant_a.low_new (LIKE tenant_a.low INCLUDING ALL)")
    tenant.execute("SELECT audit.enable('tenant_a.low_new', mask => '{card}')")
    replay_triggers(tenant, "tenant_a.low", "tenant_a.low_new", which)
    tenant.execute("""
        ALTER TABLE tenant_a.p DETACH PARTITION tenant_a.low;
        ALTER TABLE tenant_a.p ATTACH PARTITION tenant_a.low_new FOR VALUES FROM (0) TO (10)""")
    last = tenant.value("SELECT max(seq) FROM audit.outbox")
    tenant.execute("INSERT INTO tenant_a.p VALUES (1); TRUNCATE tenant_a.low_new")
    later = "SELECT table_name, op FROM audit.changes WHERE seq > %s ORDER BY seq"
    assert tenant.rows(later, [last]) == [("p", "insert"), ("p", "schema")]
    assert tenant.value("SELECT bool_and(capturing) FROM audit.tables")
    ends = "SELECT table_name FROM audit.changes WHERE new_values ->> 'action' = 'disabled'"
    assert tenant.column(ends) == ["low_new"]
