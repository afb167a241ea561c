"""The API's routes for checks, over what a real collector has found."""

from checking import Shop, wait_judged

from harness.api_client import Client
from harness.server import Server


def test_an_app_starts_a_run_and_reads_who_broke_it(make_forwarder, make_collector, cleanup):
    shop = Shop(make_forwarder(), make_collector({"mirror": {}}))
    shop.open(
        """CREATE TABLE "User.List" (id int PRIMARY KEY, email text);
           CREATE TABLE wages (id int PRIMARY KEY, wage int);
           SELECT audit.enable_schema('public');
           INSERT INTO "User.List" VALUES (1, 'a'), (2, 'b'); INSERT INTO wages VALUES (1, 5)""",
        """
        - {name: email, table: '"User.List"', unique: email, confirm_after: 0s}
        - {name: wage, table: wages, range: {column: wage, max: 9}}
        - {name: peek, table: '"User.List"', sql: SELECT * FROM @.wages, confirm_after: 0s}
        """,
    )
    shop.write(
        ann="""UPDATE "User.List" SET email = 'a' WHERE id = 2; UPDATE wages SET wage = 10"""
    )
    wait_judged(shop.collector)
    server = cleanup.enter_context(Server({"store": shop.collector.config["store"]}))
    app = Client(server, "app", ['"User.List"'])

    run = app.request("POST", "runs", {"check": "email"}).json()["id"]
    server.wait_until(lambda: app.get(f"runs/{run}")["finished_at"], "the run to end")
    result = app.get(f"runs/{run}/result")
    assert (result["run"]["status"], result["run"]["violations"]) == ("failed", 1)
    [event] = [violation["event"] for violation in result["violations"]]
    assert (event["actor"], event["table"], event["key"]) == ("ann", "User.List", {"id": 2})

    # A query may read any table, whichever one its check names.
    assert app.request("POST", "runs", {"check": "peek"}).status == 404
    limited, reader = Client(server, tables=['"User.List"']), Client(server)
    assert [check["name"] for check in limited.get("checks")["checks"]] == ["email"]
    assert {found["check"] for found in limited.get("violations")["violations"]} == {"email"}
    assert [check["name"] for check in reader.get("checks")["checks"]] == ["email", "peek", "wage"]
    [wage] = reader.get("violations", check="wage")["violations"]
    assert wage["event"]["actor"] == "ann"
