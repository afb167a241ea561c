import json
import re

from harness import Postgres, reserve_port, unique_name


def findings(forwarder, level):
    result = forwarder.command("doctor", "--json", check=False)
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["ok"] else 1)
    return {each["check"]: each for each in report["findings"] if each["level"] == level}


def test_a_working_setup_has_only_warnings(forwarder, topic):
    assert set(findings(forwarder, "warning")) == {"superuser", "max_slot_wal_keep_size", "topic"}
    text = forwarder.command("doctor").stdout
    assert f"warning  topic: {topic} has one replica" in text
    assert text.endswith("\n0 problems, 3 warnings\n")


def test_running_its_fixes_makes_a_bare_server_fit(make_forwarder, kafka, topic, cleanup):
    server = cleanup.enter_context(Postgres())
    server.admin.psql(
        """
        ALTER SYSTEM SET wal_level = replica;
        ALTER SYSTEM SET max_replication_slots = 1;
        ALTER SYSTEM SET max_wal_senders = 0;
        CREATE ROLE "Trail" LOGIN;
        """
    )
    server.restart()
    forwarder = make_forwarder({"source": {"postgres": server.admin.dsn(user="Trail")}})
    for expected in [
        {"wal_level", "max_replication_slots", "max_wal_senders", "extension", "replication"},
        {"privileges"},
    ]:
        problems = findings(forwarder, "problem")
        assert set(problems) == expected
        for problem in problems.values():
            server.admin.execute(re.search(r"[Rr]un (.*?;)", problem["fix"])[1])
        server.restart()
    assert findings(forwarder, "problem") == {}
    assert topic not in kafka.topics()
    forwarder.start()
    forwarder.command("status", "--wait-drained")


def test_it_checks_each_tables_topic(shop, make_forwarder, kafka, topic):
    kafka.create_topic(f"{topic}.orders", config={"cleanup.policy": "compact"})
    forwarder = make_forwarder({"kafka": {"topic": topic + ".{table}", "create_topics": False}})
    result = forwarder.command("doctor", check=False)
    assert result.returncode == 1
    assert f"problem  topic: {topic}.orders is compacted" in result.stdout
    assert f"--create --topic {topic}.notes --partitions 3" in result.stdout
    assert "--partitions 1 --config cleanup.policy=compact" in result.stdout


def test_it_notices_an_extension_of_another_version(shop, make_forwarder):
    shop.execute("UPDATE pg_extension SET extversion = '99.0.0' WHERE extname = 'tupletrail'")
    assert findings(make_forwarder(), "problem")["version"]["fix"] == "Upgrade this program."


def test_it_notices_that_pgoutput_is_not_allowed(shop, make_forwarder):
    # A server that is too old to have the setting allows every plugin.
    restricted = shop.rows("SELECT FROM pg_settings WHERE name = 'output_plugin_libraries'")
    if restricted:
        shop.execute(f"ALTER DATABASE {shop.name} SET output_plugin_libraries = test_decoding")
    assert ("output_plugin_libraries" in findings(make_forwarder(), "problem")) == bool(restricted)


def test_it_reports_both_servers_when_neither_answers(shop, make_forwarder):
    password = unique_name("secret")
    forwarder = make_forwarder(
        {
            "source": {"postgres": shop.dsn(port=reserve_port(), password=password)},
            "kafka": {"brokers": [f"127.0.0.1:{reserve_port()}"]},
        }
    )
    problems = findings(forwarder, "problem")
    assert "Connection refused" in problems["postgres"]["detail"]
    assert "Connection refused" in problems["kafka"]["detail"]
    assert password not in str(problems)
