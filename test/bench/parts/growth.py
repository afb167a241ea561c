"""Whether capture's added cost per event stays flat as rows, tables, segments and writers grow."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager

from bench import workload
from bench.figures import Sheet, added, interleaved
from bench.lab import Lab
from bench.machine import CORES
from bench.sliced import sliced_load
from bench.workload import CHANGE, expect, filled_orders, row_events, timed
from harness import Database, Postgres

_MANY_WRITERS = 32
_ROWS_PER_WRITE = 10
_SIDES = {"plain": False, "audited": True}

# Makes some changes, and returns the microseconds that each took.
Work = Callable[[], float]
# Sets the work up, audited or not, and checks its events afterwards.
Case = Callable[[bool], AbstractContextManager[Work]]


def growth(lab: Lab, sheet: Sheet) -> None:
    rows, tables, segments = lab.size(workload.ROWS), lab.size(1000), lab.size(365)
    with lab.postgres() as postgres:
        cases = {f"{n:,} rows": _one_statement(postgres, n) for n in (rows, 10 * rows)}
        _compare(lab, sheet, "one statement", cases, lab.rounds(3), 1)
    with lab.postgres() as postgres:
        cases = {
            "1 table, 1 segment": _single_rows(lab, postgres, 1, 1),
            f"{tables:,} tables": _single_rows(lab, postgres, tables, 1),
            f"{segments} segments": _single_rows(lab, postgres, 1, segments),
        }
        _compare(lab, sheet, "single-row transactions", cases, lab.rounds(5), 20)
        cases = {f"{n} writers": _writers(lab, postgres, n) for n in (CORES, _MANY_WRITERS)}
        shape = f"transactions of {_ROWS_PER_WRITE}"
        _compare(lab, sheet, shape, cases, lab.rounds(5), lab.size(6))


def _compare(
    lab: Lab, sheet: Sheet, shape: str, cases: Mapping[str, Case], rounds: int, turns: int
) -> None:
    """Sets each later case against the first."""
    lab.say(f"{shape}: {'; '.join(cases)}")
    with ExitStack() as stack:
        works = {
            (name, side): stack.enter_context(case(audited))
            for name, case in cases.items()
            for side, audited in _SIDES.items()
        }
        costs = interleaved(works, rounds, turns)
    whole = {name: {side: costs[name, side] for side in _SIDES} for name in cases}
    sheet.measure(f"Unaudited, {shape}", "µs a row", {x: whole[x]["plain"] for x in cases})
    samples = {name: added(sides, "plain")["audited"] for name, sides in whole.items()}
    cost = sheet.measure(f"Added to each update, {shape}", "µs a row", samples)
    first, *others = cases
    for name in others:
        sheet.ratio(f"Added cost with {name} over {first}", cost[name], cost[first], aim="≤ 1")


@contextmanager
def _counted(database: Database, audited: bool, rows: int, run: Work) -> Iterator[Work]:
    """`run` changes that many rows, and returns its seconds."""
    before, runs = row_events(database), 0

    def work() -> float:
        nonlocal runs
        runs += 1
        return run() * 1e6 / rows

    yield work
    expect("events in the outbox", row_events(database) - before, runs * rows if audited else 0)


def _one_statement(postgres: Postgres, rows: int) -> Case:
    def case(audited: bool) -> AbstractContextManager[Work]:
        database = filled_orders(postgres, rows, audited=audited)

        def run() -> float:
            with database.connect() as connection:
                connection.execute("VACUUM orders")
                return timed(connection, f"UPDATE orders SET {CHANGE}")

        return _counted(database, audited, rows, run)

    return case


def _single_rows(lab: Lab, postgres: Postgres, tables: int, segments: int) -> Case:
    """A procedure goes round the tables, with as many prepared statements whatever their number."""
    statements = lab.size(1000)
    names = [f"shop.t{n}" for n in range(tables)]
    lap = "".join(
        f"UPDATE {names[n % tables]} SET {CHANGE} WHERE id = 1; COMMIT;\n"
        for n in range(statements)
    )
    script = "CREATE SCHEMA shop;\n" + "".join(
        f"CREATE TABLE {name} (LIKE orders INCLUDING ALL); INSERT INTO {name} TABLE orders;\n"
        for name in names
    )
    script += f"CREATE PROCEDURE lap() AS $$ BEGIN {lap} END $$ LANGUAGE plpgsql;"

    @contextmanager
    def case(audited: bool) -> Iterator[Work]:
        database = filled_orders(postgres, 1, audited=False)
        database.psql(script)
        if audited:
            database.psql("".join(f"SELECT audit.enable('{name}');\n" for name in names))
            change = f"UPDATE {names[0]} SET {CHANGE}"
            database.psql(f"{change}; SELECT audit_internal.open_segment();\n" * (segments - 1))
            expect("segments", database.value("SELECT count(*) FROM audit.segments"), segments)
        with database.connect() as session:
            session.execute("CALL lap()")  # makes the plans
            with _counted(database, audited, statements, lambda: timed(session, "CALL lap()")) as x:
                yield x

    return case


def _writers(lab: Lab, postgres: Postgres, writers: int) -> Case:
    """Each writer has rows of its own, so they can meet only in the outbox."""
    share = lab.size(1000, _ROWS_PER_WRITE) * _MANY_WRITERS // writers
    script = (
        f"\\set first :client_id * {share} + random(1, {share - _ROWS_PER_WRITE + 1})\n"
        "UPDATE orders SET qty = qty + 1, updated_at = now()"
        f" WHERE id >= :first AND id < :first + {_ROWS_PER_WRITE}"
    )
    total = "SELECT sum(qty) FROM orders"

    @contextmanager
    def case(audited: bool) -> Iterator[Work]:
        database = filled_orders(postgres, share * writers, audited=audited)
        database.execute(f"ALTER DATABASE {database.name} SET plan_cache_mode = force_generic_plan")
        before = database.value(total)
        with sliced_load(database, f"--client={writers} --jobs={CORES}", script) as load:
            yield lambda: 1e6 / load.rate() / _ROWS_PER_WRITE
        [(events, after)] = database.rows(
            f"SELECT count(*), ({total}) FROM audit.outbox WHERE op = 'u'"
        )
        expect("events in the outbox", events, after - before if audited else 0)

    return case
