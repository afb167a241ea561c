import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from harness import Database, Forwarder, Record
from harness.pipeline import ROLE, create_role
from harness.postgres import Postgres


@pytest.fixture
def shop(database: Database) -> Database:
    """The test's database, with the audited tables orders, which records statements, and notes."""
    database.execute(
        """
        CREATE TABLE orders (id int PRIMARY KEY, status text, seen int, card text);
        CREATE TABLE notes (id int PRIMARY KEY, body text);
        SELECT audit.enable('orders', mask => '{card}', statement => true), audit.enable('notes');
        """
    )
    return database


@pytest.fixture
def typed(database: Database) -> str:
    """Makes the tables of typed.sql, and gives the script that changes them."""
    database.execute(Path(__file__).with_name("typed.sql").read_text())
    return Path(__file__).with_name("typed_changes.sql").read_text()


@pytest.fixture
def stream(
    postgres: Postgres, database: Database, make_forwarder: Callable[..., Forwarder]
) -> Callable[..., Forwarder]:
    """Starts a forwarder without superuser, and waits until its first refill is over."""
    create_role(postgres)
    database.allow_unrecorded(ROLE, "forward")

    def start(**config: Any) -> Forwarder:
        forwarder = make_forwarder({"source": {"postgres": database.dsn(user=ROLE)}, **config})
        forwarder.start()
        forwarder.wait_for_log("streaming from")
        return forwarder

    return start


@pytest.fixture
def published() -> Callable[..., list[Record]]:
    """Waits for the forwarder, and reads its topic or another."""

    def read(forwarder: Forwarder, topic: str | None = None) -> list[Record]:
        topic = topic or forwarder.config["kafka"]["topic"]
        forwarder.wait_drained()
        forwarder.kafka.wait_settled(topic)
        return sorted(forwarder.kafka.records(topic), key=lambda r: (r.partition, r.offset))

    return read


@pytest.fixture
def tail() -> Callable[..., list[Any]]:
    """What `tail --json` prints, with each fraction as its text."""

    def read(forwarder: Forwarder, *arguments: str) -> list[Any]:
        lines = forwarder.command("tail", "--json", "--to-end", *arguments).stdout.split("\n")
        return [json.loads(line, parse_float=str) for line in lines if line]

    return read
