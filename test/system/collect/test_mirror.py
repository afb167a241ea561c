"""Mirror tables equal their source, in whatever order its events arrive."""

import json
import random

from harness import checker
from harness.collector import publish
from harness.mirroring import contents, shape


def test_values_keep_their_types(mirrored):
    mirrored.run(r"""
        CREATE TABLE t (id int PRIMARY KEY, n numeric(50,2), f float8, j json, b jsonb, a int[],
            js json[], at timestamptz, d date, i interval day to second, bytes bytea, r tstzrange,
            "It's ""%s"" $$" varchar(5), c char(3), now bit(3), was money, e inet, p point);
        CREATE TABLE log (line text, j json);
        CREATE TYPE mood AS ENUM ('sad');
        CREATE TYPE pair AS (x int, y text);
        CREATE TABLE own (id int PRIMARY KEY, m mood, ms mood[], p pair, o regclass,
            pin int, big text);
        SELECT audit.enable('t'), audit.enable('log'),
               audit.enable('own', mask => '{pin}', exclude => '{big}');
        INSERT INTO t VALUES
            (1, 1234567890123456789012345678901234567890.10, '-0', '{"a":  "\u0000"}', 'null',
             '[0:1]={1,2}', '{"1e999999"}', 'infinity', '0044-03-15 BC', '-1 day 02:00:00.5',
             '\x00ff', '[2020-01-01,)', 'é''"', 'a', '101', 12.5, '::1/64', '(1,2)'),
            (2, 'NaN', 'Infinity', 'null', '"text"', '{{1,NULL},{3,4}}', '{}', now(), NULL, NULL,
             '', 'empty', '', NULL, NULL, NULL, NULL, NULL);
        UPDATE t SET b = NULL, n = 1 WHERE id = 1;
        UPDATE t SET id = 3, b = 'null' WHERE id = 2;
        INSERT INTO log VALUES ('a', '1'), ('a', '1'), ('a', '1'), ('b', NULL), (NULL, NULL);
        UPDATE log SET line = 'c' WHERE ctid = '(0,1)';
        DELETE FROM log WHERE ctid = '(0,2)' OR line IS NULL;
        INSERT INTO own VALUES (1, 'sad', '{sad}', (1, 'y'), 't', 1234, 'left out');""")
    mirrored.assert_equal("t")
    mirrored.assert_equal("log")
    assert mirrored.store.rows("SELECT * FROM m.own") == [
        (1, "sad", ["sad"], '{"x": 1, "y": "y"}', "public.t", "***")
    ]
    assert mirrored.status() == [(name, 0, False, None) for name in ("log", "own", "t")]


def test_columns_may_have_names_that_only_plpgsql_reserves(mirrored):
    mirrored.run("""
        CREATE TABLE t (by int PRIMARY KEY, begin date, if json, loop text, strict boolean);
        CREATE TABLE log (execute int, while int);
        SELECT audit.enable('t'), audit.enable('log');
        INSERT INTO t VALUES (1, '2020-01-01', '{}', 'a', true), (2, NULL, NULL, NULL, NULL);
        UPDATE t SET by = 3, if = '[]' WHERE by = 1;
        DELETE FROM t WHERE by = 2;
        INSERT INTO log VALUES (1, 2);
        UPDATE log SET while = 3;""")
    mirrored.assert_equal("t")
    mirrored.assert_equal("log")


def test_the_cursor_passes_a_new_table_s_events_only_as_they_are_queued(mirrored):
    store = mirrored.store
    mirrored.collector.wait_for("SELECT count(*) FROM trail.cursors WHERE name = 'mirror'")
    with store.connect(autocommit=False) as gate:
        gate.execute("LOCK trail.mirrors IN SHARE MODE")
        mirrored.source.psql("CREATE TABLE t (id int PRIMARY KEY); SELECT audit.enable('t')")
        mirrored.collector.wait_for(
            """SELECT count(*) FROM pg_locks
               WHERE relation = 'trail.mirrors'::regclass AND NOT granted"""
        )
        assert store.value("SELECT revision FROM trail.cursors WHERE name = 'mirror'") == 0
    mirrored.run("INSERT INTO t VALUES (1)")
    mirrored.assert_equal("t")


