"""Random transactions on tables full of cascades, unique indexes and triggers are all undone.

REPLAY_SEED, REPLAY_SEEDS and REPLAY_TRANSACTIONS apply as in test_replay.py.
"""

from contextlib import suppress
from random import Random

import pytest
from psycopg import errors
from test_replay import FIRST_SEED, SEEDS, TRANSACTIONS

TABLES = ("shops", "items", "staff", "notes")
SCHEMA = """
CREATE TABLE shops (id int PRIMARY KEY, place int UNIQUE, stock int NOT NULL DEFAULT 0);
CREATE TABLE items (id int PRIMARY KEY, place int UNIQUE,
                    shop int REFERENCES shops ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE staff (id int PRIMARY KEY, place int UNIQUE,
                    shop int REFERENCES shops ON DELETE SET NULL ON UPDATE CASCADE,
                    boss int REFERENCES staff DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE notes (place int, item int REFERENCES items);
CREATE FUNCTION count_stock() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE shops SET stock = stock + CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END
    WHERE id = coalesce(NEW.shop, OLD.shop);
    RETURN NULL;
END $$;
CREATE TRIGGER count_stock AFTER INSERT OR DELETE ON items
    FOR EACH ROW EXECUTE FUNCTION count_stock();
SELECT audit.enable_schema('public');
"""
STATEMENTS = [
    *["INSERT INTO shops VALUES ({}, {})"] * 3,
    *["INSERT INTO items VALUES ({}, {}, {})"] * 4,
    *["INSERT INTO staff VALUES ({}, {}, {})"] * 2,
    "INSERT INTO notes VALUES ({}, {})",
    "UPDATE notes SET place = {} WHERE item > {}",
    "DELETE FROM notes WHERE item < {}",
    "UPDATE staff SET boss = (SELECT max(id) FROM staff) WHERE id = {}",
    "UPDATE items SET shop = {} WHERE id > {}",
    *[
        statement.replace("TABLE", table)
        for table in TABLES[:3]
        for statement in (
            "UPDATE TABLE SET place = {} WHERE id = {}",
            "UPDATE TABLE SET place = place + 1 WHERE id > {}",
            "UPDATE TABLE SET id = {} WHERE id = {}",
            "DELETE FROM TABLE WHERE id = {}",
        )
    ],
]


# Each table needs the next, so rows come and go only together.
CYCLIC_TABLES = ("teams", "people", "desks")
CYCLIC_SCHEMA = """
CREATE TABLE teams (id int PRIMARY KEY, place int UNIQUE, boss int NOT NULL);
CREATE TABLE people (id int PRIMARY KEY, place int UNIQUE,
                     team int NOT NULL REFERENCES teams ON DELETE CASCADE ON UPDATE CASCADE,
                     mentor int REFERENCES people ON DELETE SET NULL, desk int);
CREATE TABLE desks (id int PRIMARY KEY, place int UNIQUE, team int REFERENCES teams {action});
ALTER TABLE teams ADD FOREIGN KEY (boss) REFERENCES people {action};
ALTER TABLE people ADD FOREIGN KEY (desk) REFERENCES desks ON DELETE SET NULL;
SELECT audit.enable_schema('public');
"""
CYCLIC_STATEMENTS = [
    *[
        """WITH team AS (INSERT INTO teams VALUES ({0}, {2}, {1}))
           INSERT INTO people VALUES ({1}, {2}, {0})"""
    ]
    * 4,
    """WITH team AS (INSERT INTO teams VALUES ({0}, NULL, {1})),
            desk AS (INSERT INTO desks VALUES ({2}, NULL, {0}))
       INSERT INTO people VALUES ({1}, NULL, {0}, {1}, {2})""",
    """WITH team AS (UPDATE teams SET boss = {1} WHERE boss = {0})
       UPDATE people SET id = {1} WHERE id = {0}""",
    """WITH desk AS (DELETE FROM desks WHERE team = {0}) DELETE FROM teams WHERE id = {0}""",
    "INSERT INTO people VALUES ({}, {}, {})",
    "INSERT INTO desks VALUES ({}, {}, {})",
    "UPDATE teams SET boss = {} WHERE id = {}",
    "UPDATE people SET mentor = {} WHERE id > {}",
    "UPDATE people SET desk = {} WHERE id > {}",
    "UPDATE people SET team = {} WHERE id = {}",
    "DELETE FROM teams WHERE id > {}",
    *[
        statement.replace("TABLE", table)
        for table in CYCLIC_TABLES
        for statement in (
            "UPDATE TABLE SET place = {} WHERE id = {}",
            "UPDATE TABLE SET id = {} WHERE id = {}",
            "DELETE FROM TABLE WHERE id = {}",
        )
    ],
]
ACTIONS = ("", "ON DELETE CASCADE", "ON DELETE RESTRICT")


def contents(connection, tables):
    return [sorted(connection.execute(f"SELECT t::text FROM {name} AS t")) for name in tables]


def random_transaction(connection, random, statements):
    with suppress(errors.IntegrityError), connection.transaction():
        for _ in range(random.randint(1, 15)):
            statement = random.choice(statements).format(*random.choices(range(1, 8), k=3))
            with suppress(errors.IntegrityError), connection.transaction():
                connection.execute(statement)
        return connection.execute("SELECT pg_current_xact_id()").fetchone()[0]


def revert_random_transactions(database, seed, schema, tables, statements, count):
    random = Random(seed)
    saved = []
    with database.connect() as connection:
        connection.execute(schema)
        for _ in range(count):
            before = contents(connection, tables)
            txid = random_transaction(connection, random, statements)
            if connection.execute("SELECT FROM audit.changes WHERE txid = %s", [txid]).rowcount:
                saved.append((txid, before))
        assert saved
        for txid, expected in reversed(saved):
            conflicts = "SELECT * FROM audit.revert(%s) WHERE conflict IS NOT NULL"
            assert connection.execute(conflicts, [txid]).fetchall() == []
            connection.execute("SELECT audit.revert(%s, dry_run => false)", [txid])
            assert contents(connection, tables) == expected


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SEEDS))
def test_reverting_newest_first_restores_each_copy(database, seed):
    revert_random_transactions(database, seed, SCHEMA, TABLES, STATEMENTS, TRANSACTIONS // 2)


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SEEDS))
def test_reverting_restores_rows_that_need_each_other(database, seed):
    schema = CYCLIC_SCHEMA.format(action=ACTIONS[seed % len(ACTIONS)])
    revert_random_transactions(
        database, seed, schema, CYCLIC_TABLES, CYCLIC_STATEMENTS, TRANSACTIONS // 2
    )
