"""A steady write load from pgbench: few rows, much contention, savepoints and rollbacks."""

from harness.database import Database
from harness.process import Process
from harness.wait import wait_until
from harness.workspace import scratch_folder

TABLES = ("accounts", "entries", "bulk", "markers")

SCHEMA = f"""
CREATE TABLE accounts (id int PRIMARY KEY, balance bigint NOT NULL);
CREATE TABLE entries (id bigserial PRIMARY KEY, account int NOT NULL, amount int NOT NULL);
CREATE INDEX ON entries (account);
CREATE TABLE bulk (id bigserial PRIMARY KEY, body text);
CREATE TABLE markers (id text PRIMARY KEY);
SELECT audit.enable(name::regclass) FROM unnest('{{{",".join(TABLES)}}}'::text[]) name;
INSERT INTO accounts SELECT n, 0 FROM generate_series(1, 20) n;
"""

# The account's row lock comes first, so that these never deadlock.
_TRANSACTION = r"""
\set account random(1, 20)
\set amount random(1, 1000)
\set luck random(1, 100)
BEGIN;
UPDATE accounts SET balance = balance + :amount WHERE id = :account;
INSERT INTO entries (account, amount) VALUES (:account, :amount);
\if :luck % 5 = 0
  SAVEPOINT undone;
  UPDATE accounts SET balance = -1 WHERE id = :account;
  ROLLBACK TO undone;
\endif
\if :luck % 11 = 0
  DELETE FROM entries WHERE account = :account;
\endif
\if :luck % 7 = 0
  ROLLBACK;
\else
  COMMIT;
\endif
"""


class Load:
    def __init__(self, database: Database, rate: int = 100) -> None:
        self._database = database
        script = scratch_folder("script") / "load.sql"
        script.write_text(_TRANSACTION)
        options = f"--no-vacuum --client=3 --time=1000000 --rate={rate} --file={script}"
        self._process = Process(
            "pgbench",
            [database.bin / "pgbench", *options.split()],
            env=database.environment(),
        )

    def start(self) -> None:
        """Starts it afresh, as is needed once the server has been away."""
        self.kill()
        self._process.start()
        self.wait_for_writes()

    def wait_for_writes(self, transactions: int = 10) -> None:
        def written() -> int:
            return int(self._database.value("SELECT last_value FROM entries_id_seq"))

        goal = written() + transactions
        self._process.wait_until(lambda: written() >= goal, f"{transactions} more transactions")

    def stop(self) -> None:
        """Returns when no more can commit."""
        self.kill()
        sessions = (
            "SELECT 1 FROM pg_stat_activity"
            " WHERE application_name = 'pgbench' AND datname = current_database()"
        )
        wait_until(lambda: not self._database.rows(sessions), "pgbench's sessions to end")

    def kill(self) -> None:
        self._process.kill()
