"""The page says that a value was erased, and when, by whom and why."""

import pytest

from harness.erasures import erase
from harness.server import Server
from harness.trails import outbox_config


@pytest.fixture
def server(shop, cleanup):
    started = cleanup.enter_context(Server(outbox_config(shop)))
    started.wait_ready()
    return started


def test_an_erased_value_is_not_shown_as_stars(shop, page):
    erase(shop, "'orders', '42'")
    page.open("row", table="orders", key="42")
    assert "***" not in page.text("main")
    assert "erased" in page.texts(".diff .special")
    said = page.texts(".erasure")[0]
    assert said.startswith("Erased at 20")
    assert said.endswith(" by postgres: request 17")

    page.open("search", op="erase")
    assert "Values were erased: request 17" in page.text("tbody")
