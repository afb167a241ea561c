"""Tags, hashed values and admin events on the page."""

import pytest


@pytest.fixture(autouse=True)
def tenants(database):
    database.psql(
        """CREATE TABLE t (id int PRIMARY KEY, tenant text, token text);
           SELECT audit.enable('t', tags => '{tenant}', hash => '{token}');
           INSERT INTO t VALUES (1, '<b>a&b', 'S3CR3T'), (2, 'other', NULL);
           GRANT SELECT ON t TO PUBLIC"""
    )


def test_a_tag_leads_to_its_events(page):
    page.open(table="t", op="admin")
    assert "The table's privileges changed" in page.text("main")
    page.open("row", table="t", key="1")
    assert page.rows()[-1][0] == "token hashed"
    page.click("tenant <b>a&b")
    assert page.location() == ("search", {"tag": "tenant=<b>a&b"})
    (line,) = [" ".join(cells) for cells in page.rows() if "insert" in cells]
    assert "token hashed" in line
    page.open("tables")
    assert "hashed: token" in page.text("main")


def test_a_tenant_is_offered_only_what_it_may_see(database, visitor, server):
    txid = database.value("SELECT max(txid) FROM audit.changes WHERE op = 'insert'")
    visitor.open()
    visitor.sign_in(server.issue("tenant", tags=["tenant=other"]))
    assert visitor.texts("header nav a") == ["Search", "Tables"]
    visitor.open("transaction", txid=txid)
    assert "tenant other" in visitor.text("main")
    assert "a&b" not in visitor.text("main")
    assert "audit.revert" not in visitor.text("main")
