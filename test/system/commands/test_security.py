"""TLS and SASL to Kafka, and TLS to PostgreSQL."""

import pytest

from harness import Postgres, certificates
from harness.broker import PASSWORDS
from harness.tools import new_librdkafka

VERBOSE = {"log": {"level": "debug"}}


def with_properties(properties):
    return VERBOSE | {"kafka": {"properties": properties}}


def check_whole_path(forwarder, database, secret="no secret"):
    """Every command works, and none of them prints the secret."""
    database.execute("CREATE TABLE t (id int PRIMARY KEY); SELECT audit.enable('t')")
    database.execute("INSERT INTO t VALUES (7)")
    forwarder.start()
    results = [
        forwarder.command("status", "--wait-drained", "--timeout", "90s"),
        forwarder.command("doctor"),
        forwarder.command("tail", "--from", "beginning", "--table", "t", "--count", "2"),
        forwarder.command("replay", "--topic", f"{forwarder.topic}.again"),
    ]
    printed = forwarder.log() + "".join(result.stdout + result.stderr for result in results)
    assert "insert public.t id=7" in printed
    assert secret not in printed
    return printed


def refusal(forwarder):
    result = forwarder.command("doctor", check=False)
    assert result.returncode == 1
    return result.stdout + result.stderr


def test_tls_with_a_client_certificate(database, make_forwarder):
    files = certificates()
    properties = {
        "ssl.certificate.location": str(files.client_certificate),
        "ssl.key.pem": files.client_key.read_text(),
    }
    forwarder = make_forwarder(with_properties(properties), listener="SSL")
    check_whole_path(forwarder, database, properties["ssl.key.pem"].splitlines()[1])


def test_plain_over_tls_with_the_password_from_the_environment(database, make_forwarder):
    forwarder = make_forwarder(
        with_properties({"sasl.password": "${KAFKA_PASSWORD}"}),
        listener="SASL_SSL",
        env={"KAFKA_PASSWORD": PASSWORDS["admin"]},
    )
    check_whole_path(forwarder, database, PASSWORDS["admin"])


@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_scram_with_a_new_librdkafka(database, make_forwarder, mechanism):
    forwarder = make_forwarder(
        with_properties({"sasl.mechanism": mechanism}),
        listener="SASL_SSL",
        env={"LD_PRELOAD": new_librdkafka()},
    )
    assert "librdkafka 2.14.1" in check_whole_path(forwarder, database, PASSWORDS["admin"])


def test_scram_with_the_systems_librdkafka_works_or_names_the_version(make_forwarder):
    forwarder = make_forwarder(
        with_properties({"sasl.mechanism": "SCRAM-SHA-256"}), listener="SASL_SSL"
    )
    result = forwarder.command("doctor", check=False)
    assert ("needs librdkafka 2.6.1 or later" in result.stdout) == (result.returncode == 1)


def test_a_wrong_password_is_named_but_not_shown(make_forwarder):
    forwarder = make_forwarder(with_properties({"sasl.password": "hunter2"}), listener="SASL_SSL")
    printed = refusal(forwarder)
    assert "Authentication failed" in printed
    assert "hunter2" not in printed


def test_a_broker_that_is_not_trusted_is_refused(make_forwarder):
    properties = {"ssl.ca.location": str(certificates().client_certificate)}
    forwarder = make_forwarder(with_properties(properties), listener="SSL")
    assert "certificate verify failed" in refusal(forwarder)


def test_tls_and_a_password_to_postgres(make_forwarder, cleanup):
    server = cleanup.enter_context(Postgres(tls=True))
    database = server.create_database()
    database.execute("CREATE ROLE trail LOGIN REPLICATION PASSWORD 'hunter2'")
    database.execute("SELECT audit.allow('trail', 'forward')")
    server.require("hostssl all trail all scram-sha-256\nhost all trail all reject")

    def connecting(**options):
        own = {"sslmode": "verify-full", "sslrootcert": str(certificates().authority)}
        dsn = database.dsn(**{"user": "trail", "password": "hunter2", **own, **options})
        return make_forwarder(VERBOSE | {"source": {"postgres": dsn}})

    assert "the connection uses TLS" in check_whole_path(connecting(), database, "hunter2")
    untrusted = connecting(sslrootcert=str(certificates().client_certificate))
    assert "certificate verify failed" in refusal(untrusted)
    wrong = refusal(connecting(password="hunter3"))
    assert "password authentication failed" in wrong
    assert "hunter3" not in wrong
