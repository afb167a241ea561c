"""A standalone Kafka Connect worker on loopback, with Debezium's PostgreSQL connector."""

import json
from collections.abc import Mapping, Sequence
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection
from typing import Any

from harness.broker import Properties
from harness.database import SUPERUSER, Database
from harness.java import QUICK_START, java_command, resolve_jars
from harness.kafka import Kafka
from harness.process import Process
from harness.service import Service
from harness.workspace import LOOPBACK, listens, reserve_port, scratch_folder

DEBEZIUM_VERSION = "3.7.1.Final"
CONNECT_VERSION = "4.3.1"  # the one that this Debezium is built against
ARTIFACTS = (
    f"org.apache.kafka:connect-runtime:{CONNECT_VERSION}",
    f"org.apache.kafka:connect-json:{CONNECT_VERSION}",
    f"io.debezium:debezium-connector-postgres:{DEBEZIUM_VERSION}",
    "org.slf4j:slf4j-simple:1.7.36",
)

_WORKER: Properties = {
    "key.converter": "org.apache.kafka.connect.json.JsonConverter",
    "value.converter": "org.apache.kafka.connect.json.JsonConverter",
    "key.converter.schemas.enable": "false",
    "value.converter.schemas.enable": "false",
    "plugin.discovery": "service_load",  # scanning every class takes many seconds
}


class Connect(Service):
    """Writes JSON without schemas. A connector's name is also its slot's and its topics' prefix."""

    def __init__(
        self, kafka: Kafka, *, jvm_options: Sequence[str] = ("-Xmx512m", *QUICK_START)
    ) -> None:
        self.kafka = kafka
        self.port = reserve_port()
        folder = scratch_folder("connect")
        settings = {
            **_WORKER,
            "bootstrap.servers": ",".join(kafka.addresses()),
            "listeners": f"http://{LOOPBACK}:{self.port}",
            "offset.storage.file.filename": str(folder / "offsets"),
        }
        file = folder / "worker.properties"
        file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        options = [*jvm_options, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        options.append(f"-Djava.io.tmpdir={folder}")
        main_class = "org.apache.kafka.connect.cli.ConnectStandalone"
        command = java_command(resolve_jars(ARTIFACTS), main_class, options)
        self.process = Process("connect", [*command, file])

    def start(self) -> None:
        self.process.start()
        self.process.wait_until(
            lambda: listens(self.port) and self._request("GET", "/health")[0] == HTTPStatus.OK,
            "Kafka Connect to answer",
            180,
        )

    def close(self) -> None:
        self.process.kill()

    @staticmethod
    def topic(name: str, table: str) -> str:
        """Where a connector puts the changes of a table, given as schema.table."""
        return f"{name}.{table}"

    def add_debezium(
        self,
        name: str,
        database: Database,
        tables: Sequence[str],
        settings: Properties | None = None,
    ) -> None:
        """Takes no snapshot. It makes its slot, publication and topics if they are missing."""
        config = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": LOOPBACK,
            "database.port": database.port,
            "database.user": SUPERUSER,
            "database.dbname": database.name,
            "plugin.name": "pgoutput",
            "slot.name": name,
            "publication.autocreate.mode": "filtered",
            "snapshot.mode": "no_data",
            "table.include.list": ",".join(tables),
            "topic.prefix": name,
            "topic.creation.default.partitions": 3,
            "topic.creation.default.replication.factor": len(self.kafka.brokers),
            **(settings or {}),
        }
        self._call("PUT", f"/connectors/{name}/config", {k: str(v) for k, v in config.items()})

    def wait_streaming(self, name: str, database: Database) -> None:
        """Waits until the connector will see every later change."""

        def streams() -> bool:
            self.check(name)
            return bool(
                database.rows(
                    "SELECT FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid"
                    " WHERE slot_name = %s AND state = 'streaming'",
                    [name],
                )
            )

        self.process.wait_until(streams, f"connector {name} to stream")

    def check(self, name: str) -> None:
        """Raises if the connector or its task has failed."""
        status = self._call("GET", f"/connectors/{name}/status")
        for piece in (status["connector"], *status["tasks"]):
            if piece["state"] == "FAILED":
                raise RuntimeError(f"connector {name} failed:\n{piece.get('trace')}")

    def remove(self, name: str) -> None:
        """Its slot and topics stay."""
        self._call("DELETE", f"/connectors/{name}")

    def _call(self, method: str, path: str, body: Mapping[str, str] | None = None) -> Any:
        status, text = self._request(method, path, body)
        if status >= HTTPStatus.BAD_REQUEST:
            raise RuntimeError(f"Kafka Connect answered {method} {path} with {status}: {text}")
        return json.loads(text) if text else None

    def _request(
        self, method: str, path: str, body: Mapping[str, str] | None = None
    ) -> tuple[int, str]:
        with closing(HTTPConnection(LOOPBACK, self.port, timeout=120)) as connection:
            content = None if body is None else json.dumps(body)
            connection.request(method, path, content, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, response.read().decode()
