from collections.abc import Callable

import pytest

from harness.collector import Collector
from harness.forwarder import Forwarder
from harness.mirroring import Mirrored


@pytest.fixture
def mirrored(
    make_forwarder: Callable[..., Forwarder], make_collector: Callable[..., Collector]
) -> Mirrored:
    both = Mirrored(make_forwarder(), make_collector({"mirror": {"target": "m.{table}"}}))
    both.forwarder.start()
    both.collector.start()
    return both
