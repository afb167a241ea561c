"""Hashed and partly masked values in mirrors and checks."""

from checking import Shop

from harness.mirroring import contents, shape

TABLE = """CREATE TABLE t (id int PRIMARY KEY, token uuid, note text, doc jsonb);
           SELECT audit.enable('t', {});
           INSERT INTO t SELECT n, gen_random_uuid(), 'clear', '{{"ssn": "S3CR3T", "a": 1}}'
           FROM generate_series(1, 3) AS n;"""
HIDDEN = """hash => '{id,token,note}', mask_json => '{"doc": ["/ssn"]}'"""
WHOLE, INCOMPLETE = [("t", 0, False, None)], [("t", 0, True, None)]


def test_a_mirror_has_hashes_as_text_and_passes_over_admin_events(mirrored):
    mirrored.run(
        TABLE.format(HIDDEN)
        + """GRANT SELECT ON t TO PUBLIC;
             UPDATE t SET token = NULL WHERE id = 1; UPDATE t SET id = 9 WHERE id = 2;
             DELETE FROM t WHERE id = 3"""
    )
    store = mirrored.store
    assert store.value("SELECT count(*) FROM trail.admin_events WHERE table_name = 't'") == 1
    assert [kind for _, kind in shape(store, "m.t")] == ["text", "text", "text", "jsonb"]
    keys = "SELECT key ->> 'id' FROM audit.changes WHERE op = 'update' ORDER BY seq"
    assert store.column("SELECT id FROM m.t ORDER BY token NULLS FIRST") == (
        mirrored.source.column(keys)
    )
    assert store.column("SELECT DISTINCT doc FROM m.t") == [{"ssn": "***", "a": 1}]
    assert mirrored.status() == WHOLE


def test_hiding_and_revealing_each_ask_for_a_snapshot(mirrored):
    store = mirrored.store
    mirrored.run(TABLE.format("full_row => false"))
    for options in ("hash => '{note}'", HIDDEN, "hash => '{id,token,note}', mask_json => '{}'"):
        mirrored.run(f"SELECT audit.enable('t', {options})")
        assert mirrored.status() == INCOMPLETE, options
        assert store.rows("SELECT FROM m.t WHERE note = 'clear'") == []
        mirrored.run("CALL audit.snapshot('t')")
        assert mirrored.status() == WHOLE, options
        assert store.rows("SELECT count(*), count(note) FROM m.t") == [(3, 3)]
    assert contents(store, "m.t", "doc") == contents(mirrored.source, "t", "doc")

    mirrored.run("SELECT audit.enable('t', hash => '{}')")
    assert mirrored.status() == INCOMPLETE
    mirrored.run("CALL audit.snapshot('t')")
    assert mirrored.status() == WHOLE
    mirrored.assert_equal("t")


def test_checks_do_not_judge_what_is_hidden(make_forwarder, make_collector):
    shop = Shop(make_forwarder(), make_collector({"mirror": {}}))
    shop.open(
        TABLE.format(HIDDEN).partition("INSERT")[0],
        """
        - {name: note, table: t, regex: {column: note, pattern: clear}}
        - {name: doc, table: t, regex: {column: doc, pattern: '.*S3CR3T.*'}}
        - {name: notes, table: t, unique: [note], every: 1h}
        - {name: docs, table: t, unique: [doc], every: 1h}
        """,
    )
    shop.write(ann="""INSERT INTO t VALUES (1, NULL, 'clear', '{"ssn": "S3CR3T"}')""")
    shop.collector.wait_mirrored()
    assert shop.culprits() == {}
    status = shop.status("judged, undecided")
    assert status["note"] == status["doc"] == (0, 1)
    assert shop.run_all("status, message") == {
        "notes": ("error", "table public.t: column note is hashed"),
        "docs": ("error", "table public.t: column doc is partly masked"),
    }
