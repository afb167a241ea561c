from collections.abc import Callable

import pytest

from harness import Database, Forwarder
from harness.collector import Collector
from harness.seals import SealedTrail

SHOP = """
CREATE TABLE customers (id int PRIMARY KEY, name text, ssn text, born date);
CREATE TABLE orders (id int PRIMARY KEY, customer int, note text, total numeric, extras jsonb);
SELECT audit.enable('customers', tags => '{customer_id=id}');
SELECT audit.enable('orders', tags => '{customer_id=customer}', statement => true);
"""


@pytest.fixture
def trail(
    make_forwarder: Callable[..., Forwarder],
    make_collector: Callable[..., Collector],
    database: Database,
) -> SealedTrail:
    """With a mirror in the schema m. Neither daemon is started."""
    sealed = SealedTrail(make_forwarder(), make_collector({"mirror": {"target": "m.{table}"}}))
    sealed.register(days_ago=400)
    database.psql(SHOP)
    return sealed
