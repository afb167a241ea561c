"""ALTER EXTENSION UPDATE from each release gives what a fresh installation has."""

import pytest

from harness.catalog import assert_same, catalog
from harness.installation import RELEASES

UPDATE = "ALTER EXTENSION tupletrail UPDATE"
ROLES = """
SELECT format('CREATE ROLE %I LOGIN', name)
FROM unnest('{may_read,may_manage,may_forward,"May All",by_default}'::text[]) AS name
WHERE to_regrole(quote_ident(name)) IS NULL \\gexec
"""
# What no object of the extension may keep.
DEFAULT_PRIVILEGES = "".join(
    f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO by_default;"
    for kind in ("TABLES", "SEQUENCES", "FUNCTIONS")
)
IN_USE = """
SELECT audit.allow(('may_' || level)::regrole, level), audit.allow('"May All"', level)
FROM unnest('{read,manage,forward}'::text[]) AS level;
CREATE TABLE t (id int PRIMARY KEY, v text, card text);
SELECT audit.enable('t', mask => '{card}');
INSERT INTO t VALUES (1, 'a', 'S3CR3T');
"""


def definitions(database):
    return catalog(database, "^audit(_internal)?$")


@pytest.fixture(params=RELEASES)
def release(request, postgres):
    postgres.installation.add_script_of(request.param)
    return request.param


@pytest.fixture
def make_database(postgres, cleanup):
    postgres.admin.psql(ROLES)

    def make(script=""):
        database = postgres.create_database(extension=False)
        cleanup.callback(postgres.drop_database, database)
        database.psql(script)
        return database

    return make


@pytest.fixture
def old(make_database, release):
    create = f"CREATE EXTENSION tupletrail VERSION '{release}';"
    return make_database(DEFAULT_PRIVILEGES + create + IN_USE)


@pytest.fixture
def fresh(make_database):
    return make_database(DEFAULT_PRIVILEGES + "CREATE EXTENSION tupletrail;" + IN_USE)


def test_the_catalog_is_that_of_a_fresh_installation(old, fresh):
    old.execute(UPDATE)
    assert_same(definitions(old), definitions(fresh))


def test_every_released_function_can_be_called_as_before(old):
    functions = """SELECT oid::regprocedure::text, pg_get_function_arguments(oid),
                          pg_get_function_result(oid)
                   FROM pg_proc WHERE pronamespace::regnamespace::text LIKE 'audit%'"""
    released = set(old.rows(functions))
    old.execute(UPDATE)
    assert not released - set(old.rows(functions))
