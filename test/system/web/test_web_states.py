"""Signing in, empty and failing views, themes and narrow screens."""

import pytest

VIEWS = {"search": {}, "row": {"table": "orders", "key": "42"}, "tables": {}, "health": {}}

# The least contrast, as WCAG defines it, between any visible text and what lies behind it.
CONTRAST = """
const channels = colour => colour.match(/[\\d.]+/g).map(Number);
const light = colour => [0.2126, 0.7152, 0.0722].reduce((sum, weight, index) =>
    sum + weight * ((channels(colour)[index] / 255 + 0.055) / 1.055) ** 2.4, 0.05);
const behind = element => {
    const colour = getComputedStyle(element).backgroundColor;
    return channels(colour)[3] === 0 ? behind(element.parentElement) : colour;
};
return Math.min(...[...document.querySelectorAll('body *')].filter(e => e.innerText).map(e => {
    const pair = [light(getComputedStyle(e).color), light(behind(e))];
    return Math.max(...pair) / Math.min(...pair);
}));
"""


def test_a_shared_link_opens_after_signing_in(shop, server, visitor):
    visitor.open("row", table="orders", key="42")
    visitor.sign_in("mistaken")
    assert visitor.text("h1") == "Sign in"
    assert "token" in visitor.text("[role=alert]")
    token = server.issue("auditor")
    visitor.sign_in(f" {token} ")
    assert visitor.texts(".timeline .badge") == ["update", "insert"]
    assert token not in visitor.browser.driver.current_url
    visitor.click("Sign out")
    assert "orders" not in visitor.text("body")
    visitor.open()
    assert visitor.text("h1") == "Sign in"


def test_a_revoked_token_is_signed_out(shop, server, page):
    page.click("Checks")
    server.token("revoke", "auditor")
    page.click("Tables")
    assert (page.text("h1"), page.texts("nav a")) == ("Sign in", [])


def test_a_limited_reader_is_told_what_they_miss(shop, server, visitor):
    visitor.open()
    visitor.sign_in(server.issue("support", tables=["public.notes"]))
    assert visitor.texts("nav a") == ["Search", "Tables", "Checks"]
    visitor.click(visitor.texts(".txid")[0])
    assert len(visitor.texts("article")) == 1
    assert "only your tables" in visitor.text(".note")
    visitor.open("health")
    assert visitor.text("[role=alert] strong") == "Your token does not allow this"


def test_empty_views_say_why(database, page):
    def says(view, **parameters):
        page.open(view, **parameters)
        return page.text(".empty h2")

    assert says("search") == "No events yet"
    assert says("tables") == "No audited tables"
    assert says("checks") == "No checks"
    database.execute("CREATE TABLE t (id int PRIMARY KEY); SELECT audit.enable('t')")
    assert says("search", actor="nobody") == "No events match"
    assert says("row", table="t", key="1") == "No events for this row"
    assert says("transaction", txid="1") == "No events in this transaction"
    assert says("transaction", txid="../tables") == "That is not a transaction"
    page.open("constructor")
    assert page.text("h1") == "There is no such view"


def test_a_bad_filter_is_explained_and_stays_to_be_mended(shop, page):
    page.search(**{"from": "the other day"})
    assert page.text("[role=alert] strong") == "That request is not valid"
    assert "from" in page.text("[role=alert] span")
    assert page.browser.one("[name=from]").get_attribute("value") == "the other day"


def test_it_recovers_when_the_database_returns(postgres, shop, page):
    postgres.stop()
    page.click("Tables")
    assert page.text("[role=alert] strong") == "The database is unavailable"
    postgres.start()
    page.click("Try again")
    assert len(page.rows()) == 2


def test_it_recovers_when_the_server_returns(shop, server, page):
    server.stop()
    page.click("Tables")
    assert page.text("[role=alert] strong") == "The server cannot be reached"
    server.start()
    page.click("Try again")
    assert len(page.rows()) == 2


def test_theme_follows_the_system_until_one_is_chosen(page):
    def scheme():
        return page.browser.script("return getComputedStyle(document.body).colorScheme")

    assert scheme() == "light"
    page.browser.prefer("dark")
    page.browser.wait(lambda: scheme() == "dark", "the dark theme")
    page.click("Light")
    page.open()
    assert scheme() == "light"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_views_are_legible_and_fit_a_phone(shop, page, scheme):
    page.browser.prefer(scheme)
    page.browser.resize(380, 800)
    txid = shop.value("SELECT max(txid) FROM audit.changes")
    for view, parameters in {**VIEWS, "transaction": {"txid": txid}}.items():
        page.open(view, **parameters)
        assert page.browser.all("main table"), view
        assert page.browser.script(CONTRAST) >= 4.5, view
        assert page.browser.script("return document.documentElement.scrollWidth") <= 380, view
