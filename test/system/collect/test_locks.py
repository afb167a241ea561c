"""No advisory lock that an ordinary role takes holds up a forwarder or a collector."""

import psycopg
import pytest

from harness import wait_until
from harness.collector import foreign_event, publish
from harness.pipeline import ROLE, create_role
from harness.workspace import unique_name

LEADS = "SELECT audit_internal.try_to_lead('shop')"
FIXED_KEY = "SELECT pg_advisory_lock(%s, hashtext(%s))"
ADVISORY_KEYS = """SELECT classid::int, objid::int FROM pg_locks
    WHERE locktype = 'advisory' AND objsubid = 2 AND mode = 'ExclusiveLock'
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
TABLE = "CREATE TABLE t (id int PRIMARY KEY); SELECT audit.enable('t'); INSERT INTO t VALUES (1);"


@pytest.fixture
def clerk(postgres):
    name = unique_name("clerk")
    postgres.admin.execute(f"CREATE ROLE {name} LOGIN")
    return name


@pytest.fixture
def released(postgres, database):
    """`database`, with extension 0.1.0."""
    postgres.installation.add_script_of("0.1.0")
    database.execute("DROP EXTENSION tupletrail CASCADE")
    database.execute("CREATE EXTENSION tupletrail VERSION '0.1.0'")
    return database


def restart_with_its_keys_taken(daemon, database, session):
    keys = database.rows(ADVISORY_KEYS)
    assert keys
    daemon.kill()
    for key in keys:
        session.execute("SELECT pg_advisory_lock(%s::int, %s::int)", key)
    daemon.start()


def test_a_forwarder_works_whatever_another_role_locks(postgres, database, make_forwarder, clerk):
    create_role(postgres)
    forwarder = make_forwarder({"source": {"postgres": database.dsn(user=ROLE)}})
    database.psql(f"{TABLE} SELECT audit.allow('{ROLE}', 'forward')")
    with database.connect(user=clerk) as session:
        for kind in (1953788977, 1953788978):
            session.execute(FIXED_KEY, [kind, forwarder.forwarder_name])
        forwarder.start()
        forwarder.wait_drained()
        assert database.value("SELECT audit_internal.leader_pid(%s)", [forwarder.forwarder_name])
        restart_with_its_keys_taken(forwarder, database, session)
        database.execute("INSERT INTO t VALUES (2)")
        forwarder.wait_drained()


def test_the_lead_ends_with_the_session_or_its_locks(database):
    with database.connect() as first, database.connect() as second:
        assert first.execute(LEADS).fetchone() == (True,)
        assert second.execute(LEADS).fetchone() == (False,)
        with pytest.raises(psycopg.errors.ObjectInUse):
            second.execute("SELECT audit.drop_forwarder('shop')")
        first.execute("DISCARD ALL")  # as a pooler does
        assert second.execute(LEADS).fetchone() == (True,)
        assert database.value("SELECT audit_internal.leader_pid('shop')") == second.info.backend_pid
    wait_until(lambda: database.value(LEADS), "the lead to be free")


def test_a_leader_keeps_the_lead_through_the_update_of_the_extension(released):
    with released.connect() as leader:
        assert leader.execute(LEADS).fetchone() == (True,)
        released.execute("ALTER EXTENSION tupletrail UPDATE")
        assert released.value(LEADS) is False
    wait_until(lambda: released.value(LEADS), "the lead to be free")


@pytest.mark.parametrize("kind", [1953788977, 1953788978], ids=["lead", "sessions"])
def test_with_the_released_extension_the_holder_is_named(released, make_forwarder, clerk, kind):
    forwarder = make_forwarder()
    released.psql(TABLE)
    with released.connect(user=clerk) as session:
        session.execute(FIXED_KEY, [kind, forwarder.forwarder_name])
        forwarder.start()
        forwarder.wait_for_log(rf"role {clerk} \(pid {session.info.backend_pid}, .* holds")
    forwarder.wait_drained()


def test_collectors_work_whatever_another_role_locks(store, kafka, topic, make_collector, clerk):
    collector = make_collector({"mirror": {}})

    def follows(count):
        publish(kafka, topic, [foreign_event()])
        collector.wait_for(f"SELECT revision >= {count} FROM trail.cursors WHERE name = 'mirror'")

    with store.connect(user=clerk) as session:
        session.execute("""
            SELECT pg_advisory_lock(hashtext('tupletrail'), n) FROM generate_series(0, 1) AS n;
            SELECT pg_advisory_lock(hashtext('tupletrail duty'), hashtext('mirror'));
            SELECT pg_advisory_lock(hashtext('trail_api'), 0);
            SELECT pg_advisory_lock((x'7472'::bigint << 48) + n) FROM generate_series(-2, 5) AS n
            """)
        collector.start()
        follows(1)
        collector.command("token", "issue", "support", "--role", "reader")
        assert store.value("SELECT trail.leader_pid()")

        keys = [key for key in store.rows(ADVISORY_KEYS) if key[1] not in (0, 1)]
        assert collector.stop() == 0
        for key in keys:
            session.execute("SELECT pg_advisory_lock(%s::int, %s::int)", key)
        assert store.value("SELECT trail.leader_pid()") is None
        collector.start()
        follows(2)

        # The feed still waits for a writer that had to announce a lower number.
        with store.connect(autocommit=False) as slow:
            slow.execute("SELECT trail.begin_writing(), nextval('trail.revisions')")
            assert store.value("SELECT trail.committed_revision()") == 0


def test_collectors_that_start_together_make_one_store_and_elect_one(store, make_collector):
    collectors = [make_collector() for _ in range(3)]
    for collector in collectors:
        collector.start()

    def leaders():
        return sum(each.metric("tupletrail_collector_leader") for each in collectors)

    for collector in collectors:
        collector.wait_ready()
    assert wait_until(leaders, "a leader") == 1
    logs = "".join(each.log() for each in collectors)
    assert logs.count("migrated the store") == 1
    assert "already exists" not in logs
    assert "deadlock" not in logs
