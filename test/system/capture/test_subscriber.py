"""What a logical replication subscriber writes is captured like any other change."""

import trail

from harness import wait_until

COLUMNS = "(id int PRIMARY KEY, v text)"


def test_initial_copy_apply_and_truncate(database, empty, cleanup):
    publisher = empty
    publisher.psql(
        f"""CREATE TABLE t {COLUMNS}; CREATE TABLE p {COLUMNS};
            INSERT INTO t SELECT generate_series(1, 300); INSERT INTO p SELECT * FROM t;
            CREATE PUBLICATION everything FOR ALL TABLES;
            SELECT pg_create_logical_replication_slot('{database.name}', 'pgoutput');"""
    )
    database.psql(
        f"""CREATE TABLE t {COLUMNS}; CREATE TABLE p {COLUMNS} PARTITION BY RANGE (id);
            CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (1000);
            CREATE TABLE p2 PARTITION OF p DEFAULT;
            SELECT audit.enable(name, mask => '{{v}}', statement => true)
            FROM unnest('{{t,p}}'::regclass[]) AS name;
            CREATE SUBSCRIPTION {database.name} CONNECTION $${publisher.dsn()}$$
            PUBLICATION everything WITH (create_slot = false);"""
    )
    cleanup.callback(database.execute, f"DROP SUBSCRIPTION {database.name}")
    copied = "SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel"
    wait_until(lambda: database.value(copied), "the initial copy")
    publisher.execute(
        "".join(
            f"""UPDATE {name} SET v = 'S3CR3T' WHERE id = 1;
                UPDATE {name} SET id = 2000 WHERE id = 2;
                DELETE FROM {name} WHERE id = 3; TRUNCATE {name}; INSERT INTO {name} VALUES (0);"""
            for name in "tp"
        )
    )
    wait_until(lambda: database.value("SELECT true FROM p WHERE id = 0"), "the last change")

    def row(op, id):
        return op, {"id": id, "v": "***"}

    for name, move in [
        ("t", [("update", {"id": 2000})]),
        ("p", [row("delete", 2), row("insert", 2000)]),
    ]:
        assert trail.row_events(database, name) == [
            *(row("insert", id) for id in range(1, 301)),
            ("update", {"v": "***"}),
            *move,
            row("delete", 3),
            ("truncate", None),
            row("insert", 0),
        ]
