"""One row's history, in a small outbox and in one of ten times the events."""

import random
import statistics
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from bench.figures import Sheet, turns
from bench.lab import Lab
from bench.machine import CORES
from bench.workload import Connection, expect, row_events, value
from harness import Database, Postgres

_EVENTS_PER_ROW = 10
_ROWS_PER_TRANSACTION = 10_000
_LOOKUPS = 50


def history(lab: Lab, sheet: Sheet) -> None:
    few = lab.size(1_000_000, _EVENTS_PER_ROW)
    sizes = {f"{events:,} events": events // _EVENTS_PER_ROW for events in (few, 10 * few)}
    times = defaultdict(list)
    keys = random.Random(1)
    with lab.postgres() as postgres, ExitStack() as stack:
        sessions = {
            name: stack.enter_context(_fill(lab, postgres, rows).connect())
            for name, rows in sizes.items()
        }
        for name in turns(list(sizes), lab.rounds(7)):
            lookups = [
                _look_up(sessions[name], keys.randint(1, sizes[name])) for _ in range(_LOOKUPS)
            ]
            times[name].append(statistics.median(lookups) * 1000)

    small, large = sheet.measure("audit.history of one row", "ms", times).values()
    title = f"audit.history in {10 * few:,} events over {few:,}"
    sheet.ratio(title, large, small, "< 2", "≤ 1")


def _fill(lab: Lab, postgres: Postgres, rows: int) -> Database:
    """Each pass touches every row, so a row's events lie all over the outbox."""
    database = postgres.create_database()
    database.execute(
        "CREATE TABLE counters (id int PRIMARY KEY, n int) WITH (fillfactor = 45);"
        "SELECT audit.enable('counters')"
    )
    ranges = [
        (first, min(rows, first + _ROWS_PER_TRANSACTION - 1))
        for first in range(1, rows + 1, _ROWS_PER_TRANSACTION)
    ]
    insert = "INSERT INTO counters SELECT generate_series(%s::int, %s::int), 0"
    update = "UPDATE counters SET n = n + 1 WHERE id BETWEEN %s AND %s"
    lab.say(f"writing {rows * _EVENTS_PER_ROW:,} events")
    with ThreadPoolExecutor(CORES) as pool:
        for statement in [insert, *[update] * (_EVENTS_PER_ROW - 1)]:
            list(pool.map(database.execute, [statement] * len(ranges), ranges))
            database.execute("SELECT audit.maintain()")
    database.execute("ANALYZE")
    expect("events", row_events(database), rows * _EVENTS_PER_ROW)
    return database


def _look_up(session: Connection, key: int) -> float:
    began = time.perf_counter()
    found = value(
        session, f"""SELECT count(h) FROM audit.history('counters', '{{"id": {key}}}') h"""
    )
    seconds = time.perf_counter() - began
    expect(f"events of row {key}", found, _EVENTS_PER_ROW)
    return seconds
