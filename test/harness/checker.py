"""Compares what Kafka holds with the outbox, and with the audited tables."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from harness.database import Database
from harness.kafka import Record

Event = dict[str, Any]
Tables = dict[str, dict[str, Any]]  # each table's rows, by their key as JSON

_COMPARED = ("seq", "table", "op", "key", "old", "new")


@dataclass(frozen=True)
class Problem:
    kind: str  # missing, invented, altered, disorder or repeat
    detail: str


def read_outbox(database: Database, condition: str = "true") -> dict[str, Event]:
    """The retained events, by id."""
    rows = database.rows(
        "SELECT id::text, seq, table_name, op, key, old_values, new_values"
        f" FROM audit.changes WHERE {condition}"
    )
    return {row[0]: dict(zip(_COMPARED, row[1:], strict=True)) for row in rows}


def read_ids(database: Database) -> set[str]:
    return set(database.column("SELECT id::text FROM audit.changes"))


def whole_events(records: Iterable[Record]) -> Iterator[tuple[Record, Event]]:
    """Each event with its record. One that came in parts is given when its last part has."""
    pieces: dict[str, list[str]] = {}
    for record in records:
        event = record.json()
        if event["op"] == "seal":
            continue
        if "parts" not in event:
            yield record, event
        elif event["op"] != "part":
            pieces[event["id"]] = []
        else:
            pieces[event["id"]].append(event["data"])
            if len(pieces[event["id"]]) == event["parts"]:
                yield record, json.loads("".join(pieces.pop(event["id"])))


def check(
    outbox: Mapping[str, Event],
    events: Iterable[tuple[Record, Event]],
    *,
    transactional: bool = True,
    gone: Collection[str] = (),
) -> list[Problem]:
    """`gone` holds the ids that Kafka may have though the database no longer does."""
    problems = []
    refills: dict[int, list[int]] = defaultdict(list)  # each partition's watermarks so far
    refills_before: dict[str, int] = {}  # for each id, when it was last seen
    row_partition: dict[bytes | None, int] = {}
    row_seq: dict[bytes | None, int] = {}

    def report(kind: str, record: Record, event: Event) -> None:
        place = f"partition {record.partition}, offset {record.offset}"
        problems.append(Problem(kind, f"{place}: {json.dumps(event)[:300]}"))

    for record, event in events:
        watermarks = refills[record.partition]
        if event["op"] == "refill":
            watermarks.append(event["watermark"])
            continue
        if event["id"] not in outbox:
            if event["id"] not in gone:
                report("invented", record, event)
            continue
        if {field: event.get(field) for field in _COMPARED} != outbox[event["id"]]:
            report("altered", record, event)
        if event["id"] in refills_before:
            announced = any(event["seq"] > w for w in watermarks[refills_before[event["id"]] :])
            if transactional and not announced:
                report("repeat", record, event)
        elif "key" in event:
            moved = row_partition.setdefault(record.key, record.partition) != record.partition
            if moved or event["seq"] < row_seq.get(record.key, 0):
                report("disorder", record, event)
            row_seq[record.key] = event["seq"]
        refills_before[event["id"]] = len(watermarks)

    missing = (event for id, event in outbox.items() if id not in refills_before)
    return problems + [Problem("missing", json.dumps(event)[:300]) for event in missing]


def replay(events: Iterable[Event]) -> Tables:
    """The rows that a consumer builds by applying each event once, as they arrive.

    An event that does not start from the row as it stands shows a gap, and raises.
    """
    tables: Tables = defaultdict(dict)
    applied = set()
    for event in events:
        if event["op"] not in ("insert", "update", "delete") or event["id"] in applied:
            continue
        applied.add(event["id"])
        rows, key = tables[event["table"]], json.dumps(event["key"])
        row = rows.pop(key, {})
        follows = not row if event["op"] == "insert" else event["old"].items() <= row.items()
        if not follows:
            raise AssertionError(f"{event} does not follow from {row}")
        if event["op"] != "delete":
            rows[key] = row | event["new"]
    return {name: rows for name, rows in tables.items() if rows}


def read_tables(database: Database, names: Iterable[str]) -> Tables:
    """What `replay` should give, for tables whose key is `id`."""
    tables = {name: database.column(f"SELECT to_jsonb(t) FROM {name} t") for name in names}
    return {
        name: {json.dumps({"id": row["id"]}): row for row in rows}
        for name, rows in tables.items()
        if rows
    }
