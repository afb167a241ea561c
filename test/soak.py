"""Random faults under write load, then the checker. `make soak` runs it."""

import argparse
import random
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack

from harness import Kafka, Postgres, Proxy, faults, wait_until
from harness.pipeline import Pipeline
from harness.process import started

TRANSACTIONS_A_SECOND = 40


class Soak:
    """Two instances of one forwarder, which reach both servers through proxies."""

    def __init__(self, stack: ExitStack, seed: int, delivery: str) -> None:
        self._stack = stack
        self._random = random.Random(seed)
        self._gone: set[str] = set()
        kafka = stack.enter_context(Kafka())
        self._kafka_proxy = stack.enter_context(kafka.proxy())
        postgres = stack.enter_context(Postgres())
        self._pipeline = stack.enter_context(Pipeline(postgres, kafka, rate=TRANSACTIONS_A_SECOND))
        self._postgres_proxy = stack.enter_context(Proxy(self._pipeline.postgres.port))
        self._pipeline.add_forwarder()
        for forwarder in self._pipeline.forwarders:
            forwarder.configure(self._pipeline.source_at(port=self._postgres_proxy.port))
            brokers = kafka.addresses("PROXIED")
            forwarder.configure({"kafka": {"brokers": brokers, "delivery": delivery}})
            forwarder.start()
        self._pipeline.wait_streaming()
        self._weights: dict[Callable[[], None], int] = {
            self.kill_forwarder: 16,
            self.stop_forwarder: 6,
            self.freeze_forwarder: 6,
            self.kill_in_large_transaction: 5,
            self.kill_in_refill: 5,
            self.cut_kafka: 12,
            self.freeze_kafka: 4,
            self.kill_kafka: 2,
            self.cut_postgres: 8,
            self.silence_postgres: 3,
            self.crash_postgres: 6,
            self.restart_postgres: 4,
            self.damage_slot: 10,
            self.change_publication: 6,
            self.delete_position: 2,
            self.switch_over: 2,
            self.fail_over_to_lagging: 2,
        }

    def choose(self) -> Callable[[], None]:
        return self._random.choices(list(self._weights), list(self._weights.values()))[0]

    def recover(self) -> None:
        self._pipeline.wait_streaming()
        for forwarder in self._pipeline.forwarders:
            if not forwarder.running:
                raise RuntimeError(f"a forwarder exited with {forwarder.wait()} by itself")

    def verify(self) -> str:
        self._pipeline.verify(gone=self._gone)
        events = self._pipeline.database.value("SELECT count(*) FROM audit.outbox")
        return f"{events} events, {len(self._pipeline.refill_reasons())} refills"

    def kill_forwarder(self) -> None:
        forwarder = self._random.choice(self._pipeline.forwarders)
        forwarder.kill()
        self._linger(0.3)
        forwarder.start()

    def stop_forwarder(self) -> None:
        forwarder = self._random.choice(self._pipeline.forwarders)
        forwarder.wait_for_start()
        if status := forwarder.stop():
            raise RuntimeError(f"SIGTERM ended a forwarder with status {status}")
        forwarder.start()

    def freeze_forwarder(self) -> None:
        forwarder = self._random.choice(self._pipeline.forwarders)
        forwarder.freeze()
        self._linger(7)
        forwarder.thaw()

    def kill_in_large_transaction(self) -> None:
        self._pipeline.write_bulk(self._random.randint(1000, 20_000))
        self._kill_all_soon()

    def kill_in_refill(self) -> None:
        with faults.forwarders_away(self._pipeline, "killed"):
            self._pipeline.write_bulk(self._random.randint(1000, 20_000))
            faults.drop_slot(self._pipeline)
        self._kill_all_soon()

    def cut_kafka(self) -> None:
        size, whole_request = self._random.randint(1, 5000), self._random.random() < 0.5
        self._kafka_proxy.cut_after(size, whole_request=whole_request)
        wait_until(self._kafka_proxy.tripped.is_set, "a request to be cut")

    def freeze_kafka(self) -> None:
        self._pipeline.kafka.freeze()
        self._linger(7)
        self._pipeline.kafka.start()

    def kill_kafka(self) -> None:
        self._pipeline.kafka.kill()
        self._pipeline.kafka.start()

    def cut_postgres(self) -> None:
        self._postgres_proxy.cut()

    def silence_postgres(self) -> None:
        self._postgres_proxy.pause()
        self._linger(7)
        self._postgres_proxy.resume()

    def crash_postgres(self) -> None:
        faults.crash_postgres(self._pipeline)

    def restart_postgres(self) -> None:
        self._pipeline.postgres.restart()
        self._pipeline.load.start()

    def damage_slot(self) -> None:
        kinds = [
            faults.drop_slot,
            faults.recreate_slot,
            faults.advance_slot,
            faults.invalidate_slot,
        ]
        with faults.forwarders_away(self._pipeline, self._random.choice(["killed", "frozen"])):
            self._random.choice(kinds)(self._pipeline)

    def change_publication(self) -> None:
        changes = list(faults.PUBLICATION_CHANGES.values())
        self._pipeline.database.execute(self._random.choice(changes))
        self._pipeline.forwarder.wait_drained()

    def delete_position(self) -> None:
        with faults.forwarders_away(self._pipeline, "killed"):
            faults.delete_position(self._pipeline)

    def switch_over(self) -> None:
        self._replace_primary(faults.switch_over)

    def fail_over_to_lagging(self) -> None:
        self._replace_primary(faults.fail_over_to_lagging)

    def _replace_primary(self, how: Callable[[Pipeline, Postgres], set[str] | None]) -> None:
        old = self._pipeline.postgres
        standby = self._stack.enter_context(old.standby())
        self._gone |= how(self._pipeline, standby) or set()
        self._postgres_proxy.target_port = standby.port
        old.close()

    def _kill_all_soon(self) -> None:
        self._linger(0.3)
        with faults.forwarders_away(self._pipeline, "killed"):
            pass

    def _linger(self, most_seconds: float) -> None:
        """How long a fault lasts is part of the schedule."""
        time.sleep(self._random.uniform(0, most_seconds))


