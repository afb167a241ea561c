"""The tupletrail binary: a configuration file, `forward` in the background, other commands."""

import re
import subprocess
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import yaml

from harness.database import Database
from harness.kafka import Kafka
from harness.process import Command, Process, run
from harness.service import Service
from harness.workspace import BINARY, LOOPBACK, listens, reserve_port, scratch_folder


class Forwarder(Process, Service):
    """`config` is merged into a working configuration, section by section.

    Slots belong to the whole server and positions to the whole Kafka cluster, so the source's name,
    and with it the forwarder's, is the database's unique one.
    """

    def __init__(
        self,
        database: Database,
        kafka: Kafka,
        topic: str,
        config: Mapping[str, Any] | None = None,
        *,
        listener: str = "PLAINTEXT",
        env: Mapping[str, str] | None = None,
        binary: Path = BINARY,
    ) -> None:
        self.database, self.kafka, self.topic = database, kafka, topic
        self.binary = binary
        self.http_port = reserve_port()
        self.config: dict[str, Any] = {
            "source": {"name": database.name, "postgres": database.dsn()},
            "forwarder": {"maintain_every": "1s"},
            "kafka": {
                "brokers": kafka.addresses(listener),
                "topic": topic,
                "partitions": 3,
                "properties": kafka.client_properties(listener),
            },
            "http": {"listen": f"{LOOPBACK}:{self.http_port}"},
        }
        self.config_file = scratch_folder("config") / "tupletrail.yaml"
        self.configure(config or {})
        super().__init__("forwarder", [binary, "forward", "--config", self.config_file], env=env)

    @property
    def forwarder_name(self) -> str:
        return str(self.config["forwarder"].get("name", self.config["source"]["name"]))

    @property
    def slot(self) -> str:
        return f"tupletrail_{self.forwarder_name}"

    def configure(self, config: Mapping[str, Any]) -> None:
        """Changes the file, for the next start or SIGHUP."""
        _merge(self.config, config)
        self.config_file.write_text(yaml.safe_dump(self.config))

    def wait_for_start(self) -> None:
        """Waits until it answers HTTP, by when it also handles signals."""
        self.wait_until(lambda: listens(self.http_port), "the forwarder to listen")

    def metric(self, name: str) -> float:
        with closing(HTTPConnection(LOOPBACK, self.http_port, timeout=30)) as connection:
            connection.request("GET", "/metrics")
            page = connection.getresponse().read().decode()
        return float(re.findall(rf"^{name}(?:{{.*}})? (\S+)", page, re.MULTILINE)[0])

    def close(self) -> None:
        self.kill()

    def command(
        self, name: str, *arguments: str, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """Runs another tupletrail command with this configuration."""
        command: Command = [self.binary, name, "--config", self.config_file, *arguments]
        return run(command, check=check, env=self._env, timeout=120)

    def watermark(self) -> int:
        """Every seq up to this is published; -1 before the forwarder has registered."""
        watermark = self.database.value(
            "SELECT watermark FROM audit_internal.forwarders WHERE name = %s", [self.forwarder_name]
        )
        return -1 if watermark is None else int(watermark)

    def wait_drained(self, timeout: float = 90) -> None:
        """Waits until the forwarder says that Kafka holds every event committed so far."""
        last = self.database.value("SELECT coalesce(max(seq), 0) FROM audit.outbox")
        self.wait_until(lambda: self.watermark() >= last, f"the watermark to reach {last}", timeout)


def _merge(target: dict[str, Any], changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        if isinstance(value, Mapping):
            _merge(target.setdefault(key, {}), value)
        else:
            target[key] = value
