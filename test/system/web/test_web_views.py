"""A row's timeline, a transaction, and the audited tables."""

from selenium.webdriver import Keys


def test_timeline_shows_old_and_new_through_a_change_of_key(shop, page):
    shop.execute("UPDATE orders SET id = 43 WHERE id = 42")
    page.open()
    page.click("id 43")
    page.load(page.browser.driver.current_url)
    assert page.texts(".timeline .badge") == ["update", "update", "insert"]
    assert page.text(".timeline .note") == "The key changed from id 42 to id 43"
    assert page.rows(".timeline > li:nth-child(2) tbody tr") == [
        ["status", "new", "paid"],
        ["card", "masked", "masked"],
    ]
    assert '{"ticket": "T-7"}' in page.texts(".timeline > li:nth-child(2) dd")
    page.click("Reverse the order")
    assert page.texts(".timeline .badge") == ["insert", "update", "update"]


def test_only_changed_columns_of_a_whole_row_stand_out(shop, page):
    shop.psql("""SELECT audit.enable('orders', full_row => true, mask => '{}');
                 UPDATE orders SET total = 19.900""")
    page.open("row", table="orders", key="42")
    assert page.texts(".timeline > li:first-child :is(.old, .new)") == ["19.90", "19.900"]


def test_the_copied_call_undoes_the_transaction(shop, page):
    shop.execute("UPDATE orders SET total = 0; UPDATE notes SET body = ''")
    page.open()
    page.click(page.texts(".txid")[0])
    assert page.texts(".totals li") == ["1 update notes", "1 update orders"]
    assert page.rows(".diff tbody tr") == [
        ["total", "19.90", "0"],
        ["body", "paid at the counter", "empty"],
    ]

    def copied(index):
        button = page.browser.all(".copyable button")[index]
        button.send_keys(Keys.ENTER)
        page.browser.wait(lambda: button.text == "Copied", "the call to be copied")
        return page.browser.script("return navigator.clipboard.readText()")

    permissions = ["clipboardReadWrite", "clipboardSanitizedWrite"]
    page.browser.devtools("Browser.grantPermissions", origin=page.url, permissions=permissions)
    state = "SELECT total::text, body FROM orders, notes"
    assert len(shop.rows(copied(0))) == 2
    assert shop.rows(state) == [("0", "")]
    shop.execute(copied(1))
    assert shop.rows(state) == [("19.90", "paid at the counter")]


def test_a_long_transaction_is_counted_whole(shop, page):
    txid = shop.value("INSERT INTO notes SELECT generate_series(2, 61) RETURNING txid_current()")
    page.open("transaction", txid=txid)
    assert "60 events" in page.texts("h2")
    page.click("Show more")
    assert len(page.texts("article")) == 60


def test_a_change_of_actor_within_a_transaction_shows(shop, page):
    shop.execute("""SELECT audit.set_context(actor => 'clerk-1'); INSERT INTO notes VALUES (2);
                    SELECT audit.set_context(actor => 'clerk-2'); INSERT INTO notes VALUES (3)""")
    page.open("transaction", txid=shop.value("SELECT max(txid) FROM audit.changes"))
    assert ["clerk-2" in card for card in page.texts("article")] == [False, True]


def test_tables_show_what_is_hidden_and_when_auditing_was_off(shop, page):
    shop.psql("""SELECT audit.enable('orders', statement => true);
                 SELECT audit.disable('notes');
                 SELECT audit.enable('notes', include => '{id}');
                 SELECT audit.disable('notes');""")
    page.open("tables")
    notes, orders = page.rows()
    assert orders[2:6] == ["audited", "id", "card", "seen"]
    assert "with SQL text" in orders[0]
    assert orders[6].startswith("Since") and "\n" not in orders[6]
    assert notes[2:6] == ["off", "id", "", "body"]
    assert notes[6].count("not audited for") == 1
    assert notes[6].count("disabled by postgres") == 2
    page.click("orders")
    assert {row[2].split()[0] for row in page.rows()} == {"orders"}
