"""A server that cannot be forwarded from gets a message that says what to run."""

from harness import Forwarder, Postgres, unique_name


def refusal(forwarder):
    forwarder.start()
    assert forwarder.wait(30) == 1
    return forwarder.log()


def test_wal_level_is_not_logical(kafka, topic):
    with Postgres(settings={"wal_level": "replica"}) as postgres:
        message = refusal(Forwarder(postgres.create_database(), kafka, topic))
    assert "ALTER SYSTEM SET wal_level" in message
    assert "restart" in message


def test_extension_is_missing(database, make_forwarder):
    database.execute("DROP EXTENSION tupletrail")
    message = refusal(make_forwarder())
    assert "CREATE EXTENSION tupletrail" in message
    assert database.name in message


def test_role_lacks_replication(database, make_forwarder):
    role = unique_name("unreplicated")
    database.execute(f"CREATE ROLE {role} LOGIN; SELECT audit.allow('{role}', 'forward')")
    message = refusal(make_forwarder({"source": {"postgres": database.dsn(user=role)}}))
    assert f"ALTER ROLE {role} REPLICATION" in message


def test_role_is_not_allowed_to_forward(database, make_forwarder):
    role = unique_name("unallowed")
    database.execute(f"CREATE ROLE {role} LOGIN REPLICATION")
    message = refusal(make_forwarder({"source": {"postgres": database.dsn(user=role)}}))
    assert f"audit.allow('{role}', 'forward')" in message


def test_it_would_become_the_synchronous_standby(kafka, topic):
    settings = {"synchronous_standby_names": "*", "synchronous_commit": "local"}
    with Postgres(settings=settings) as postgres:
        message = refusal(Forwarder(postgres.create_database(), kafka, topic))
    assert "synchronous_standby_names" in message