def test_audit_table_holds_each_version_and_survives_a_refresh(mirrored):
    mirrored.run("""
        CREATE TABLE t (id int PRIMARY KEY, v text, w int);
        INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', 3);
        SELECT audit.enable('t');
        CALL audit.snapshot('t');
        UPDATE t SET v = 'A' WHERE id = 1;
        UPDATE t SET id = 4 WHERE id = 2;
        DELETE FROM t WHERE id = 3;
        SELECT audit.disable('t');
        DELETE FROM t WHERE id = 4;
        UPDATE t SET w = 9;
        SELECT audit.enable('t');""")
    assert mirrored.status() == [("t", 0, True, None)]
    mirrored.run("CALL audit.snapshot('t')")
    mirrored.assert_equal("t")
    assert mirrored.status() == [("t", 0, False, None)]
    mirrored.run("TRUNCATE t")
    mirrored.assert_equal("t")

    store = mirrored.store
    assert store.rows("SELECT trail_action, id, v, w FROM m.t_audit ORDER BY trail_seq, 1") == [
        ("INITIAL", 1, "a", 1),
        ("INITIAL", 2, "b", 2),
        ("INITIAL", 3, "c", 3),
        ("UPSERT", 1, "A", 1),
        ("DELETE", 2, None, None),
        ("UPSERT", 4, "b", 2),
        ("DELETE", 3, None, None),
        ("INITIAL", 1, "A", 9),
        ("DELETE", 4, None, None),
        ("DELETE", 1, None, None),
    ]
    records = mirrored.collector.kafka.records(mirrored.collector.topic)
    ids = {(r.partition, r.offset): r.json()["id"] for r in records}
    for partition, offset, event_id, group, in_order in store.rows(
        """SELECT trail_kafka_partition, trail_kafka_offset, trail_event_id::text,
                  trail_consumer_group,
                  trail_kafka_time BETWEEN trail_at - interval '1 ms' AND trail_inserted_at
           FROM m.t_audit"""
    ):
        assert (ids[partition, offset], group, in_order) == (event_id, store.name, True)


def test_columns_and_names_follow_the_source(mirrored):
    mirrored.run("""
        CREATE TABLE t (id int PRIMARY KEY, a text, b numeric, gone text, pin int);
        SELECT audit.enable('t');
        INSERT INTO t VALUES (1, '1', 1.5, 'history', 1234), (2, '2', 2, NULL, NULL);
        ALTER TABLE t RENAME a TO c;
        ALTER TABLE t DROP gone, ADD gone date;
        ALTER TABLE t ALTER id TYPE bigint, ALTER c TYPE int USING c::int, ALTER b TYPE int;
        UPDATE t SET gone = '2020-01-01', c = 10 WHERE id = 1;
        ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (c);
        UPDATE t SET id = 7;
        ALTER TABLE t RENAME TO u;
        DELETE FROM u WHERE c = 2;
        CREATE TABLE t (name text PRIMARY KEY);
        SELECT audit.enable('t');
        INSERT INTO t VALUES ('first');""")
    mirrored.assert_equal("u")
    mirrored.assert_equal("t")
    query = "SELECT to_jsonb(a) FROM m.u_audit AS a ORDER BY trail_seq LIMIT 1"
    first = {
        name.rstrip("0123456789"): value
        for name, value in mirrored.store.value(query).items()
        if value is not None and not name.startswith("trail_")
    }
    assert first == {"id": 1, "c": 1, "b_until_": 1.5, "gone_until_": "history", "pin": 1234}

    old_id = mirrored.source.value("SELECT table_id FROM audit.tables WHERE table_name = 't'")
    mirrored.run("""
        SELECT audit.enable('u', mask => '{pin}');
        DROP TABLE t;
        CREATE TABLE t (id int PRIMARY KEY);
        SELECT audit.enable('t');
        ALTER TABLE u RENAME TO v;
        INSERT INTO t VALUES (1);""")
    mirrored.assert_equal("t")
    assert contents(mirrored.store, f"m.t_{old_id}") == ["(first)"]
    assert mirrored.store.column("SELECT pin FROM m.v") == ["***"]


