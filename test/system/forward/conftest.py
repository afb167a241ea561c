from collections.abc import Callable, Iterator
from contextlib import ExitStack

import pytest

from harness import Kafka, Postgres, Proxy
from harness.pipeline import Pipeline


@pytest.fixture
def pipeline(postgres: Postgres, kafka: Kafka) -> Iterator[Pipeline]:
    """Writers at work in a new database of the shared server."""
    with Pipeline(postgres, kafka) as running:
        yield running
    if not postgres.process.running:
        postgres.start()


@pytest.fixture
def pipeline_on(kafka: Kafka, cleanup: ExitStack) -> Callable[[Postgres], Pipeline]:
    """The same on a server of the test's own, which this starts."""
    return lambda server: cleanup.enter_context(Pipeline(cleanup.enter_context(server), kafka))


@pytest.fixture
def kafka_proxy(pipeline: Pipeline) -> Iterator[Proxy]:
    """Stands between Kafka and `pipeline.forwarder`."""
    pipeline.forwarder.configure({"kafka": {"brokers": pipeline.kafka.addresses("PROXIED")}})
    with pipeline.kafka.proxy() as proxy:
        yield proxy
