"""What tools do around tables, at random, between random writes.

No hidden value is recorded, each change is one event under its own table's id, and as_of is right.
It may refuse only where rows have changed without events.

MIGRATION_SEED is the first seed, MIGRATION_SEEDS their number, MIGRATION_STEPS the length of each.
"""

import os
from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from random import Random

import pytest
from psycopg import errors
from workload import SECRET

FIRST_SEED = int(os.environ.get("MIGRATION_SEED", 1))
SEEDS = int(os.environ.get("MIGRATION_SEEDS", 1 if "MIGRATION_SEED" in os.environ else 3))
STEPS = int(os.environ.get("MIGRATION_STEPS", 20))

MOST_TABLES = 4
SHADOW_NAMES = ["_new_card", "card_new", "card_tmp", "card_v2", "_pgroll_new_card"]
COLUMNS = "id int PRIMARY KEY, n int NOT NULL, card text"


@dataclass
class Table:
    """Alone in its schema. A partitioned one has ten ids in each of its `partitions`."""

    schema: str
    is_under_rule: bool
    partitions: dict[int, str] | None
    id: int = 0
    # For each moment its rows, and whether the events since then are known to be whole.
    past: list[tuple] = field(default_factory=list)

    def __str__(self):
        return f"{self.schema}.t"

    def layout(self):
        return "" if self.partitions is None else " PARTITION BY RANGE (id)"

    def cut_off_past(self):
        self.past = [(moment, rows, False) for moment, rows, _ in self.past]


def bounds(decade):
    return f"FOR VALUES FROM ({decade * 10}) TO ({decade * 10 + 10})"


