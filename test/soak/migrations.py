"""Random changes of one table's definition and keys, between writes to it."""

from itertools import count
from random import Random

from harness.pipeline import Pipeline

# What a failover has undone is not known here, so each statement looks at the catalog.
COLUMNS = """SELECT attname::text FROM pg_attribute WHERE attrelid = 'items'::regclass
             AND attnum > 1 AND NOT attisdropped ORDER BY attnum"""
MOST_COLUMNS = 6


class Migrations:
    def __init__(self, pipeline: Pipeline, random: Random) -> None:
        self._pipeline, self._random = pipeline, random
        self._numbers = count(1)
        self._run("CREATE TABLE items (id int PRIMARY KEY, c0 int); SELECT audit.enable('items')")

    def change(self) -> None:
        columns = self._pipeline.database.column(COLUMNS)
        column, new = self._random.choice(columns), f"c{next(self._numbers)}"
        self.write()
        statements = [
            f"ALTER TABLE items RENAME {column} TO {new}",
            f"ALTER TABLE items ALTER {column} TYPE bigint",
            f"ALTER TABLE items ALTER {column} TYPE int USING {column} / 2",
            "TRUNCATE items",
            "UPDATE items SET id = -id - 1000000 WHERE id > 0 AND id % 3 = 0",
        ]
        if len(columns) > 1:
            statements.append(f"ALTER TABLE items DROP {column}")
        if len(columns) < MOST_COLUMNS:
            statements += [f"ALTER TABLE items ADD {new} int{x}" for x in ("", " DEFAULT 7")]
        self._run(self._random.choice(statements))
        self.write()

    def write(self) -> None:
        column = self._random.choice(self._pipeline.database.column(COLUMNS))
        first, value = 10 * next(self._numbers), self._random.randrange(1000)
        self._run(
            f"""INSERT INTO items (id, {column})
                SELECT n, n FROM generate_series({first}, {first + 9}) n;
                UPDATE items SET {column} = {value} WHERE abs(id) % 7 = {value % 7};
                DELETE FROM items WHERE abs(id) % 13 = {value % 13}"""
        )

    def _run(self, statement: str) -> None:
        self._pipeline.database.execute(statement)
