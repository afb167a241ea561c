"""What a forwarder costs while nothing is written."""

import time

from bench import contenders, workload
from bench.figures import Sheet
from bench.lab import Lab
from bench.machine import cpu_seconds


def idle(lab: Lab, sheet: Sheet) -> None:
    seconds = lab.seconds(20)
    with lab.postgres() as postgres:
        database = workload.filled_orders(postgres, 1, audited=True)
        # More often than by default, so that maintenance falls within the measurement.
        config = {"forwarder": {"maintain_every": "10s"}}
        forwarder = contenders.new_forwarder(lab, database, config)
        with contenders.streaming(forwarder), database.connect() as session:
            database.execute(f"UPDATE orders SET {workload.CHANGE}")
            forwarder.wait_drained()
            lab.kafka.wait_settled(forwarder.topic)
            updates = [x for x in lab.kafka.events(forwarder.topic) if x["op"] == "update"]
            workload.expect("updates in Kafka", len(updates), 1)
            backends = "SELECT pid FROM pg_stat_activity WHERE application_name = 'tupletrail'"
            groups = {"the forwarder": [forwarder.pid], "its backends": database.column(backends)}

            def cpu() -> dict[str, float]:
                return {name: sum(map(cpu_seconds, pids)) for name, pids in groups.items()}

            lab.say(f"idling for {seconds} s")
            before, wal_before = cpu(), workload.wal_position(session)
            time.sleep(seconds)
            shares = {name: [(x - before[name]) * 100 / seconds] for name, x in cpu().items()}
            wal = workload.wal_position(session) - wal_before

    sheet.measure("CPU while idle", "% of a core", shares)
    sheet.measure("WAL while idle", "bytes a second", {"the whole server": [wal / seconds]})
