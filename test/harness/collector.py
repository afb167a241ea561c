"""`tupletrail collect` in the background, and records as another service would publish them."""

import json
import re
import subprocess
import uuid
from collections.abc import Iterable, Mapping
from contextlib import closing
from datetime import UTC, datetime
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import psycopg
import yaml
from confluent_kafka import Producer

from harness.database import Database
from harness.forwarder import _merge
from harness.kafka import Kafka
from harness.process import Command, Process, run
from harness.service import Service
from harness.workspace import BINARY, LOOPBACK, listens, reserve_port, scratch_folder


class Collector(Process, Service):
    """`config` is merged into a working configuration. Collectors of one store share a group."""

    def __init__(
        self,
        store: Database,
        kafka: Kafka,
        topic: str,
        config: Mapping[str, Any] | None = None,
        *,
        env: Mapping[str, str] | None = None,
        binary: Path = BINARY,
    ) -> None:
        self.store, self.kafka, self.topic, self.binary = store, kafka, topic, binary
        self.http_port = reserve_port()
        self.config: dict[str, Any] = {
            "kafka": {
                "brokers": kafka.addresses(),
                "topic": topic,
                # Kafka's least; the partitions of a killed instance wait this long.
                "properties": {"session.timeout.ms": 6000, "heartbeat.interval.ms": 200},
            },
            "store": {"postgres": store.dsn()},
            "collector": {"group": store.name},
            "http": {"listen": f"{LOOPBACK}:{self.http_port}"},
        }
        self.config_file = scratch_folder("config") / "tupletrail.yaml"
        self.configure(config or {})
        super().__init__("collector", [binary, "collect", "--config", self.config_file], env=env)

    def configure(self, config: Mapping[str, Any]) -> None:
        """Changes the file, for the next start."""
        _merge(self.config, config)
        self.config_file.write_text(yaml.safe_dump(self.config))

    def close(self) -> None:
        self.kill()

    def command(
        self, name: str, *arguments: str, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """Runs another tupletrail command, such as "archive verify", with this configuration."""
        command: Command = [self.binary, *name.split(), "--config", self.config_file, *arguments]
        return run(command, check=check, env=self._env, timeout=120)

    def get(self, path: str) -> tuple[int, str]:
        self.wait_until(lambda: listens(self.http_port), "the collector to listen")
        with closing(HTTPConnection(LOOPBACK, self.http_port, timeout=30)) as connection:
            connection.request("GET", path)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()

    def metric(self, name: str) -> float:
        """The sum over all labels; 0 while the metric is absent."""
        page = self.get("/metrics")[1]
        return sum(map(float, re.findall(rf"^{name}(?:{{.*}})? (\S+)", page, re.MULTILINE)))

    def wait_ready(self) -> None:
        """By then the store has its schema."""
        self.wait_until(lambda: self.get("/readyz")[0] == 200, "the collector to be ready")

    def wait_for(self, query: str, what: str = "", timeout: float = 90) -> Any:
        """Waits for a query on the store to give a true value. Its tables may be yet to come."""

        def ask() -> Any:
            try:
                return self.store.value(query)
            except (psycopg.errors.UndefinedTable, psycopg.errors.InvalidSchemaName):
                return None

        return self.wait_until(ask, what or query, timeout)

    def wait_stored(self, topic: str | None = None, timeout: float = 90) -> None:
        """Waits until the group has dealt with every record that the topic holds now."""
        topic = topic or self.topic
        ends = self.kafka.end_offsets(topic)
        self.wait_for(
            f"""SELECT bool_and(coalesce(next_offset, 0) >= e.last)
                FROM unnest(ARRAY{ends}::bigint[]) WITH ORDINALITY AS e (last, n)
                LEFT JOIN trail.offsets ON (kafka_topic, kafka_partition) = ('{topic}', n - 1)""",
            f"the store to reach offsets {ends}",
            timeout,
        )

    def wait_mirrored(self, topic: str | None = None, timeout: float = 90) -> None:
        self.wait_stored(topic, timeout)
        self.wait_for(
            """SELECT revision = trail.last_revision() FROM trail.cursors WHERE name = 'mirror'
                   AND NOT EXISTS (SELECT FROM trail.mirror_status WHERE queued > 0)""",
            "the mirror to catch up",
            timeout,
        )


def foreign_event(**fields: Any) -> dict[str, Any]:
    """The least that another service's event needs, and `fields`."""
    at = datetime.now(UTC).isoformat()
    return {"v": 1, "id": str(uuid.uuid4()), "source": "billing", "at": at, "op": "login", **fields}


def publish(
    kafka: Kafka, topic: str, values: Iterable[Any], partition: int = 0, key: bytes | None = None
) -> None:
    """Bytes, text and None go as they are, the rest as JSON. A missing topic gets 3 partitions."""
    if topic not in kafka.topics():
        kafka.create_topic(topic)
    producer = Producer(
        {
            "bootstrap.servers": ",".join(kafka.addresses()),
            "enable.idempotence": True,
            "log_level": 0,
        }
    )
    failures: list[Any] = []
    for value in values:
        data = value if value is None or isinstance(value, bytes | str) else json.dumps(value)
        producer.produce(
            topic, data, key, partition, on_delivery=lambda error, _: failures.append(error)
        )
    if producer.flush(90) or any(failures):
        raise RuntimeError(f"cannot publish to {topic}: {set(map(str, failures))}")