def random_script(chance: random.Random) -> str:
    lines = ["""CREATE TABLE t (id int PRIMARY KEY, v0 int); CREATE TABLE log (n int);
                SELECT audit.enable('t'), audit.enable('log');"""]  # fmt: skip
    columns = ["v0"]
    for n in range(1, 150):
        key, column = chance.randrange(6), chance.choice(columns)
        if n % 25:
            lines += chance.choices([
                f"INSERT INTO t (id, {column}) VALUES ({key}, {n}) ON CONFLICT DO NOTHING;",
                f"UPDATE t SET {column} = {n} WHERE id % 3 = {key % 3};",
                f"UPDATE t SET id = {key} WHERE id = {n % 6} AND {key} NOT IN (SELECT id FROM t);",
                f"DELETE FROM t WHERE id = {key};",
                f"INSERT INTO log VALUES ({key}), ({key}); UPDATE log SET n = 0 WHERE n = {n % 6};",
                "TRUNCATE t, log;",
            ], [12, 6, 6, 3, 2, 0.5])  # fmt: skip
        elif n % 50:
            lines += [f"ALTER TABLE t ADD v{n} int;"]
            columns.append(f"v{n}")
        else:
            lines += [f"ALTER TABLE t RENAME {column} TO v{n};"]
            columns[columns.index(column)] = f"v{n}"
    return "\n".join(lines)


def test_events_that_come_in_any_order_give_the_same_tables(mirrored, kafka, topic):
    chance = random.Random(3)
    mirrored.collector.kill()
    mirrored.collector.configure({"mirror": {"target": "{source}.{table}"}})
    mirrored.collector.start()
    mirrored.run(random_script(chance))

    # The same history under another source's name, in three shuffled instalments.
    events = [e for _, e in checker.whole_events(kafka.records(topic)) if e["op"] != "refill"]
    again = [e | {"source": "shuffled", "id": "f" + e["id"][1:]} for e in events]
    chance.shuffle(again)
    for n in range(3):
        publish(kafka, topic, again[n::3], partition=n)
        mirrored.collector.wait_mirrored()

    store, name = mirrored.store, mirrored.source.name
    for table in ("t", "log"):
        columns = ", ".join(column for column, _ in shape(mirrored.source, table))
        assert sorted(shape(store, f"shuffled.{table}")) == sorted(shape(mirrored.source, table))
        for copy in (f"{name}.{table}", f"shuffled.{table}"):
            assert contents(store, copy, columns) == contents(mirrored.source, table) != []
        columns += ", trail_seq, trail_action"
        assert contents(store, f"shuffled.{table}_audit", columns) == contents(
            store, f"{name}.{table}_audit", columns
        )


