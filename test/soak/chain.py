"""Two forwarders, Kafka, two collectors, a store with mirrors, an archive and a server.

Under direct delivery there is no Kafka.
"""

import json
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from random import Random
from typing import Any

import psycopg

from harness import Kafka, Postgres, Proxy, scratch_folder, wait_until
from harness.collector import Collector, foreign_event, publish
from harness.daemon import Daemon
from harness.direct import DirectPipeline
from harness.health import QUICK_HEALTH, verdict, wait_for_verdict
from harness.pipeline import ROLE, Pipeline
from harness.seals import signing, verifying
from harness.server import Server
from soak.migrations import Migrations

TRANSACTIONS_A_SECOND = 15
LATE_TOPIC = "audit.late"
PATIENCE_SECONDS = 180
INSERT_LATE = """
    WITH untimed AS (
        INSERT INTO trail.untimed_ids (id, source, at) VALUES (%(id)s, %(source)s, %(at)s))
    INSERT INTO trail.stored_events
        (id, source, at, op, event, kafka_topic, kafka_partition, kafka_offset)
    VALUES (%(id)s, %(source)s, %(at)s, %(op)s, %(text)s, '', 0, 0)"""


class Chain:
    """Proxies stand between the forwarders and their servers, and before the store."""

    def __init__(self, stack: ExitStack, random: Random, delivery: str) -> None:
        self.stack, self.random = stack, random
        self.is_sealed, self.is_direct = delivery != "at_least_once", delivery == "direct"
        self.gone: set[str] = set()  # the events that failovers have lost
        self.late: set[str] = set()
        self.markers: dict[str, datetime] = {}  # each was committed before that time
        self._start_store()
        self.pipeline = (
            self._direct_pipeline() if self.is_direct else self._kafka_pipeline(delivery)
        )
        self._start_source()
        self._start_collectors()
        source = self.pipeline.forwarder.config["source"]
        self.server = Server({"source": source, "store": self._store_config, **QUICK_HEALTH})
        stack.enter_context(self.server)
        self.recover()
        self.wait_mirrored_so_far()  # a new mirror is healthy before it has its columns

    def _start_store(self) -> None:
        # What it acknowledges may be lost in a crash, as after a failover.
        self.store_server = Postgres(settings={"synchronous_commit": "off"})
        self.store = self.stack.enter_context(self.store_server).create_database(extension=False)
        self.store_proxy = self.stack.enter_context(Proxy(self.store_server.port))
        self._store_config = {"postgres": self.store.dsn(port=self.store_proxy.port)}

    def _kafka_pipeline(self, delivery: str) -> Pipeline:
        self.kafka = self.stack.enter_context(Kafka())
        self.kafka.create_topic(LATE_TOPIC)
        self.outlet_proxy = self.stack.enter_context(self.kafka.proxy())
        brokers = self.kafka.addresses("PROXIED")
        self._outlet: dict[str, Any] = {"kafka": {"brokers": brokers, "delivery": delivery}}
        postgres = self.stack.enter_context(Postgres())
        return Pipeline(postgres, self.kafka, rate=TRANSACTIONS_A_SECOND)

    def _direct_pipeline(self) -> Pipeline:
        self.outlet_proxy = self.stack.enter_context(Proxy(self.store_server.port))
        self._outlet = {"store": {"postgres": self.store.dsn(port=self.outlet_proxy.port)}}
        postgres = self.stack.enter_context(Postgres())
        return DirectPipeline(postgres, self.store, rate=TRANSACTIONS_A_SECOND)

    def _start_source(self) -> None:
        self.stack.enter_context(self.pipeline)
        self.pipeline.database.execute(f"SELECT audit.allow('{ROLE}', 'read')")
        self.migrations = Migrations(self.pipeline, self.random)
        self.source_proxy = self.stack.enter_context(Proxy(self.pipeline.postgres.port))
        self.pipeline.add_forwarder()
        for forwarder in self.pipeline.forwarders:
            forwarder.configure(self.pipeline.source_at(port=self.source_proxy.port))
            forwarder.configure(self._outlet)
            forwarder.configure(signing() if self.is_sealed else {})
            forwarder.start()

    def _start_collectors(self) -> None:
        self.archive = scratch_folder("archive") / "files"
        self.archive.mkdir()
        kafka = None if self.is_direct else self.kafka
        config = {
            "store": self._store_config | {"retention": "90d"},
            **({"collector": {"topics": [self.pipeline.topic, LATE_TOPIC]}} if kafka else {}),
            "mirror": {"target": "m.{table}"},
            "archive": {"folder": str(self.archive), "after": "0s", "every": "2s"},
            **(verifying() if self.is_sealed else {}),
        }
        self.collectors = [
            self.stack.enter_context(Collector(self.store, kafka, self.pipeline.topic, config))
            for _ in range(2)
        ]
        self.collectors[0].wait_ready()

    @property
    def daemons(self) -> list[Daemon]:
        return [*self.pipeline.forwarders, *self.collectors, self.server]

    def publish_late_event(self) -> None:
        """One for a period that has ended, which keeps the archive and retention at work."""
        at = datetime.now(UTC) - timedelta(days=self.random.randint(40, 400))
        event = foreign_event(at=at.isoformat())
        if self.is_direct:
            wait_until(lambda: self._insert(event), "a late event to be stored")
        else:
            publish(self.kafka, LATE_TOPIC, [event])
        self.late.add(event["id"])

    def _insert(self, event: dict[str, Any]) -> bool:
        """Returns False if retention has dropped its partition meanwhile."""
        self.store.execute("SELECT trail.ensure_partition(%s, 'month')", [event["at"]])
        try:
            with self.store.connect(autocommit=False) as session:
                session.execute("SET LOCAL synchronous_commit = on; SELECT trail.begin_writing()")
                session.execute(INSERT_LATE, event | {"text": json.dumps(event)})
        except psycopg.errors.CheckViolation:
            return False
        return True

    def write_marker(self) -> None:
        name = f"marker {len(self.markers)}"
        self.pipeline.database.execute("INSERT INTO markers VALUES (%s)", [name])
        self.markers[name] = self.pipeline.database.value("SELECT now()")

    def wait_blamed(self, stage: str) -> None:
        wait_for_verdict(self.server, stage, PATIENCE_SECONDS)

    def recover(self) -> None:
        """Waits until events flow and all is healthy. Takes only snapshots that are asked for."""
        self.pipeline.wait_streaming()
        try:
            self.server.wait_until(self._is_healthy, "good health", PATIENCE_SECONDS)
        except TimeoutError as error:
            error.add_note(self.server.command("status", check=False).stdout)
            if not self.is_direct:
                error.add_note(self.describe_offsets())
            raise

    def describe_offsets(self) -> str:
        """Tells a transaction that Kafka keeps open from a partition that nobody reads."""
        topic = self.pipeline.topic
        query = "SELECT next_offset FROM trail.offsets WHERE kafka_topic = %s"
        stored = self.store.column(f"{query} ORDER BY kafka_partition", [topic])
        stable = self.kafka.end_offsets(topic, "read_committed")
        return f"offsets: stored {stored}, stable {stable}, end {self.kafka.end_offsets(topic)}"

    def _is_healthy(self) -> bool:
        for daemon in self.daemons:
            if not daemon.running:
                raise RuntimeError(f"a {daemon.name} exited with {daemon.wait()} by itself")
        now = verdict(self.server)
        if now == "mirror":
            self.take_wanted_snapshots()
        return now == "healthy"

    def take_wanted_snapshots(self) -> bool:
        """Returns whether a mirror asked for one."""
        wanted = self.store.column("SELECT table_id FROM trail.mirror_status WHERE needs_snapshot")
        names = "SELECT relation::text FROM audit.tables WHERE table_id = ANY (%s)"
        for name in self.pipeline.database.column(names, [wanted]):
            self.pipeline.database.execute(f"CALL audit.snapshot('{name}')")
        if wanted:
            self.wait_mirrored_so_far()
        return bool(wanted)

    def wait_mirrored_so_far(self) -> None:
        """Takes health's word for it, which the comparison of copies then puts to the test."""
        now = self.pipeline.database.value("SELECT now()")
        is_complete = "SELECT complete_to > %s FROM trail.freshness WHERE stage = 'mirror'"
        self.server.wait_until(
            lambda: self.store.value(is_complete, [now]), "the mirror", PATIENCE_SECONDS
        )
