"""SeaweedFS from conda-forge as an S3 server: on loopback, with telemetry off."""

import hashlib
import json
from contextlib import closing
from http.client import HTTPConnection

from harness.process import Process, run
from harness.service import Service
from harness.tools import seaweedfs
from harness.workspace import LOOPBACK, listens, reserve_port, scratch_folder, unique_name

ACCESS_KEY_ID = "harness"
SECRET_ACCESS_KEY = "not/a+secret"
_VERSIONING = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>"


class S3(Process, Service):
    def __init__(self) -> None:
        weed = seaweedfs()
        data = scratch_folder("seaweedfs-data")
        identity = {
            "name": "harness",
            "credentials": [{"accessKey": ACCESS_KEY_ID, "secretKey": SECRET_ACCESS_KEY}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (data / "s3.json").write_text(json.dumps({"identities": [identity]}))
        ports = {part: reserve_port() for part in ("master", "volume", "filer", "s3")}
        self.port, self._filer_port = ports["s3"], ports["filer"]
        self.url = f"http://{LOOPBACK}:{self.port}"
        options = [
            *(f"-{name}={LOOPBACK}" for name in ("ip", "ip.bind", "s3.ip.bind")),
            *(f"-{part}.port={port}" for part, port in ports.items()),
            *(f"-{part}.port.grpc={reserve_port()}" for part in ports),
            *(f"-{part}.localSocket={data}/{part}.sock" for part in ("filer", "s3")),
            *("-master.telemetry=false", "-s3.port.iceberg=0", "-s3.iam=false"),
            *("-master.volumeSizeLimitMB=64", "-volume.max=200", "-volume.minFreeSpace=0"),
            *("-s3", f"-s3.config={data}/s3.json", f"-dir={data}"),
        ]
        super().__init__("seaweedfs", [weed, "server", *options])

    def start(self) -> None:
        if not self.running:
            super().start()
        self.wait_until(lambda: listens(self.port), "SeaweedFS to listen", 180)

    def close(self) -> None:
        self.kill()

    def _put(self, path: str, body: str = "") -> None:
        run(
            [
                *("curl", "--fail-with-body", "--noproxy", "*", "--request", "PUT"),
                *("--aws-sigv4", "aws:amz:us-east-1:s3"),
                *("--user", f"{ACCESS_KEY_ID}:{SECRET_ACCESS_KEY}"),
                *("--header", f"x-amz-content-sha256: {hashlib.sha256(body.encode()).hexdigest()}"),
                *(("--data", body, "--header", "Content-Type: application/xml") if body else ()),
                f"{self.url}/{path}",
            ]
        )

    def create_bucket(self, *, versioning: bool = False) -> dict[str, str]:
        """The `archive.s3` section for a new bucket."""
        bucket = unique_name("audit").replace("_", "-")
        self._put(bucket)
        if versioning:
            self._put(f"{bucket}?versioning=", _VERSIONING)
        return {
            "endpoint": self.url,
            "bucket": bucket,
            "access_key_id": ACCESS_KEY_ID,
            "secret_access_key": SECRET_ACCESS_KEY,
        }

    def file(self, method: str, path: str, body: bytes | None = None) -> bytes:
        """Reads, writes or deletes "bucket/key" through the filer, which needs no signature."""
        with closing(HTTPConnection(LOOPBACK, self._filer_port, timeout=90)) as connection:
            connection.request(method, f"/buckets/{path}", body)
            reply = connection.getresponse()
            if reply.status >= 300:
                raise RuntimeError(f"{method} {path}: {reply.status} {reply.read()!r}")
            return reply.read()