def duration(text: str) -> float:
    units = {"s": 1, "m": 60, "h": 3600}
    return float(text[:-1]) * units[text[-1]] if text[-1:] in units else float(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="soak", description=__doc__)
    length = parser.add_mutually_exclusive_group(required=True)
    length.add_argument("--faults", type=int, default=sys.maxsize)
    length.add_argument("--duration", type=duration, default=float("inf"), help="as 90s, 20m or 8h")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument(
        "--delivery", choices=["transactional", "at_least_once"], default="transactional"
    )
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    print(f"seed {arguments.seed}, {arguments.delivery} delivery", flush=True)
    counts: Counter[str] = Counter()
    with ExitStack() as stack:
        soak = Soak(stack, arguments.seed, arguments.delivery)
        start = time.monotonic()
        try:
            while (
                counts.total() < arguments.faults and time.monotonic() - start < arguments.duration
            ):
                fault, began = soak.choose(), time.monotonic()
                counts[fault.__name__] += 1
                print(f"{counts.total():5} {fault.__name__:26}", end="", flush=True)
                fault()
                soak.recover()
                print(f"{time.monotonic() - began:5.1f} s", flush=True)
            summary = soak.verify()
        except Exception:
            for process in started:
                print(f"\n--- {process.folder.name}", *process.log().splitlines()[-40:], sep="\n")
            print(f"\nFAILED. SEED={arguments.seed} gives the same faults again.", flush=True)
            raise
        print(", ".join(f"{name} {count}" for name, count in counts.most_common()))
        print(f"PASSED: {counts.total()} faults in {time.monotonic() - start:.0f} s, {summary}")


if __name__ == "__main__":
    main()
