"""The demo's shop: everyday trade, a few mishaps, and the checks that catch them."""

import itertools
import json
import math
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from harness import Database
from harness.database import Row

CHECKS = [
    {"name": "has_email", "table": "public.customers", "not_null": "email"},
    {
        "name": "total_not_negative",
        "table": "public.orders",
        "range": {"column": "total", "min": 0},
    },
    {
        "name": "price_jump",
        "table": "public.products",
        "max_change": {"column": "price", "percent": 50},
    },
    {"name": "one_account_each", "table": "public.customers", "unique": ["email"], "every": "1h"},
    {"name": "has_products", "table": "public.products", "row_count": {"min": 5}, "every": "1h"},
]

_PLACES = ("Harbour", "Station", "Old Mill", "Riverside", "Market", "Hilltop")
_TRADES = ("Bistro", "Canteen", "Hotel", "Deli")
_NOTES = ("Deliver to the side door", "Deliver before 8", "Ring twice", "Invoice monthly")

Errors = tuple[type[Exception], ...]


class Shop:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._random = random.Random(7)
        database.psql(Path(__file__).with_suffix(".sql").read_text())
        self._skus = database.column("SELECT sku FROM products ORDER BY sku")
        self._customers = [1]
        for place, trade in itertools.product(_PLACES, _TRADES):
            self._sign_up(f"{place} {trade}", f"{place}-{trade}@example.com".replace(" ", "-"))

    def trade(self, seconds: float, per_second: float, tolerate: Errors = ()) -> None:
        """Business comes in waves."""
        deeds = (self._order, self._pay, self._ship, self._annotate, self._cancel, self._restock)
        end = time.monotonic() + seconds
        while (now := time.monotonic()) < end:
            with suppress(*tolerate):
                self._random.choices(deeds, weights=(30, 28, 26, 6, 4, 3))[0]()
            wave = 1.1 + 0.5 * math.sin(now / 40) + 0.3 * math.sin(now / 11)
            time.sleep(self._random.expovariate(per_second * wave))

    def mishaps(self) -> None:
        with self._as("back_office", "clerk-3", ticket="T-112") as db:
            db.execute("UPDATE products SET price = 2.15 WHERE sku = 'ESP-1K'")
        with self._as("back_office", "manager-1", ticket="T-113", reason="a typing error") as db:
            db.execute("UPDATE products SET price = 21.50 WHERE sku = 'ESP-1K'")
        self._sign_up("Pop-up Stall", None)
        self._sign_up("Corner Bakery Ltd", "corner-bakery@example.com")
        self._database.execute("SELECT audit.disable('order_lines')")
        self._database.execute("SELECT audit.enable('order_lines')")
        with self._as("back_office", "clerk-7", ticket="T-120") as db:
            db.execute("UPDATE products SET name = 'Decaf, 500 g (Swiss water)'")  # no WHERE

    @contextmanager
    def _as(self, login: str, actor: str, **context: str) -> Iterator[psycopg.Connection[Row]]:
        name = login.replace("_", "-")
        with self._database.connect(autocommit=False, user=login, application_name=name) as db:
            db.execute(
                "SELECT audit.set_context(actor => %s, context => %s)",
                [actor, json.dumps(context) if context else None],
            )
            yield db

    def _clerk(self) -> tuple[str, str]:
        return "back_office", f"clerk-{self._random.choice((3, 5, 7))}"

    def _ticket(self) -> str:
        return f"T-{self._random.randrange(200, 999)}"

    def _sign_up(self, name: str, email: str | None) -> None:
        customer = len(self._customers) + 1
        self._customers.append(customer)
        with self._as("storefront", f"customer-{customer}") as db:
            db.execute(
                "INSERT INTO customers VALUES (%s, %s, '4111 1111 1111 1111', now(), %s)",
                [customer, name, email and email.lower()],
            )

    def _order(self) -> None:
        customer = self._random.choice(self._customers)
        skus = self._random.sample(self._skus, self._random.randint(1, 2))
        with self._as("storefront", f"customer-{customer}") as db:
            db.execute(
                """WITH lines AS (
                       SELECT sku, quantity, price FROM products
                       JOIN unnest(%s::text[], %s::int[]) AS wanted (sku, quantity) USING (sku)),
                   placed AS (
                       INSERT INTO orders SELECT nextval('order_numbers'), %s, 'new',
                           sum(quantity * price) FROM lines RETURNING id)
                   INSERT INTO order_lines SELECT id, lines.* FROM placed, lines""",
                [skus, [self._random.randint(1, 12) for _ in skus], customer],
            )

    def _oldest(self, status: str) -> int | None:
        oldest: int | None = self._database.value(
            "SELECT min(id) FROM orders WHERE status = %s", [status]
        )
        return oldest

    def _pay(self) -> None:
        with self._as("storefront", "payment-webhook") as db:
            db.execute("UPDATE orders SET status = 'paid' WHERE id = %s", [self._oldest("new")])

    def _ship(self) -> None:
        order = self._oldest("paid")
        with self._as("warehouse", f"packer-{self._random.randint(1, 4)}") as db:
            db.execute("UPDATE orders SET status = 'shipped' WHERE id = %s", [order])
            db.execute(
                "UPDATE products AS p SET stock = stock - quantity FROM order_lines AS l "
                "WHERE l.sku = p.sku AND l.order_id = %s",
                [order],
            )

    def _annotate(self) -> None:
        with self._as(*self._clerk(), ticket=self._ticket()) as db:
            db.execute(
                "UPDATE orders SET note = %s, total = round(total * 0.95, 2) WHERE id = %s",
                [self._random.choice(_NOTES), self._oldest("new")],
            )

    def _cancel(self) -> None:
        order = self._oldest("new")
        with self._as(*self._clerk(), ticket=self._ticket()) as db:
            db.execute("DELETE FROM order_lines WHERE order_id = %s", [order])
            db.execute("UPDATE orders SET status = 'cancelled', total = 0 WHERE id = %s", [order])

    def _restock(self) -> None:
        with self._as("warehouse", "goods-in") as db:
            db.execute(
                "UPDATE products SET stock = stock + 100 WHERE sku = %s",
                [self._random.choice(self._skus)],
            )
