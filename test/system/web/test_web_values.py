"""Audited values reach the screen exactly, and only ever as text."""

import json
import random
from decimal import Decimal

import pytest
from psycopg import sql

MARKUP = """<b id="made">bold</b><img src=x onerror="document.title='ran'">&amp;"""


def new_values(page):
    return page.browser.script(
        "return [...document.querySelectorAll('.diff .new')].map(cell => cell.textContent)"
    )


def test_big_numbers_keep_every_digit(shop, page):
    key, amount = 2**53 + 1, "1234567890123456789012345678901234567890.123456789000"
    shop.execute(f"INSERT INTO orders VALUES ({key - 1}, 'other', 0), ({key}, 'big', {amount})")
    page.open()
    assert amount in page.rows()[0][3]
    page.click(f"id {key}")
    assert new_values(page) == [str(key), "big", amount, "masked"]


def random_json(rng, depth=0):
    def word():
        return "".join(rng.choices('ab"\\/[]{},: \n\té😀1', k=rng.randrange(5)))

    kind = rng.randrange(5 if depth == 3 else 7)
    if kind == 5:
        return f"[{','.join(random_json(rng, depth + 1) for _ in range(rng.randrange(4)))}]"
    if kind == 6:
        names = [word(), "__proto__", "constructor", "7"][: rng.randrange(5)]
        return f"{{{','.join(f'{json.dumps(n)}:{random_json(rng, depth + 1)}' for n in names)}}}"
    number = f"{rng.randrange(-(10**25), 10**25)}.{rng.randrange(100)}0"
    return [json.dumps(word()), number, "null", "true", "false"][kind]


def test_any_json_is_shown_as_it_was_stored(database, page):
    rng = random.Random(1)
    documents = [f"[{random_json(rng)}]" for _ in range(49)]
    deep = "[" * 200 + '"]", 9007199254740993' + "]" * 200
    database.execute("CREATE TABLE docs (doc jsonb); SELECT audit.enable('docs')")
    with database.connect(autocommit=False) as db:
        db.execute("SELECT audit.set_context(context => %s)", [deep])
        db.execute("INSERT INTO docs SELECT unnest(%s::text[])::jsonb", [documents])
    page.open("transaction", txid=database.value("SELECT max(txid) FROM audit.changes"))
    page.browser.script("document.querySelectorAll('.value button').forEach(b => b.click())")

    def exact(text):
        return json.loads(text, parse_float=lambda digits: Decimal(digits).as_tuple())

    assert list(map(exact, new_values(page))) == list(map(exact, documents))
    assert deep in page.texts("dd")


def test_markup_stays_text_in_every_view(database, page):
    name = sql.Identifier("""<b id="made">a.B</b>'""")
    with database.connect(autocommit=False, application_name=MARKUP[:60]) as db:
        db.execute(sql.SQL("CREATE TABLE {0} ({0} text PRIMARY KEY, v text)").format(name))
        db.execute("SELECT audit.enable(%s::regclass, statement => true)", [name.as_string(db)])
        db.execute("SELECT audit.set_context(actor => %s, context => %s)", [MARKUP, MARKUP])
        db.execute(sql.SQL("INSERT INTO {} VALUES (%s, %s)").format(name), [MARKUP + "#?%", MARKUP])

    page.open()
    for link in (".toggle", "a.key", "a.txid", "article header a", "nav a:nth-child(2)"):
        page.browser.one(link).click()
        page.settle()
        assert "<b id=" in page.text("main")
        assert page.browser.all("main :is(b, img), [role=alert], .empty") == []
    for view in ("search", "row", "transaction", "checks"):
        page.open(view, **dict.fromkeys(["q", "table", "key", "txid", "check"], MARKUP))
        assert page.browser.all("main :is(b, img)") == []


def test_the_browser_itself_refuses_to_parse_text_as_html(page):
    refusal = page.browser.script(
        "try { document.body.innerHTML = '<b>' } catch (error) { return error.message }"
    )
    assert "TrustedHTML" in refusal
    assert page.browser.complaints()


@pytest.mark.parametrize("column", ["__proto__", "constructor"])
def test_a_column_may_have_any_name(database, page, column):
    database.psql(f"""CREATE TABLE t (id int PRIMARY KEY, {column} text);
                      SELECT audit.enable('t'); INSERT INTO t VALUES (1, 'x')""")
    page.open()
    assert page.rows()[0][3] == f"{column} x"
    page.click("id 1")
    assert page.rows()[1] == [column, "", "x"]


def test_values_that_differ_do_not_look_alike(shop, page):
    values = [None, "NULL", "", "empty", "pay\u202eee", "a\u200bb"]
    for value in values:
        shop.execute("UPDATE notes SET body = %s", [value])
    page.open("row", table="notes", key="1", order="oldest")
    assert new_values(page)[2:] == ["NULL", "NULL", "empty", "empty", "payU+202Eee", "aU+200Bb"]
    assert page.texts(".new :is(.special, .unseen)") == ["NULL", "empty", "U+202E", "U+200B"]


def test_long_values_are_marked_where_they_differ_and_folded(shop, page):
    huge = 'a "quoted" 😀 word ' * 5000
    for body in ("Deliver 12 crates to the side door", "Deliver 72 crates to the side door", huge):
        shop.execute("UPDATE notes SET body = %s", [body])
    page.open("row", table="notes", key="1")
    assert page.texts("mark") == ["1", "7"]
    assert len(new_values(page)[0]) < 700
    page.browser.script("document.querySelector('.value button').click()")
    assert new_values(page)[0] == huge
