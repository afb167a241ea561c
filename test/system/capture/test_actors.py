"""What pgTAP cannot show of actors: other sessions, drivers' protocols, encodings and warnings."""

import pytest

CONFIGURE = "SELECT audit.configure(actor_from => '{comment/u,app.claims/sub}')"
ACTORS = "SELECT actor FROM audit.changes WHERE op = 'insert' ORDER BY seq"


def test_open_sessions_follow_a_change_and_do_not_wait_for_it(audited):
    with audited.connect() as writer, audited.connect(autocommit=False) as admin:
        writer.execute("INSERT INTO t VALUES (1) /*u='ann'*/")
        admin.execute(CONFIGURE)
        audited.execute("SET lock_timeout = '5s'; INSERT INTO t VALUES (2) /*u='ann'*/")
        admin.commit()
        writer.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
        writer.execute("INSERT INTO t VALUES (3) /*u='ann'*/")
        locks = (
            "SELECT mode FROM pg_locks WHERE relation = 'audit_internal.actor_sources'::regclass"
        )
        assert writer.execute(locks).fetchall() == []
    assert audited.column(ACTORS) == [None, None, "ann"]


def test_prepared_statements_pipelines_and_copy(audited):
    audited.execute(CONFIGURE)
    users = ["ann", "bob", "bob", "ann"] * 5
    with audited.connect() as connection:
        with connection.pipeline():
            for id, user in enumerate(users):
                connection.execute(f"INSERT INTO t VALUES (%s) /*u='{user}'*/", [id], prepare=True)
        with connection.cursor().copy("COPY t (id) FROM STDIN /*u='loader'*/") as copy:
            copy.write("100\n101\n")
        connection.execute("INSERT INTO t VALUES (%s)", [200])
    assert audited.column(ACTORS) == [*users, "loader", "loader", None]


def test_a_dump_keeps_the_settings_and_the_admin_events(audited, empty):
    audited.execute(
        f"""{CONFIGURE}, audit.configure(min_retention => '1 day');
            GRANT SELECT ON t, audit.tables TO pg_monitor; CREATE POLICY none ON t USING (false);
            ALTER TABLE t ENABLE ROW LEVEL SECURITY"""
    )
    empty.restore(audited.dump(), "--jobs=2")
    empty.execute("INSERT INTO t VALUES (1) /*u='ann'*/; SELECT audit.maintain()")
    assert empty.column(ACTORS) == ["ann"]
    for kept in ("SELECT * FROM audit.configure()", "TABLE audit.admin_events"):
        assert empty.rows(kept) == audited.rows(kept)
    empty.execute("REVOKE SELECT ON t FROM pg_monitor")
    revoked = empty.column("SELECT details -> 'revoked' FROM audit.admin_events")[-1]
    assert revoked == [{"grantee": "pg_monitor", "privilege": "SELECT"}]


@pytest.mark.parametrize(("encoding", "euro"), [("LATIN1", None), ("SQL_ASCII", "€")])
def test_escapes_are_utf8_in_any_database(postgres, cleanup, encoding, euro):
    database = postgres.create_database(encoding=encoding)
    cleanup.callback(postgres.drop_database, database)
    database.execute(f"CREATE TABLE t (); SELECT audit.enable('t'); {CONFIGURE}")
    for value in ("é%C3%A9", "%E2%82%AC", "%E9"):
        database.execute(f"INSERT INTO t DEFAULT VALUES /*u='{value}'*/")
    for value in (r"é\u00e9", r"\u20ac"):
        database.execute(
            f"""SET app.claims = '{{"sub": "{value}"}}'; INSERT INTO t DEFAULT VALUES"""
        )
    assert database.column(ACTORS) == ["éé", euro, None, "éé", euro]


def test_set_context_warns_only_where_it_names_nobody(audited):
    warnings = []
    with audited.connect() as connection:
        connection.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
        connection.execute("SELECT audit.set_context('ann')")
        connection.execute("SELECT audit.set_context(%s)", ["ann"])
        assert warnings == ["audit.set_context has no effect outside a transaction block"] * 2
        warnings.clear()

        connection.execute("SELECT audit.set_context('ann'); INSERT INTO t VALUES (1)")
        connection.execute("INSERT INTO t SELECT 2 FROM audit.set_context('ann')")
        with connection.pipeline():
            connection.execute("SELECT audit.set_context(%s)", ["ann"])
            connection.execute("INSERT INTO t VALUES (%s)", [3])
        with connection.transaction():
            connection.execute("SELECT audit.set_context('ann')")
        connection.execute("DO $$ BEGIN PERFORM audit.set_context('ann'); END $$")
        connection.execute("SET audit.actor = 'ann'")
    assert warnings == []
    assert audited.column(ACTORS) == ["ann"] * 3
