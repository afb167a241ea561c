from collections.abc import Callable

import pytest

from harness import Database, Forwarder
from harness.collector import Collector
from harness.seals import SealedTrail

SHOP = """
CREATE TABLE customers (id int PRIMARY KEY, name text, card text);
CREATE TABLE orders (id int PRIMARY KEY, customer int, total numeric, extras jsonb);
SELECT audit.enable('customers', mask => '{card}', tags => '{customer_id=id}');
SELECT audit.enable('orders', tags => '{customer_id=customer}', statement => true);
"""


@pytest.fixture
def shop(database: Database) -> Database:
    database.psql(SHOP)
    return database


@pytest.fixture
def trail(
    make_forwarder: Callable[..., Forwarder],
    make_collector: Callable[..., Collector],
    shop: Database,
) -> SealedTrail:
    return SealedTrail(make_forwarder(), make_collector())
