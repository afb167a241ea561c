"""What `forward`, `collect` and `serve` share: a configuration file, a process and an HTTP port."""

import json
import re
import subprocess
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from email.message import Message
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import yaml

from harness.process import Command, Process, run
from harness.service import Service
from harness.workspace import BINARY, LOOPBACK, listens, reserve_port, scratch_folder


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Message
    text: str

    def json(self) -> Any:
        """Numbers keep every digit."""
        return json.loads(self.text, parse_float=Decimal)


class Daemon(Process, Service):
    """Has a port of its own. `configure` gives it the rest of its configuration."""

    def __init__(
        self, name: str, command: str, env: Mapping[str, str] | None = None, binary: Path = BINARY
    ) -> None:
        self.binary = binary
        self.http_port = reserve_port()
        self.config: dict[str, Any] = {"http": {"listen": f"{LOOPBACK}:{self.http_port}"}}
        self.config_file = scratch_folder("config") / "tupletrail.yaml"
        super().__init__(name, [binary, command, "--config", self.config_file], env=env)

    def configure(self, config: Mapping[str, Any]) -> None:
        """Merges `config` into the file, section by section, for the next start or SIGHUP."""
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

    def wait_for_start(self) -> None:
        """Waits until it listens, by when it also handles signals."""
        self.wait_until(lambda: listens(self.http_port), f"the {self.name} to listen")

    def wait_ready(self) -> None:
        self.wait_until(lambda: self.get("/readyz")[0] == 200, f"the {self.name} to be ready")

    def connect(self) -> HTTPConnection:
        return HTTPConnection(LOOPBACK, self.http_port, timeout=90)

    def request(
        self,
        method: str,
        target: str,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
    ) -> Reply:
        with closing(self.connect()) as connection:
            connection.request(method, target, body, dict(headers or {}))
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read().decode())

    def get(self, path: str) -> tuple[int, str]:
        """The status and the body, once it listens."""
        self.wait_for_start()
        reply = self.request("GET", path)
        return reply.status, reply.text

    def samples(self, name: str) -> list[float]:
        """A metric's value for each set of labels."""
        page = self.get("/metrics")[1]
        return [float(x) for x in re.findall(rf"^{name}(?:{{.*}})? (\S+)", page, re.MULTILINE)]

    def metric(self, name: str) -> float:
        """The sum over all labels; 0 while the metric is absent."""
        return sum(self.samples(name))


def _merge(target: dict[str, Any], changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        if isinstance(value, Mapping):
            _merge(target.setdefault(key, {}), value)
        else:
            target[key] = value
