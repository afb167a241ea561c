"""A source whose changes reach a collector that runs checks."""

from typing import Any

import yaml

from harness import Forwarder
from harness.collector import Collector


class Shop:
    """`checks` is YAML, in which @ stands for the schema of the mirror tables."""

    def __init__(self, forwarder: Forwarder, collector: Collector) -> None:
        self.forwarder, self.collector = forwarder, collector
        self.database, self.store = forwarder.database, collector.store

    def open(self, tables: str, checks: str) -> None:
        self.database.psql(tables)
        self.forwarder.start()
        checks = yaml.safe_load(checks.replace("@.", f"{self.database.name}_public."))
        self.collector.configure({"checks": checks})
        self.collector.start()
        self.collector.wait_for(f"SELECT count(*) = {len(checks)} FROM trail.check_status")

    def write(self, **scripts: str) -> None:
        """Runs each script as the actor that its keyword names, and waits until all is stored."""
        for actor, script in scripts.items():
            self.database.psql(f"SET audit.actor = '{actor}'; {script}")
        self.forwarder.wait_drained()
        self.collector.wait_stored()

    def culprits(self) -> dict[str, Any]:
        """Who broke each check on each change, in the order of their changes."""
        wait_judged(self.collector)
        return dict(
            self.store.rows(
                """SELECT check_name, array_agg(actor ORDER BY event_at) FROM trail.violations
                   WHERE run_id IS NULL GROUP BY 1"""
            )
        )

    def status(self, columns: str) -> dict[str, Any]:
        rows = self.store.rows(f"SELECT name, {columns} FROM trail.check_status")
        return {name: tuple(rest) for name, *rest in rows}

    def request(self, name: str) -> Any:
        return self.store.value("SELECT trail.request_check_run(%s)", [name])

    def result(self, run: int, columns: str) -> Any:
        self.collector.wait_for(f"SELECT finished_at FROM trail.check_runs WHERE id = {run}")
        return self.store.rows(f"SELECT {columns} FROM trail.check_runs WHERE id = {run}")[0]

    def run_all(self, columns: str) -> dict[str, Any]:
        names = self.store.column("SELECT name FROM trail.check_status WHERE scheduled")
        runs = {name: self.request(name) for name in names}
        return {name: self.result(run, columns) for name, run in runs.items()}

    def found(self, name: str, columns: str) -> list[Any]:
        """The violations of a check's last run."""
        return self.store.rows(
            f"""SELECT {columns} FROM trail.violations
                WHERE run_id = (SELECT last_run_id FROM trail.check_status WHERE name = %s)
                ORDER BY key""",
            [name],
        )


def wait_judged(collector: Collector) -> None:
    collector.wait_for(
        """SELECT bool_and(trail.cursor_of('checks', name) = trail.last_revision())
            FROM trail.checks WHERE active AND NOT scheduled"""
    )
