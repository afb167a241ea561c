"""What audit.as_of and audit.revert do beside other sessions, and what they tell their own."""

import pytest
from psycopg import errors

NOW = "SELECT clock_timestamp()"


def test_a_transaction_stays_whole_around_a_snapshot(audited):
    with audited.connect(autocommit=False) as writer:
        writer.execute("INSERT INTO t VALUES (1)")
        audited.execute("CALL audit.snapshot('t')")
        moment = audited.value(NOW)
        writer.execute("INSERT INTO t VALUES (2)")
    assert audited.rows("SELECT * FROM audit.as_of(NULL::t, %s)", [moment]) == []
    assert audited.rows("SELECT * FROM audit.as_of(NULL::t, %s, '1')", [moment]) == []


def test_an_attach_counts_when_its_transaction_ends(database):
    database.execute(
        """CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id);
           CREATE TABLE one AS SELECT 1 AS id;
           ALTER TABLE one ALTER id SET NOT NULL;
           CREATE TABLE other (id int);
           SELECT audit.enable('p'), audit.enable('other')"""
    )
    with database.connect(autocommit=False) as migration:
        migration.execute("ALTER TABLE p ATTACH PARTITION one FOR VALUES IN (1)")
        database.execute("CALL audit.snapshot('p')")
        moment = database.value(NOW)
        migration.execute("INSERT INTO other VALUES (1)")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="a partition was attached"):
        database.rows("SELECT * FROM audit.as_of(NULL::p, %s)", [moment])


def test_revert_names_the_columns_that_a_trigger_kept(audited):
    audited.execute(
        """ALTER TABLE t ADD changed_at timestamptz;
           CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN NEW.changed_at := now(); RETURN NEW; END';
           CREATE TRIGGER touch BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION touch();
           INSERT INTO t VALUES (1, 'a')"""
    )
    txid = audited.value("UPDATE t SET v = 'b' RETURNING pg_current_xact_id()")
    for dry_run in (True, False):
        assert audited.notices(f"SELECT audit.revert({txid}, {dry_run})") == [
            "triggers have set other values than the former ones in table public.t: changed_at"
        ]
    assert audited.value("SELECT v FROM t") == "a"


def test_a_dry_run_says_when_it_could_not_try_the_steps(audited):
    txid = audited.value("INSERT INTO t VALUES (1) RETURNING pg_current_xact_id()")
    (heard,) = audited.notices(f"BEGIN READ ONLY; SELECT audit.revert({txid})")
    assert heard.startswith("the steps were not tried")


def test_inheritance_children_are_not_left_out_in_silence(audited):
    audited.execute("CREATE TABLE heir () INHERITS (t)")
    txid = audited.value("INSERT INTO t VALUES (1) RETURNING pg_current_xact_id()")
    for call in (
        "SELECT audit.as_of(NULL::t, now())",
        f"SELECT audit.revert({txid}, relation => 't')",
        "CALL audit.snapshot('t')",
    ):
        assert "the tables that inherit from public.t are left out" in audited.notices(call)
