"""Private, real servers for the demo, the tests and the benchmarks. See docs/development.md."""

from harness.database import Database
from harness.forwarder import Forwarder
from harness.installation import Installation
from harness.kafka import Kafka, Record
from harness.postgres import Postgres
from harness.process import Process, run
from harness.proxy import Proxy
from harness.sizes import scaled
from harness.tls import Certificates, certificates
from harness.wait import wait_until
from harness.workspace import BINARY, REPOSITORY, reserve_port, scratch_folder, unique_name

__all__ = [
    "BINARY",
    "REPOSITORY",
    "Certificates",
    "Database",
    "Forwarder",
    "Installation",
    "Kafka",
    "Postgres",
    "Process",
    "Proxy",
    "Record",
    "certificates",
    "reserve_port",
    "run",
    "scaled",
    "scratch_folder",
    "unique_name",
    "wait_until",
]
