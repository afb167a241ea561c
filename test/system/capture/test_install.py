"""CREATE EXTENSION opens nothing that another tool has closed, and says what dumps will need."""

import pytest
from psycopg import errors

CREATE = "CREATE EXTENSION tupletrail"
IS_OPEN = "SELECT has_schema_privilege('public', 'audit', 'USAGE')"
FUNCTION = "CREATE FUNCTION audit.purge() RETURNS int LANGUAGE sql SECURITY DEFINER RETURN 1"


@pytest.fixture
def other(postgres):
    created = postgres.create_database(extension=False)
    yield created
    postgres.drop_database(created)


@pytest.mark.parametrize("row_security", ["on", "off"])
@pytest.mark.parametrize(
    ("content", "named"),
    [
        (f"CREATE TABLE audit.log (); {FUNCTION}", "function audit.purge()"),
        ("CREATE TABLE audit.log (); GRANT SELECT ON audit.log TO PUBLIC", "table audit.log"),
    ],
)
def test_a_closed_schema_that_is_in_use_is_refused(empty, content, named, row_security):
    empty.execute(f"CREATE SCHEMA audit; {content}")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="closed to PUBLIC") as refusal:
        empty.execute(f"SET row_security = {row_security}; {CREATE}")
    assert refusal.value.diag.message_detail.endswith(f"such as {named}.")
    assert not empty.value(IS_OPEN)


def test_an_empty_schema_is_opened(empty):
    empty.execute("CREATE SCHEMA audit")
    empty.execute(CREATE)
    assert empty.value(IS_OPEN)


def test_a_shared_schema_is_restored_with_its_grants(empty, other):
    empty.execute("CREATE SCHEMA audit; CREATE EXTENSION hstore SCHEMA audit")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="hstore"):
        empty.execute(CREATE)
    empty.execute(
        f"""{FUNCTION}; REVOKE ALL ON FUNCTION audit.purge FROM PUBLIC;
            GRANT USAGE ON SCHEMA audit TO PUBLIC; GRANT CREATE ON SCHEMA audit TO pg_monitor"""
    )
    empty.execute(CREATE)
    other.restore(empty.dump())
    assert other.value(IS_OPEN)
    assert other.value("SELECT has_schema_privilege('pg_monitor', 'audit', 'CREATE')")
    assert not other.value("SELECT has_function_privilege('public', 'audit.purge()', 'EXECUTE')")


def test_the_notice_says_what_dumps_need(empty, other):
    printed = empty.run("psql", "-Xqc", CREATE).stderr
    assert printed.count("NOTICE") == 1
    assert "pg_dump of this database now needs a superuser, or a role with the level" in printed
    assert "Restoring the dump needs a superuser." in printed
    assert "audit.allow('name of the role', 'backup')" in printed
    assert other.run("pg_restore", "--dbname", other.name, empty.dump()).stderr == ""
