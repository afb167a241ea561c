"""SASL OAUTHBEARER against a broker that ends each session when its token expires."""

import pytest
from test_security import VERBOSE, check_whole_path, refusal

from harness import unique_name
from harness.identity import CLIENT_ID, CLIENT_SECRET, IdentityProvider, unsigned_jwt


@pytest.fixture
def with_oauth(kafka):
    def config(**oauth):
        section = {"brokers": kafka.addresses("SASL_PLAINTEXT"), "oauth": oauth}
        section["properties"] = {"security.protocol": "sasl_plaintext"}
        return VERBOSE | {"kafka": section}

    return config


def test_client_credentials_are_renewed(
    database, store, make_forwarder, make_collector, with_oauth, cleanup
):
    provider = cleanup.enter_context(IdentityProvider(seconds=8))
    config = with_oauth(
        token_url=f"{provider.url}/token",
        client_id=CLIENT_ID,
        client_secret=CLIENT_SECRET,
        scope="kafka write",
        extensions={"logicalCluster": "lkc-1"},
    )
    forwarder, collector = make_forwarder(config), make_collector(config)
    printed = check_whole_path(forwarder, database, "s3cret")
    assert "eyJ" not in printed
    assert provider.granted[0] == {"grant_type": "client_credentials", "scope": "kafka write"}

    collector.start()
    collector.wait_for("SELECT count(*) FROM trail.events")
    # Two programs ask at most every four seconds each, so their first tokens are then past.
    goal = len(provider.granted) + 5
    forwarder.wait_until(lambda: len(provider.granted) >= goal, "further tokens")
    database.execute("INSERT INTO t VALUES (8)")
    collector.wait_for("""SELECT count(*) FROM trail.events WHERE key = '{"id": 8}'""")


@pytest.mark.parametrize("key", ["token_file", "token_command"])
def test_a_token_from_a_file_or_a_command(database, make_forwarder, with_oauth, tmp_path, key):
    file = tmp_path / "a token; with $igns"
    file.write_text(f"\ufeff{unsigned_jwt(-5)}\r\n")
    forwarder = make_forwarder(
        with_oauth(**{key: str(file) if key == "token_file" else ["cat", str(file)]})
    )
    assert "gives a token that expired at 20" in refusal(forwarder)
    file.write_text(f"\ufeff{unsigned_jwt(600)}\r\n")
    check_whole_path(forwarder, database, "eyJ")


def test_a_failure_names_its_cause(make_forwarder, with_oauth, cleanup):
    provider = cleanup.enter_context(IdentityProvider(seconds=8))
    wrong = with_oauth(token_url=provider.url, client_id=CLIENT_ID, client_secret="wrong")
    assert "answered with status 401 invalid_client" in refusal(make_forwarder(wrong))
    for oauth, complaint in [
        ({"token_file": "a", "token_command": ["b"]}, "expected one of token_url"),
        ({"token_url": provider.url, "client_id": "a"}, "client_secret"),
        ({"token_command": "get-token --now"}, "a list such as"),
        ({"token_file": "a", "extensions": {"a b": "c"}}, "ASCII letters"),
    ]:
        assert complaint in refusal_of_file(make_forwarder(with_oauth(**oauth)))
    without = {"kafka": {"properties": {"sasl.mechanism": "OAUTHBEARER"}}}
    assert "needs kafka.oauth" in refusal_of_file(make_forwarder(without))


def refusal_of_file(forwarder):
    result = forwarder.command("doctor", check=False)
    assert result.returncode == 2
    return result.stderr


def test_a_brokers_policy_is_named(database, make_forwarder):
    forwarder = make_forwarder(
        {"kafka": {"partitions": 10_000, "topic": unique_name("audit.wide")}}
    )
    database.execute("CREATE TABLE t (id int PRIMARY KEY); SELECT audit.enable('t')")
    forwarder.start()
    line = forwarder.wait_for_log("the cluster's policy refuses")
    assert "10000 partitions" in line
    assert "cleanup.policy=delete" in line
