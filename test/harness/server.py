"""`tupletrail serve` in the background, its tokens, and a plain HTTP client for it."""

import hashlib
import hmac
import json
import re
import ssl
import subprocess
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from email.message import Message
from http.client import HTTPConnection, HTTPSConnection
from typing import Any

import yaml

from harness.process import Command, Process, run
from harness.service import Service
from harness.tls import certificates
from harness.workspace import BINARY, LOOPBACK, listens, reserve_port, scratch_folder


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Message
    text: str

    def json(self) -> Any:
        """Numbers keep every digit."""
        return json.loads(self.text, parse_float=Decimal)


class Server(Process, Service):
    """`config` needs a `store` or a `source`. The server gets a port of its own."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.port = reserve_port()
        self.config = {"http": {"listen": f"{LOOPBACK}:{self.port}"}, **config}
        self.tls = "tls" in self.config.get("api", {})
        self.url = f"{'https' if self.tls else 'http'}://{LOOPBACK}:{self.port}"
        self.config_file = scratch_folder("config") / "tupletrail.yaml"
        self.config_file.write_text(yaml.safe_dump(self.config))
        super().__init__("server", [BINARY, "serve", "--config", self.config_file])

    def start(self) -> None:
        """Waits until it listens; `wait_ready` also waits for its database."""
        super().start()
        self.wait_until(lambda: listens(self.port), "the server to listen")

    def wait_ready(self) -> None:
        self.wait_until(lambda: self.request("GET", "/readyz").status == 200, "/readyz")

    def close(self) -> None:
        self.kill()

    def token(self, *arguments: str, check: bool = True) -> subprocess.CompletedProcess[str]:
        command: Command = [BINARY, "token", *arguments, "--config", self.config_file]
        return run(command, check=check, timeout=120)

    def issue(self, name: str, role: str = "reader", tables: Sequence[str] = ()) -> str:
        """The new token's secret."""
        limits = [word for table in tables for word in ("--table", table)]
        return self.token("issue", name, "--role", role, *limits).stdout.strip()

    def connect(self) -> HTTPConnection:
        if not self.tls:
            return HTTPConnection(LOOPBACK, self.port, timeout=90)
        trust = ssl.create_default_context(cafile=certificates().authority)
        return HTTPSConnection(LOOPBACK, self.port, timeout=90, context=trust)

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

    def metric(self, name: str) -> float:
        """The sum over all labels."""
        page = self.request("GET", "/metrics").text
        return sum(map(float, re.findall(rf"^{name}(?:{{.*}})? (\S+)", page, re.MULTILINE)))


def bearer(secret: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {secret}"}


def signed(
    app: str, secret: str, method: str, target: str, body: bytes = b"", *, age: int = 0
) -> dict[str, str]:
    """The headers of a request that was signed `age` seconds ago."""
    timestamp, nonce = str(int(time.time()) - age), uuid.uuid4().hex
    lines = [app, timestamp, nonce, method, target, hashlib.sha256(body).hexdigest()]
    signature = hmac.new(secret.encode(), "\n".join(lines).encode(), "sha256").hexdigest()
    return {"X-App-Id": app, "X-Timestamp": timestamp, "X-Nonce": nonce, "X-Signature": signature}
