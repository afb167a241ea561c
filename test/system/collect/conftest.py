from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import pytest

from harness import Database, Kafka, Postgres
from harness.collector import Collector
from harness.forwarder import Forwarder
from harness.mirroring import Mirrored

OWNER = "collector"


@pytest.fixture
def store(postgres: Postgres) -> Iterator[Database]:
    """An empty database without the extension, owned by a role without special rights."""
    if not postgres.admin.rows("SELECT 1 FROM pg_roles WHERE rolname = %s", [OWNER]):
        postgres.admin.execute(f"CREATE ROLE {OWNER} LOGIN")
    created = postgres.create_database(extension=False)
    postgres.admin.execute(f"ALTER DATABASE {created.name} OWNER TO {OWNER}")
    yield created
    if not postgres.process.running:
        postgres.start()
    postgres.drop_database(created)


@pytest.fixture
def make_collector(store: Database, kafka: Kafka, topic: str) -> Iterator[Callable[..., Collector]]:
    """Makes collectors from `topic` to `store`, not yet started."""
    with ExitStack() as stack:

        def make(config: Mapping[str, Any] | None = None, **options: Any) -> Collector:
            collector = Collector(
                store, kafka, topic, {"store": {"postgres": store.dsn(user=OWNER)}}, **options
            )
            collector.configure(config or {})
            stack.callback(collector.close)
            return collector

        yield make


@pytest.fixture
def mirrored(
    make_forwarder: Callable[..., Forwarder], make_collector: Callable[..., Collector]
) -> Mirrored:
    both = Mirrored(make_forwarder(), make_collector({"mirror": {"target": "m.{table}"}}))
    both.forwarder.start()
    both.collector.start()
    return both
