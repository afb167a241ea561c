"""Watching a topic fill at next to no cost, and checking it afterwards."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from confluent_kafka import OFFSET_END, KafkaException, Message, TopicPartition

from bench.workload import expect
from harness import Kafka, wait_until

PARTITIONS = 6  # the forwarder's default
PATIENCE_SECONDS = 120
_QUIET_SECONDS = 0.7


class Watch:
    """What a read_committed consumer can get from a topic, from now on."""

    def __init__(self, consumer: Any, topic: str) -> None:
        self._consumer = consumer
        self._topic = topic
        self._first = wait_until(self._ends_if_led, f"{topic} to have leaders")

    def count(self) -> int:
        return sum(self._ends()) - sum(self._first)

    def wait_for(self, records: int, check: Callable[[], None]) -> float:
        """The monotonic time at which the last of them came. `check` may explain a stall."""
        began = changed = time.monotonic()
        seen = 0
        while True:
            count, now = self.count(), time.monotonic()
            if count != seen:
                seen, changed = count, now
            elif now - changed > _QUIET_SECONDS:
                # Commit markers take offsets too, so reaching the count is not yet the end.
                if seen >= records:
                    return changed
                check()
                if now - changed > PATIENCE_SECONDS:
                    raise TimeoutError(f"{self._topic} stopped at {seen} of {records} records")
            remaining = (now - began) * (records - seen) / seen if seen else 0
            time.sleep(min(max(remaining / 4, 0.01), 0.2))

    def verify(self, rows: int, events_per_row: int) -> None:
        """Reads only the keys, which every format and contender has."""
        keys: Counter[bytes | None] = Counter()
        ends = self._ends()
        self.follow()
        unread = {p for p in range(PARTITIONS) if ends[p] > self._first[p]}
        deadline = time.monotonic() + PATIENCE_SECONDS
        while unread and time.monotonic() < deadline:
            messages = self._consumer.consume(20_000, 0.05)
            keys.update(map(Message.key, messages))
            unread -= {m.partition() for m in filter(Message.error, messages)}  # a partition's end
        tally = Counter(count for key, count in keys.items() if key and b'"id":' in key)
        expect(f"{self._topic}, as {{records: rows}}", dict(tally), {events_per_row: rows})

    def follow(self) -> None:
        self._consumer.assign(
            [TopicPartition(self._topic, p, offset) for p, offset in enumerate(self._first)]
        )

    def next_value(self, timeout: float) -> bytes | None:
        message = self._consumer.poll(timeout)
        if message is not None and message.error():
            raise KafkaException(message.error())
        return None if message is None else bytes(message.value())

    def _ends_if_led(self) -> list[int] | None:
        with suppress(KafkaException):
            return self._ends()
        return None

    def _ends(self) -> list[int]:
        """In one request."""
        query = [TopicPartition(self._topic, p, OFFSET_END) for p in range(PARTITIONS)]
        return [max(0, p.offset) for p in self._consumer.offsets_for_times(query, PATIENCE_SECONDS)]


@contextmanager
def watching(kafka: Kafka, topic: str, properties: dict[str, Any] | None = None) -> Iterator[Watch]:
    with closing(kafka.consumer(properties)) as consumer:
        yield Watch(consumer, topic)