def test_chosen_tables_names_and_rebuilding(mirrored, topic):
    collector, store = mirrored.collector, mirrored.store
    collector.kill()
    chosen = [
        {"topic": topic, "table": "public.a", "target": "x.Copy", "audit_table": "y.log"},
        {"topic": "another", "table": "b"},
        "c_*",
    ]
    settings = {"tables": chosen, "audit_suffix": "_log", "column_prefix": "k_"}
    collector.configure({"mirror": settings})
    store.execute("CREATE SCHEMA m AUTHORIZATION collector; CREATE TABLE m.c_2 AS SELECT 'mine'")
    collector.start()
    mirrored.source.psql("""
        SELECT audit.enable_schema('public');
        SELECT format('CREATE TABLE %s (id int PRIMARY KEY)', t),
               format('INSERT INTO %s VALUES (1)', t)
        FROM unnest('{a,b,c_1,c_2,cx3}'::text[]) AS t \\gexec""")
    collector.wait_for_log("cannot mirror public.c_2 .*: table m.c_2 already exists")
    collector.wait_for("SELECT count(*) FROM y.log, m.c_1_log WHERE log.k_action = 'UPSERT'")
    assert contents(store, "m.c_2") == ["(mine)"]
    collector.wait_until(lambda: collector.metric("tupletrail_mirror_stalled_tables"), "the gauge")
    store.execute("DROP TABLE m.c_2, m.c_1, m.c_1_log")
    collector.wait_for("SELECT count(*) FROM m.c_2, m.c_1")

    def tables():
        query = """SELECT schemaname || '.' || tablename FROM pg_tables
                   WHERE schemaname IN ('m', 'x', 'y')"""
        return sorted(store.column(query))

    assert tables() == ["m.c_1", "m.c_1_log", "m.c_2", "m.c_2_log", "x.Copy", "y.log"]

    collector.stop()
    collector.configure({"mirror": {"tables": ["a", "b"], "column_prefix": "z_"}})
    collector.start()
    mirrored.run("INSERT INTO a VALUES (2)")
    assert store.column("SELECT z_action FROM m.a_log") == ["UPSERT", "UPSERT"]
    mirrored.assert_equal("b")

    collector.stop()
    del collector.config["mirror"]
    collector.configure({})
    collector.start()
    collector.wait_for("SELECT count(*) = 0 FROM trail.cursors WHERE name = 'mirror'")


def test_types_in_an_event_are_only_text(mirrored, kafka, topic):
    mirrored.run("CREATE TABLE t (id int PRIMARY KEY); SELECT audit.enable('t')")
    enabled = next(e for e in kafka.events(topic) if e["op"] == "schema")
    claims = ["int; DROP TABLE trail.events", "int default 1", "trail.events", "void", "bit(0)"]
    columns = [{"name": f"c{n}", "type": claim} for n, claim in enumerate(claims)]

    def forged(seq, **fields):
        return enabled | {"id": f"{seq}{enabled['id'][1:]}", "seq": enabled["seq"] + seq, **fields}

    enabled["new"]["columns"] += columns
    rows = [forged(n, op="insert", key={"id": key}, new={"c0": "x"}) for n, key in enumerate(
        [1, "one", None, 2], start=2)]  # fmt: skip
    publish(kafka, topic, map(json.dumps, [forged(1), *rows]))
    mirrored.collector.wait_mirrored()
    assert [kind for _, kind in shape(mirrored.store, "m.t")] == ["integer"] + ["text"] * 5
    assert contents(mirrored.store, "m.t", "id, c0") == ["(1,x)", "(2,x)"]
    assert mirrored.status() == [("t", 2, True, None)]


def test_history_outlives_the_store_s_retention(mirrored, kafka, topic):
    mirrored.run("""
        CREATE TABLE t (id int PRIMARY KEY, v int);
        SELECT audit.enable('t');
        INSERT INTO t VALUES (1, 1);
        UPDATE t SET v = 2;""")
    store, history = mirrored.store, "SELECT v FROM m.t_audit ORDER BY trail_seq"
    drop = """SELECT bool_and(trail.drop_partition(name))
              FROM trail.partitions WHERE present"""
    mirrored.collector.wait_for(drop)

    # The insert comes again, and then one that would have to undo the update.
    insert = next(event for event in kafka.events(topic) if event["op"] == "insert")
    publish(kafka, topic, [insert])
    mirrored.collector.wait_mirrored()
    assert (store.column(history), mirrored.status()) == ([1, 2], [("t", 0, False, None)])
    publish(kafka, topic, [insert | {"id": "f" + insert["id"][1:]}])
    mirrored.run("UPDATE t SET v = 3")
    assert (store.column(history), mirrored.status()) == ([1, 2, 3], [("t", 1, True, None)])
    mirrored.run("CALL audit.snapshot('t')")
    assert mirrored.status() == [("t", 0, False, None)]
