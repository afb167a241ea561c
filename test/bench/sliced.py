"""A pgbench that keeps its sessions, and runs only for moments, so that loads can take turns."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from bench.workload import Connection, pgbench_arguments, value
from harness import Database, Process

_SLICE_SECONDS = 0.2
_WARM_UP_SLICES = 5
_FOR_EVER = "--time=86400"


class SlicedLoad:
    """Counts transaction ids, so nothing else may write to the server during a slice."""

    def __init__(self, pgbench: Process, session: Connection) -> None:
        self._pgbench = pgbench
        self._session = session

    def rate(self) -> float:
        """Transactions a second, over one slice."""
        first, began = self._next_xid(), time.perf_counter()
        self._pgbench.thaw()
        time.sleep(_SLICE_SECONDS)
        self._pgbench.freeze()
        seconds = time.perf_counter() - began
        if not self._pgbench.running:
            raise RuntimeError(f"pgbench ended:\n{self._pgbench.log()}")
        return (self._next_xid() - first - 1) / seconds

    def _next_xid(self) -> int:
        return int(str(value(self._session, "SELECT pg_current_xact_id()")))


@contextmanager
def sliced_load(
    database: Database, options: str, script: str | None = None
) -> Iterator[SlicedLoad]:
    """The default script is TPC-B."""
    arguments = pgbench_arguments(f"{options} {_FOR_EVER}", script)
    pgbench = Process("pgbench", [database.bin / "pgbench", *arguments], env=database.environment())
    with ExitStack() as stack:
        load = SlicedLoad(pgbench, stack.enter_context(database.connect()))
        pgbench.start()
        stack.callback(pgbench.kill)
        pgbench.wait_until(lambda: load.rate() > 0, "pgbench to commit")
        for _ in range(_WARM_UP_SLICES):
            load.rate()
        yield load
