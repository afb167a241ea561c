"""One small OpenSearch node from conda-forge, on loopback and without security."""

import json
import shutil
from contextlib import closing
from http.client import HTTPConnection
from typing import Any

from harness.java import QUICK_START
from harness.process import Process, give_to_server_user
from harness.service import Service
from harness.tools import opensearch_environment
from harness.workspace import LOOPBACK, listens, reserve_port, scratch_folder

# The others only slow the start, and none of these calls out.
_MODULES = ("analysis-common", "lang-painless", "reindex", "transport-netty4")


class OpenSearch(Process, Service):
    """`start` does nothing while it runs; after `kill` it comes back with its data."""

    def __init__(self) -> None:
        prefix = opensearch_environment()
        installed = prefix / "libexec" / "opensearch"
        self.port = reserve_port()
        self.url = f"http://{LOOPBACK}:{self.port}"
        home = give_to_server_user(scratch_folder("opensearch-home"))
        for name in ("config", "data", "logs", "modules", "plugins", "tmp"):
            (home / name).mkdir()
            give_to_server_user(home / name)
        (home / "lib").symlink_to(installed / "lib")
        for module in _MODULES:
            shutil.copytree(installed / "modules" / module, home / "modules" / module)
        shutil.copy(installed / "config" / "log4j2.properties", home / "config")
        settings = {
            "discovery.type": "single-node",
            "network.host": LOOPBACK,
            "http.port": self.port,
            "path.repo": str(home / "tmp"),  # for snapshots
            "transport.port": reserve_port(),
            "cluster.routing.allocation.disk.threshold_enabled": False,
        }
        (home / "config" / "opensearch.yml").write_text(json.dumps(settings))
        command = [
            str(prefix / "lib" / "jvm" / "bin" / "java"),
            *QUICK_START,
            "-Xmx384m",
            f"-javaagent:{installed}/agent/opensearch-agent.jar",
            "-Djava.net.preferIPv4Stack=true",
            "-Dlog4j2.disable.jmx=true",
            f"-Djava.io.tmpdir={home}/tmp",
            f"-Dopensearch.path.home={home}",
            f"-Dopensearch.path.conf={home}/config",
            "-Dopensearch.distribution.type=tar",
            *("-cp", f"{installed}/lib/*", "org.opensearch.bootstrap.OpenSearch"),
        ]
        super().__init__("opensearch", command, unprivileged=True)

    def start(self) -> None:
        if not self.running:
            super().start()
        self.wait_until(lambda: listens(self.port), "OpenSearch to listen", 300)
        self.wait_until(
            lambda: self.call("GET", "_cluster/health").get("status") in ("yellow", "green"),
            "OpenSearch to recover",
        )

    def close(self) -> None:
        self.kill()

    def call(self, method: str, path: str, body: Any = None) -> Any:
        """The reply, of whatever status."""
        with closing(HTTPConnection(LOOPBACK, self.port, timeout=90)) as connection:
            text = None if body is None else json.dumps(body)
            connection.request(method, f"/{path}", text, {"Content-Type": "application/json"})
            return json.load(connection.getresponse())

    def documents(self, index: str, query: Any = None) -> dict[str, Any]:
        """Every matching document by its id; none if the index is missing."""
        self.call("POST", f"{index}/_refresh")
        search = {"size": 5000, "sort": ["id"], "query": query or {"match_all": {}}}
        found: dict[str, Any] = {}
        while hits := self.call("POST", f"{index}/_search", search).get("hits", {}).get("hits"):
            found |= {hit["_id"]: hit["_source"] for hit in hits}
            search["search_after"] = hits[-1]["sort"]
        return found
