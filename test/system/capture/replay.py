"""Rebuilds tables from their events alone. Values are compared in PostgreSQL's own text form."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import psycopg
from workload import quoted

Connection = psycopg.Connection[Any]
Row = dict[str, str | None]
Picture = Counter[tuple[tuple[str, str | None], ...]]
MASK = "***"

# Whatever the session's settings are, this has one text for each value.
SETUP = """
CREATE FUNCTION public.texts(query text, document jsonb DEFAULT NULL) RETURNS SETOF text[]
LANGUAGE plpgsql SET TimeZone = UTC SET DateStyle = ISO SET IntervalStyle = postgres
SET extra_float_digits = 3 SET bytea_output = hex SET search_path = pg_catalog
AS 'BEGIN RETURN QUERY EXECUTE query USING document; END';
"""


def _texts(connection: Connection, values: dict[str, str], source: str, document: Any) -> list[Row]:
    items = ", ".join(
        f"CASE WHEN num_nulls({value}) = 0 THEN format('%s', {value}) END"
        for value in values.values()
    )
    query = f"SELECT ARRAY[{items}] FROM {source}"
    rows = connection.execute("SELECT public.texts(%s, %s::jsonb)", [query, document])
    return [dict(zip(values, texts, strict=True)) for (texts,) in rows]


def picture_of(rows: list[Row]) -> Picture:
    return Counter(tuple(sorted(row.items())) for row in rows)


def read_table(
    connection: Connection, table: str, shown: list[str], masked: list[str]
) -> list[Row]:
    """The rows as events would show them."""
    values = {name: quoted(name) for name in shown} | dict.fromkeys(masked, f"'{MASK}'::text")
    return _texts(connection, values, table, None)


@dataclass
class Event:
    seq: int
    table_id: int
    op: str
    key: str | None  # JSON, as text so that no digit is lost
    old_key: str | None
    old: str | None
    new: str | None
    masked: list[str]
    as_text: list[str]


def read_events(connection: Connection, after_seq: int) -> list[Event]:
    rows = connection.execute(
        """SELECT seq, table_id, op, key::text, old_key::text, old_values::text, new_values::text,
                  coalesce(masked, '{}'), coalesce(as_text, '{}')
           FROM audit.changes WHERE seq > %s ORDER BY seq""",
        [after_seq],
    )
    return [Event(*row) for row in rows]


@dataclass
class Replica:
    """One table. Every table of the workload has an integer `id`, which makes searches quick."""

    types: dict[str, str] = field(default_factory=dict)
    key: list[str] = field(default_factory=list)
    by_id: dict[str | None, list[Row]] = field(default_factory=lambda: defaultdict(list))

    def rows(self) -> list[Row]:
        return [row for rows in self.by_id.values() for row in rows]

    def replace_rows(self, rows: list[Row]) -> None:
        self.by_id.clear()
        for row in rows:
            self.by_id[row["id"]].append(row)

    def apply(self, connection: Connection, event: Event) -> None:
        if event.op == "schema":
            self._migrate(json.loads(event.new or "{}"))
        elif event.op == "truncate":
            self.by_id.clear()
        else:
            self._change_row(connection, event)

    def _migrate(self, change: dict[str, Any]) -> None:
        renames = change.get("renamed_columns", {})
        self.key = change["key"]
        self.types = {
            column["name"]: column["type"]
            for column in change["columns"]
            if column["name"] not in change["exclude"]
        }
        for row in self.rows():
            kept = {
                renames.get(name, name): value
                for name, value in row.items()
                if name not in change.get("dropped_columns", [])
            }
            row.clear()
            row |= {name: MASK if name in change["mask"] else kept.get(name) for name in self.types}

    def _change_row(self, connection: Connection, event: Event) -> None:
        key, old_key, old, new = (
            self._decode(connection, event, part)
            for part in (event.key, event.old_key, event.old, event.new)
        )
        assert sorted(key) == sorted(self.key), f"wrong key columns in {event}"
        row: Row = {}
        if event.op != "insert":
            wanted = old_key or key or old
            candidates = self.by_id[wanted["id"]]
            row = next((r for r in candidates if wanted.items() <= r.items()), {})
            assert row, f"no row for {event}"
            assert old.items() <= row.items(), f"the row is {row} at {event}"
            candidates.remove(row)
        if event.op != "delete":
            row |= new
            assert row.keys() == self.types.keys(), f"wrong columns in {event}"
            assert key.items() <= row.items(), f"wrong key in {event}"
            self.by_id[row["id"]].append(row)

    def _decode(self, connection: Connection, event: Event, part: str | None) -> Row:
        """Converts each value back to its column's type, as a consumer would."""
        if part is None:
            return {}
        values, declared = {}, []
        for name in json.loads(part):
            is_text = name in event.as_text or name in event.masked
            declared.append(f"{quoted(name)} {'text' if is_text else self.types[name]}")
            cast = f"::{self.types[name]}" if name in event.as_text else ""
            values[name] = quoted(name) + cast
        source = f"jsonb_to_record($1) AS r ({', '.join(declared)})"
        return _texts(connection, values, source, part)[0]
