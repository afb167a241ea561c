"""One browser serves the whole run. Most tests read the outbox, which needs no Kafka."""

from collections.abc import Iterator

import pytest

from harness import Database
from harness.browser import Browser
from harness.page import Page
from harness.server import Server

SHOP = """
CREATE TABLE orders (id bigint PRIMARY KEY, status text, total numeric, card text, seen date);
CREATE TABLE notes (id int PRIMARY KEY, body text);
SELECT audit.enable('orders', mask => '{card}', exclude => '{seen}');
SELECT audit.enable('notes');
INSERT INTO orders VALUES (41, 'new', 5.00, '4111'), (42, 'new', 19.90, '4111');
BEGIN;
SELECT audit.set_context(actor => 'clerk-7', context => '{"ticket": "T-7"}');
UPDATE orders SET status = 'paid', card = '5500' WHERE id = 42;
DELETE FROM orders WHERE id = 41;
INSERT INTO notes VALUES (1, 'paid at the counter');
COMMIT;
"""


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    with Browser() as started:
        yield started


@pytest.fixture
def shop(database: Database) -> Database:
    database.psql(SHOP)
    return database


@pytest.fixture
def server(database: Database) -> Iterator[Server]:
    with Server({"source": {"name": "shop", "postgres": database.dsn()}}) as started:
        started.wait_ready()
        yield started


@pytest.fixture
def visitor(browser: Browser, server: Server) -> Iterator[Page]:
    """Not signed in. Each server has its own port, and so its own storage in the browser."""
    browser.prefer("light")
    browser.resize(1280, 900)
    yield Page(browser, server.url)
    assert browser.complaints() == []


@pytest.fixture
def page(visitor: Page, server: Server) -> Page:
    visitor.open()
    visitor.sign_in(server.issue("auditor"))
    return visitor
