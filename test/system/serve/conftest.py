from contextlib import ExitStack
from pathlib import Path

import pytest
from client import Client
from trails import copy_to_store, make_store, outbox_config

from harness.server import Server


@pytest.fixture(scope="session")
def shop(postgres):
    """A source that no test changes."""
    source = postgres.create_database()
    source.psql((Path(__file__).parent / "shop.sql").read_text())
    return source


@pytest.fixture(scope="session")
def shop_servers(postgres, shop):
    unlimited = {"api": {"rate_limit": 0}}
    store, store_config = make_store(postgres)
    with ExitStack() as stack:
        outbox = stack.enter_context(Server(outbox_config(shop) | unlimited))
        copy_to_store(outbox, store)
        yield {"outbox": outbox, "store": stack.enter_context(Server(store_config | unlimited))}


@pytest.fixture(scope="session", params=["outbox", "store"])
def server(request, shop_servers):
    """Each serves the shop's events."""
    return shop_servers[request.param]


@pytest.fixture(scope="session")
def reader(server):
    return Client(server)


@pytest.fixture
def serve(cleanup):
    """Starts a server for one test. Keywords go into its section `api`."""

    def start(config, **api):
        server = cleanup.enter_context(Server(config | {"api": api}))
        server.wait_ready()
        return server

    return start


@pytest.fixture
def store(postgres):
    database, config = make_store(postgres)
    yield database, config
    postgres.drop_database(database)
