"""A small shop, audited and forwarded to Kafka on private servers. `make demo` runs it."""

import itertools
import sys
import textwrap
from contextlib import ExitStack

from harness import Database, Forwarder, Kafka, Postgres

TOPIC = "audit.shop"
COLOUR = sys.stdout.isatty()

SHOP = """
CREATE EXTENSION tupletrail;
CREATE TABLE customers (id int PRIMARY KEY, name text, card text, last_seen timestamptz);
CREATE TABLE orders (id int PRIMARY KEY, customer int, status text, total numeric);
"""
ENABLE = """
SELECT audit.enable('customers', mask => '{card}', exclude => '{last_seen}');
SELECT audit.enable('orders');
"""
BUSINESS = """
INSERT INTO customers VALUES (1, 'Corner Bakery', '4111 1111 1111 1111', now());
INSERT INTO orders VALUES (42, 1, 'new', 19.90), (43, 1, 'new', 5.00);

BEGIN;
SELECT audit.set_context(actor => 'clerk-7', context => '{"ticket": "T-7"}');
UPDATE orders SET status = 'paid' WHERE id = 42;
UPDATE customers SET card = '5500 0000 0000 0004';
DELETE FROM orders WHERE id = 43;
COMMIT;

UPDATE customers SET last_seen = now();        -- only an excluded column: no event
BEGIN; UPDATE orders SET total = 0; ROLLBACK;  -- rolled back: no event
"""
HISTORY = """
SELECT seq, op, old_values, new_values, actor FROM audit.history('orders', '{"id": 42}');
"""
SEGMENTS = "SELECT segment, opened_at::time(0), closed_at::time(0) FROM audit.segments;"
RETENTION = "SELECT audit.configure(retention => '1 second', segment_span => '1 second');"


def styled(text: str, code: int) -> str:
    return f"\033[{code}m{text}\033[0m" if COLOUR else text


def heading(text: str) -> None:
    print(f"\n{styled(text, 1)}\n", flush=True)


def show(text: str) -> None:
    print(textwrap.indent(text.strip("\n"), "    "), flush=True)


def do(database: Database, sql: str) -> None:
    show(styled(sql.strip(), 36))
    database.psql(sql)


def ask(database: Database, sql: str) -> None:
    show(styled(sql.strip(), 36))
    show(database.run("psql", "-Xq", "--pset=footer=off", "--command", sql).stdout)


def show_forwarding(forwarder: Forwarder) -> None:
    forwarder.wait_drained()
    forwarder.kafka.wait_settled(TOPIC)
    colour = "always" if COLOUR else "never"
    heading("5. The events of that business, read back from Kafka by `tupletrail tail`")
    lines = forwarder.command("tail", "--to-end", "--color", colour).stdout.splitlines()
    show("\n".join(itertools.dropwhile(lambda line: "insert" not in line, lines)))
    heading("6. One of those records as a consumer gets it")
    record = next(r for r in forwarder.kafka.records(TOPIC) if r.json()["op"] == "update")
    show(record.value.decode())


def show_retention(database: Database, forwarder: Forwarder) -> None:
    heading("7. Retention drops an outbox segment once it is old and Kafka holds all of it")
    ask(database, SEGMENTS)
    print()
    do(database, RETENTION)
    print()
    show(forwarder.wait_for_log("maintenance: dropped"))
    print()
    ask(database, SEGMENTS)
    in_outbox = database.value("SELECT count(*) FROM audit.changes")
    in_kafka = sum(event["op"] != "refill" for event in forwarder.kafka.events(TOPIC))
    print()
    show(f"The outbox now holds {in_outbox} events, and Kafka still has {in_kafka}.")


def main(stack: ExitStack) -> None:
    heading("1. Starting private servers (the first run builds the extension and fetches Kafka)")
    postgres = stack.enter_context(Postgres())
    show(f"PostgreSQL {postgres.installation.major} on port {postgres.port}")
    kafka = stack.enter_context(Kafka())
    show(f"Apache Kafka on {kafka.addresses()[0]}")
    database = postgres.create_database("shop", extension=False)

    heading("2. A shop with two audited tables, and `tupletrail forward` beside it")
    do(database, SHOP + ENABLE)
    forwarder = stack.enter_context(Forwarder(database, kafka, TOPIC, {"kafka": {"partitions": 1}}))
    print()
    show(forwarder.wait_for_log("streaming from"))

    heading("3. The shop does some business")
    do(database, BUSINESS)
    heading("4. One order's history, straight from the database")
    ask(database, HISTORY)
    show_forwarding(forwarder)
    show_retention(database, forwarder)


if __name__ == "__main__":
    try:
        with ExitStack() as servers:
            main(servers)
    except KeyboardInterrupt:
        print("\nInterrupted. The servers are stopped and their files removed.")
        sys.exit(130)
    print("\nDone. The servers are stopped and their files removed.")
