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


def contents(connection):
    return [sorted(connection.execute(f"SELECT t::text FROM {name} AS t")) for name in TABLES]


def random_transaction(connection, random):
    with suppress(errors.IntegrityError), connection.transaction():
        for _ in range(random.randint(1, 15)):
            statement = random.choice(STATEMENTS).format(*random.choices(range(1, 8), k=3))
            with suppress(errors.IntegrityError), connection.transaction():
                connection.execute(statement)
        return connection.execute("SELECT pg_current_xact_id()").fetchone()[0]


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SEEDS))
def test_reverting_newest_first_restores_each_copy(database, seed):
    random = Random(seed)
    saved = []
    with database.connect() as connection:
        connection.execute(SCHEMA)
        for _ in range(TRANSACTIONS // 2):
            before = contents(connection)
            txid = random_transaction(connection, random)
            if connection.execute("SELECT FROM audit.changes WHERE txid = %s", [txid]).rowcount:
                saved.append((txid, before))
        assert saved
        for txid, expected in reversed(saved):
            conflicts = "SELECT * FROM audit.revert(%s) WHERE conflict IS NOT NULL"
            assert connection.execute(conflicts, [txid]).fetchall() == []
            connection.execute("SELECT audit.revert(%s, dry_run => false)", [txid])
            assert contents(connection) == expected
