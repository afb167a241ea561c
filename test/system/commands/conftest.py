from collections.abc import Callable

import pytest

from harness import Database, Forwarder


@pytest.fixture
def shop(database: Database) -> Database:
    """The test's database, with the audited tables orders and sales.notes."""
    database.execute(
        """
        CREATE TABLE orders (id int PRIMARY KEY, status text, total numeric, card text);
        CREATE SCHEMA sales;
        CREATE TABLE sales.notes (id int PRIMARY KEY, body text);
        SELECT audit.enable('orders', mask => '{card}'), audit.enable('sales.notes');
        """
    )
    return database


@pytest.fixture
def forwarder(shop: Database, make_forwarder: Callable[..., Forwarder]) -> Forwarder:
    """A forwarder of the shop that is streaming and has published its schema events."""
    running = make_forwarder()
    running.start()
    running.wait_drained()
    slot = "SELECT state FROM audit.status() WHERE kind = 'slot'"
    running.wait_until(lambda: shop.value(slot) == "active", "the refill to end")
    return running
