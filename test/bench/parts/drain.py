"""How fast a backlog reaches Kafka: beside the peers, and with rules or another format."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bench import contenders
from bench.backlog import BULK, Backlog, Drain, table_rows
from bench.contenders import DEBEZIUM, new_forwarder, new_slot
from bench.figures import OURS, Sheet, turns
from bench.lab import Lab
from bench.workload import filled_orders

_RECEIVER, _REFILL, _DECODING = "pg_recvlogical", "tupletrail, refill", "decoding alone"
_RATE = "events a second"
_RULES = 50

Drains = dict[str, list[Drain]]


def drain(lab: Lab, sheet: Sheet) -> None:
    drains = _race(lab, BULK, lab.rounds(3), [OURS, _RECEIVER, _REFILL])
    rate = _enter(sheet, f"transactions of {BULK:,}", drains)
    sheet.ratio("Refill rate over streaming rate", rate[_REFILL], rate[OURS], "≥ 1", "≥ 2")
    peaks = {name: [max(x.peak_megabytes for x in drains[name])] for name in (OURS, DEBEZIUM)}
    peak = sheet.measure("Peak resident memory", "MB", peaks, "lower")
    title = "Peak resident memory over Debezium's"
    sheet.ratio(title, peak[OURS], peak[DEBEZIUM], "≤ 1/10", "≤ 1/30")


def drain_single(lab: Lab, sheet: Sheet) -> None:
    _enter(sheet, "single-row transactions", _race(lab, 1, lab.rounds(2), [OURS, _RECEIVER]))


def shaping(lab: Lab, sheet: Sheet) -> None:
    plain, ruled, protobuf = "JSON", f"JSON, {_RULES} rules", "Protobuf"
    configs: dict[str, dict[str, Any]] = {
        plain: {},
        ruled: {"rules": [_rule(number) for number in range(_RULES)]},
        protobuf: {"kafka": {"format": "protobuf"}},
    }
    rounds = lab.rounds(3)
    with lab.postgres() as postgres:
        backlog = Backlog(lab, filled_orders(postgres, table_rows(lab), audited=True))
        waiting = {
            name: [backlog.waiting_forwarder(config) for _ in range(rounds)]
            for name, config in configs.items()
        }
        lab.say(f"writing {backlog.events:,} events")
        backlog.write(BULK)
        order = turns(list(configs), rounds)
        drains = _take_turns(lab, order, lambda name: backlog.forward(waiting[name].pop()))

    rate = sheet.measure(f"Drain, transactions of {BULK:,}", _RATE, _rates(drains))
    sheet.measure("The forwarder's CPU time", "µs an event", _cpu(drains))
    title = f"Drain rate with {_RULES} rules over none"
    sheet.ratio(title, rate[ruled], rate[plain], "≥ 0.9")
    sheet.ratio("Drain rate of Protobuf over JSON's", rate[protobuf], rate[plain], "≥ 0.7")


def _rule(number: int) -> dict[str, Any]:
    """It fits the events in all but one field, so every rule is tried on every event."""
    fields = ("application", "table", "schema", "login", "actor")
    miss = (f"batch-{number}-*", f"*-{number}", [f"a{number}", f"b{number}"])[number % 3]
    match = {"table": "ord*", "op": ["insert", "update"], fields[number % len(fields)]: miss}
    return {"name": f"rule_{number}", "match": match, "action": "drop"}


def _race(lab: Lab, rows_per_transaction: int, rounds: int, names: list[str]) -> Drains:
    """Debezium has a server of its own, because neither should have to decode the other's WAL."""
    with lab.postgres() as our_server, lab.postgres() as their_server:
        ours = Backlog(lab, filled_orders(our_server, table_rows(lab), audited=True))
        theirs = Backlog(lab, contenders.debezium_orders(their_server, table_rows(lab)))
        forwarders = [ours.waiting_forwarder() for _ in range(rounds)]
        slots = [new_slot(ours.database) for _ in range(rounds)]
        warm_up_slot, their_slot = (new_slot(theirs.database) for _ in range(2))
        lab.say(f"writing {ours.events:,} events for each side")
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda backlog: backlog.write(rows_per_transaction), (ours, theirs)))
        theirs.warm_debezium(warm_up_slot)

        ways: dict[str, Callable[[], Drain]] = {
            _DECODING: lambda: ours.decode(slots[0]),
            OURS: lambda: ours.forward(forwarders.pop()),
            _RECEIVER: lambda: ours.receive(slots.pop()),
            _REFILL: lambda: ours.forward(new_forwarder(lab, ours.database)),
            DEBEZIUM: lambda: theirs.debezium(their_slot),
        }
        order = list(turns(names, rounds))
        order.insert(len(order) // 2, DEBEZIUM)
        return _take_turns(lab, [_DECODING, *order], lambda name: ways[name]())


def _take_turns(lab: Lab, order: Iterable[str], run: Callable[[str], Drain]) -> Drains:
    drains = defaultdict(list)
    for name in order:
        drains[name].append(run(name))
        lab.say(f"{name}: {drains[name][-1].rate:,.0f} {_RATE}")
    return drains


def _enter(sheet: Sheet, shape: str, drains: Drains) -> dict[str, float]:
    rates = _rates(drains)
    sheet.measure(f"Inside the server, {shape}", _RATE, {_DECODING: rates.pop(_DECODING)})
    rate = sheet.measure(f"Drain, {shape}", _RATE, rates, "higher")
    sheet.measure(f"Its own process's CPU time, {shape}", "µs an event", _cpu(drains))
    for peer, targets in {DEBEZIUM: ("≥ 4", "≥ 10"), _RECEIVER: ("≥ 0.6", "≥ 1")}.items():
        sheet.ratio(f"Drain rate over {peer}'s, {shape}", rate[OURS], rate[peer], *targets)
    return rate


def _rates(drains: Drains) -> dict[str, list[float]]:
    return {name: [x.rate for x in runs] for name, runs in drains.items()}


def _cpu(drains: Drains) -> dict[str, list[float]]:
    return {
        name: [x.cpu_microseconds for x in runs]
        for name, runs in drains.items()
        if name not in (_DECODING, _RECEIVER)
    }
