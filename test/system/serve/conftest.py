from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from harness import Database, Postgres
from harness.api_client import Client
from harness.server import Server
from harness.trails import Config, copy_to_store, make_store, outbox_config


@pytest.fixture(scope="session")
def shop(postgres: Postgres) -> Database:
    """A source that no test changes."""
    source = postgres.create_database()
    source.psql((Path(__file__).parent / "shop.sql").read_text())
    return source


@pytest.fixture(scope="session")
def shop_servers(postgres: Postgres, shop: Database) -> Iterator[dict[str, Server]]:
    unlimited = {"api": {"rate_limit": 0}}
    store, store_config = make_store(postgres)
    with ExitStack() as stack:
        outbox = stack.enter_context(Server(outbox_config(shop) | unlimited))
        copy_to_store(outbox, store)
        yield {"outbox": outbox, "store": stack.enter_context(Server(store_config | unlimited))}


@pytest.fixture(scope="session", params=["outbox", "store"])
def server(request: Any, shop_servers: dict[str, Server]) -> Server:
    """Each serves the shop's events."""
    return shop_servers[request.param]


@pytest.fixture(scope="session")
def reader(server: Server) -> Client:
    return Client(server)


@pytest.fixture
def serve(cleanup: ExitStack) -> Callable[..., Server]:
    """Starts a server for one test. Keywords go into its section `api`."""

    def start(config: Config, **api: Any) -> Server:
        server = cleanup.enter_context(Server(config | {"api": api}))
        server.wait_ready()
        return server

    return start


@pytest.fixture
def store(postgres: Postgres) -> Iterator[tuple[Database, Config]]:
    database, config = make_store(postgres)
    yield database, config
    postgres.drop_database(database)
