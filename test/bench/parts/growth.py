"""Whether capture's added cost per event stays flat as rows, tables, segments and writers grow."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bench import workload
from bench.figures import Sheet, added, turns
from bench.lab import Lab
from bench.machine import CORES
from bench.workload import CHANGE, filled_orders, pgbench, recording, timed
from harness import Database, Postgres

_MANY_WRITERS = 32
_ROWS_PER_WRITE = 10


@dataclass(frozen=True)
class _Case:
    """`work` makes `events` changes in either database, and returns its seconds."""

    plain: Database
    audited: Database
    events: int
    work: Callable[[Database], float]


def growth(lab: Lab, sheet: Sheet) -> None:
    rows, tables, segments = lab.size(workload.ROWS), lab.size(1000), lab.size(365)
    with lab.postgres() as postgres:
        cases = {f"{n:,} rows": _one_statement(postgres, n) for n in (rows, 10 * rows)}
        _compare(lab, sheet, "one statement", cases, lab.rounds(3))
    with lab.postgres() as postgres:
        lab.say(f"making {tables:,} tables and {segments} segments")
        cases = {
            "1 table, 1 segment": _single_rows(lab, postgres, 1, 1),
            f"{tables:,} tables": _single_rows(lab, postgres, tables, 1),
            f"{segments} segments": _single_rows(lab, postgres, 1, segments),
        }
        _compare(lab, sheet, "single-row transactions", cases, lab.rounds(5))
        cases = {f"{n} writers": _writers(lab, postgres, n) for n in (CORES, _MANY_WRITERS)}
        _compare(lab, sheet, f"transactions of {_ROWS_PER_WRITE}", cases, lab.rounds(5))


def _compare(lab: Lab, sheet: Sheet, shape: str, cases: Mapping[str, _Case], rounds: int) -> None:
    """Sets each later case against the first."""
    lab.say(f"{shape}: {'; '.join(cases)}")
    costs: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in cases}
    for name, side in turns([(x, side) for x in cases for side in ("plain", "audited")], rounds):
        case = cases[name]
        database, events = (case.audited, case.events) if side == "audited" else (case.plain, 0)
        with recording(database, events):
            costs[name][side].append(case.work(database) * 1e6 / case.events)
    samples = {name: added(sides, "plain")["audited"] for name, sides in costs.items()}
    cost = sheet.measure(f"Added to each update, {shape}", "µs a row", samples)
    first, *others = cases
    for name in others:
        sheet.ratio(f"Added cost with {name} over {first}", cost[name], cost[first], aim="≤ 1")


def _pair(postgres: Postgres, rows: int) -> tuple[Database, Database]:
    return filled_orders(postgres, rows, audited=False), filled_orders(postgres, rows, audited=True)


def _one_statement(postgres: Postgres, rows: int) -> _Case:
    def work(database: Database) -> float:
        with database.connect() as connection:
            connection.execute("VACUUM orders")
            return timed(connection, f"UPDATE orders SET {CHANGE}")

    return _Case(*_pair(postgres, rows), rows, work)


def _single_rows(lab: Lab, postgres: Postgres, tables: int, segments: int) -> _Case:
    """A procedure goes round the tables, with as many prepared statements whatever their number."""
    statements, laps = lab.size(1000), 20
    names = [f"shop.t{n}" for n in range(tables)]
    lap = "".join(
        f"UPDATE {names[n % tables]} SET {CHANGE} WHERE id = 1; COMMIT;\n"
        for n in range(statements)
    )
    script = "CREATE SCHEMA shop;\n" + "".join(
        f"CREATE TABLE {name} (LIKE orders INCLUDING ALL); INSERT INTO {name} TABLE orders;\n"
        for name in names
    )
    script += f"CREATE PROCEDURE work(laps int) AS $$ BEGIN FOR n IN 1..laps LOOP {lap}"
    script += "END LOOP; END $$ LANGUAGE plpgsql;"
    plain, audited = (filled_orders(postgres, 1, audited=False) for _ in range(2))
    plain.psql(script)
    audited.psql(script + "".join(f"SELECT audit.enable('{name}');\n" for name in names))
    next_segment = f"UPDATE {names[0]} SET {CHANGE}; SELECT audit_internal.open_segment();\n"
    audited.psql(next_segment * (segments - 1))
    workload.expect("segments", audited.value("SELECT count(*) FROM audit.segments"), segments)

    def work(database: Database) -> float:
        with database.connect() as connection:
            connection.execute("CALL work(1)")  # makes the plans
            return timed(connection, f"CALL work({laps})") * (laps + 1) / laps

    return _Case(plain, audited, statements * (laps + 1), work)


def _writers(lab: Lab, postgres: Postgres, writers: int) -> _Case:
    """Each writer has rows of its own, so they can meet only in the outbox."""
    transactions = lab.size(6400, _MANY_WRITERS * CORES)
    share = lab.size(1000, _ROWS_PER_WRITE) * _MANY_WRITERS // writers
    script = (
        f"\\set first :client_id * {share} + random(1, {share - _ROWS_PER_WRITE + 1})\n"
        f"UPDATE orders SET {CHANGE} WHERE id >= :first AND id < :first + {_ROWS_PER_WRITE}"
    )
    options = f"--client={writers} --jobs={CORES} --transactions={transactions // writers}"

    def work(database: Database) -> float:
        database.execute("VACUUM orders")
        return transactions / pgbench(database, options, script)

    plain, audited = _pair(postgres, share * writers)
    for database in (plain, audited):
        database.execute(f"ALTER DATABASE {database.name} SET plan_cache_mode = force_generic_plan")
    return _Case(plain, audited, transactions * _ROWS_PER_WRITE, work)