class Run:
    def __init__(self, database, connection, seed):
        self.database, self.connection = database, connection
        self.random = Random(seed)
        self.serial = count(1)
        self.tables = []
        self.used_ids = set()
        self.counts = Counter()

    def rows(self, sql, parameters=None):
        return self.connection.execute(sql, parameters).fetchall()

    def execute(self, sql):
        self.connection.execute(sql)

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def id_of(self, name):
        query = "SELECT table_id FROM audit.tables WHERE relation = %s::regclass AND capturing"
        return next((found for (found,) in self.rows(query, [str(name)])), None)

    def take_new_id(self, table):
        table.id = self.id_of(table)
        assert table.id and table.id not in self.used_ids
        self.used_ids.add(table.id)
        table.cut_off_past()

    def change(self, name, op, sql):
        """Runs a write, and expects an event for each row if the table is audited."""
        ((last,),) = self.rows("SELECT coalesce(max(seq), 0) FROM audit.outbox")
        changed = self.rows(f"{sql} RETURNING id")
        events = self.rows(
            """SELECT table_id, schema_name || '.' || table_name, op,
                      (coalesce(key, new_values) ->> 'id')::int
               FROM audit.changes WHERE seq > %s ORDER BY seq""",
            [last],
        )
        table_id = self.id_of(name)
        assert events == [(table_id, str(name), op, id) for (id,) in changed if table_id]
        self.counts[op] += len(events)

    def write(self, table):
        decade = self.random.choice([*(table.partitions or [0])])
        first = decade * 10 + self.random.randrange(8)
        last, n = first + self.random.randrange(3), next(self.serial)
        where = f"WHERE id BETWEEN {first} AND {last}"
        op = self.random.choice(["insert", "insert", "update", "delete"])
        sql = {
            "insert": f"""INSERT INTO {table} (id, n, card) SELECT g, {n}, '{SECRET}{n}'
                          FROM generate_series({first}, {last}) AS g ON CONFLICT DO NOTHING""",
            "update": f"UPDATE {table} SET n = {n}, card = '{SECRET}{n}' {where}",
            "delete": f"DELETE FROM {table} {where}",
        }
        self.change(table, op, sql[op])

    def new_schema(self, is_under_rule):
        schema = f"s{next(self.serial)}x"
        self.execute(f"CREATE SCHEMA {schema}")
        if is_under_rule:
            self.execute(f"SELECT audit.enable_schema('{schema}')")
        return schema

    def create_partitions(self, table, parent):
        for decade in table.partitions or []:
            name = table.partitions[decade] = f"p{next(self.serial)}"
            self.execute(
                f"CREATE TABLE {table.schema}.{name} PARTITION OF {parent} {bounds(decade)}"
            )

    def create(self, *, is_under_rule, is_partitioned):
        partitions = {0: "", 1: ""} if is_partitioned else None
        table = Table(self.new_schema(is_under_rule), is_under_rule, partitions)
        self.execute(f"CREATE TABLE {table} ({COLUMNS}){table.layout()}")
        self.create_partitions(table, table)
        self.enable(table)
        self.take_new_id(table)
        self.tables.append(table)

    def enable(self, name):
        self.execute(f"SELECT audit.enable('{name}', mask => '{{card}}')")

    def trigger_definitions(self, table):
        query = "SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = %s::regclass"
        definitions = [text for (text,) in self.rows(f"{query} ORDER BY oid", [str(table)])]
        self.random.shuffle(definitions)
        return definitions

    def clone(self, table):
        partitions = table.partitions and dict(table.partitions)
        clone = Table(self.new_schema(is_under_rule=False), False, partitions)
        if self.chance():
            script = self.database.dump(f"--schema={table.schema}", format="plain").read_text()
            script = script.replace(f"CREATE SCHEMA {table.schema};", "")
            self.database.psql(script.replace(table.schema, clone.schema))
        else:
            self.execute(f"CREATE TABLE {clone} (LIKE {table} INCLUDING ALL){clone.layout()}")
            self.create_partitions(clone, clone)
            for definition in self.trigger_definitions(table):
                self.execute(definition.replace(table.schema, clone.schema))
        self.take_new_id(clone)
        self.tables.append(clone)
        if len(self.tables) > MOST_TABLES:
            dropped = self.tables.pop(self.random.randrange(2, len(self.tables)))
            self.execute(f"DROP SCHEMA {dropped.schema} CASCADE")

    def copy_and_swap(self, table):
        shadow = f"{table.schema}.shadow{next(self.serial)}"
        self.execute(f"CREATE TABLE {shadow} (LIKE {table} INCLUDING ALL){table.layout()}")
        self.create_partitions(table, shadow)
        replays_triggers = self.chance()
        if not table.is_under_rule and (not replays_triggers or self.chance()):
            self.enable(shadow)
        self.change(shadow, "insert", f"INSERT INTO {shadow} SELECT * FROM {table}")
        definitions = self.trigger_definitions(table) if replays_triggers else []
        swap = [f"ALTER TABLE {table} RENAME TO retired", f"ALTER TABLE {shadow} RENAME TO t"]
        self.execute("; ".join(swap + definitions))
        self.execute(f"DROP TABLE {table.schema}.retired")
        self.take_new_id(table)
        table.past.clear()

    def shadow_column(self, table):
        shadow = self.random.choice(SHADOW_NAMES)
        self.execute(f"ALTER TABLE {table} ADD {shadow} text")
        backfill = f"UPDATE {table} SET {shadow} = card WHERE card IS NOT NULL"
        self.change(table, "update", backfill)
        self.execute(f"ALTER TABLE {table} RENAME card TO gone")
        steps = [f"ALTER TABLE {table} DROP gone", f"ALTER TABLE {table} RENAME {shadow} TO card"]
        self.execute("; ".join(self.random.sample(steps, 2)))

    def retype(self, table):
        column = "n" if table.partitions else self.random.choice(["id", "n"])
        if self.chance(0.25):
            self.execute(f"ALTER TABLE {table} ALTER n TYPE bigint USING n + 1")
            table.cut_off_past()
        else:
            type = self.random.choice(["int", "bigint"])
            self.execute(f"ALTER TABLE {table} ALTER {column} TYPE {type}")

    def attach(self, table):
        decade = max(table.partitions) + 1
        table.partitions[decade] = f"p{next(self.serial)}"
        name = f"{table.schema}.{table.partitions[decade]}"
        self.execute(f"CREATE TABLE {name} (LIKE {table} INCLUDING ALL)")
        if self.chance(0.3):
            values = f"(id, n, card) VALUES ({decade * 10}, 0, '{SECRET}')"
            self.change(name, "insert", f"INSERT INTO {name} {values}")
            table.cut_off_past()
        self.execute(f"ALTER TABLE {table} ATTACH PARTITION {name} {bounds(decade)}")

    def detach(self, table):
        if len(table.partitions) == 1:
            self.attach(table)
        decade = self.random.choice([*table.partitions])
        name = f"{table.schema}.{table.partitions.pop(decade)}"
        if self.chance():
            self.change(table, "delete", f"DELETE FROM {table} WHERE id / 10 = {decade}")
        if self.rows(f"SELECT FROM {name}"):
            table.cut_off_past()
        if self.chance():
            manner = self.random.choice(["", "CONCURRENTLY"])
            self.execute(f"ALTER TABLE {table} DETACH PARTITION {name} {manner}")
            self.change(name, "update", f"UPDATE {name} SET card = card || 'x'")
        self.execute(f"DROP TABLE {name}")

    def drop_and_create(self, table):
        self.execute(f"DROP TABLE {table}; CREATE TABLE {table} ({COLUMNS}){table.layout()}")
        self.create_partitions(table, table)
        if not table.is_under_rule:
            self.enable(table)
        self.take_new_id(table)

    def maintain(self, _table):
        self.execute("SELECT audit.maintain()")

    def step(self):
        table = self.random.choice(self.tables)
        kinds = [self.clone, self.copy_and_swap, self.shadow_column, self.retype, self.maintain]
        kinds += [self.drop_and_create, *[self.attach, self.detach] * 2 * bool(table.partitions)]
        migrate = self.random.choice(kinds)
        print(migrate.__name__, table)
        migrate(table)
        self.counts[migrate.__name__] += 1
        assert [self.id_of(t) for t in self.tables] == [t.id for t in self.tables]
        for written in [table, self.tables[-1], self.random.choice(self.tables)]:
            if written in self.tables:
                self.write(written)
                self.remember(written)
        self.look_back(self.random.choice(self.tables))

    def remember(self, table):
        ((now,),) = self.rows("SELECT clock_timestamp()")
        table.past.append((now, self.rows(f"SELECT id, n FROM {table} ORDER BY id"), True))

    def look_back(self, table):
        oldest_whole = [past for past in table.past if past[2]][:1]
        for moment, rows, is_whole in oldest_whole + self.random.sample(
            table.past, bool(table.past)
        ):
            query = f"SELECT id, n FROM audit.as_of(NULL::{table}, %s) ORDER BY id"
            try:
                assert self.rows(query, [moment]) == rows
                self.counts["shown"] += 1
            except errors.ObjectNotInPrerequisiteState:
                if is_whole:
                    raise
                self.counts["refused"] += 1


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SEEDS))
def test_capture_stays_true(database, seed):
    with database.connect() as connection:
        connection.prepare_threshold = None
        run = Run(database, connection, seed)
        run.create(is_under_rule=seed % 2 == 0, is_partitioned=False)
        run.create(is_under_rule=seed % 2 == 1, is_partitioned=True)
        for _ in range(STEPS):
            run.step()
        for table in run.tables:
            run.look_back(table)
    print(f"seed {seed}: {dict(run.counts)}")
    assert run.counts["insert"] and run.counts["shown"]
    for table in ("audit.outbox", "audit_internal.schema_log"):
        leaks = f"SELECT t::text FROM {table} AS t WHERE strpos(t::text, %s) > 0 LIMIT 1"
        assert not database.column(leaks, [SECRET])
