"""In a database that is not UTF-8, every event can still be read in UTF-8."""

import pytest
import trail


@pytest.mark.parametrize(
    ("encoding", "word", "unconvertible"),
    [
        ("LATIN1", "café", None),
        ("WIN1252", "5 €", "6181"),
        ("EUC_JP", "日本語", "61f5a1"),
        ("SQL_ASCII", "café", "61ff62"),
    ],
)
def test_names_values_and_context(postgres, cleanup, encoding, word, unconvertible):
    database = postgres.create_database(encoding=encoding)
    cleanup.callback(postgres.drop_database, database)
    long = "x" + word * 1000
    database.execute(
        f"""CREATE TABLE "{word}" ("{word}" text PRIMARY KEY, list text[], "{word}2" text);
            SELECT audit.enable('"{word}"', mask => ARRAY['{word}2'], statement => true);
            SELECT audit.set_context('{word}', '["{word}"]');
            INSERT INTO "{word}" VALUES ('{word}', ARRAY['{long}'], '{word}')"""
    )
    assert database.rows(
        """SELECT table_name, new_values, masked, as_text, actor, context, strpos(statement, %s) > 0
           FROM audit.history(quote_ident(%s), jsonb_build_object(%s::text, %s::text))
           WHERE op = 'insert'""",
        [word] * 4,
    ) == [
        (
            word,
            {word: word, "list": [long], f"{word}2": "***"},
            [f"{word}2"],
            None,
            word,
            [word],
            True,
        )
    ]
    if unconvertible is None:
        return

    database.execute(
        f"""DO $$
            DECLARE
                odd text := convert_from('\\x{unconvertible}', '{encoding}');
            BEGIN
                EXECUTE format('CREATE TABLE t (id text PRIMARY KEY, j jsonb, %I int, %I text)',
                               odd, odd || 'pin');
                PERFORM audit.enable('t', mask => ARRAY[odd || 'pin']), audit.set_context(odd, odd);
                INSERT INTO t VALUES (odd, to_jsonb(odd), 1, 'S3CR3T');
                EXECUTE format('ALTER TABLE t RENAME TO %I', odd);
                EXECUTE format('DELETE FROM %I', odd);
            END $$"""
    )
    ((_, row),) = trail.row_events(database)
    assert (row["id"], row["j"]) == ({"hex": unconvertible}, {"hex": f"22{unconvertible}22"})
    assert len(row) == 4
    as_text = "SELECT as_text FROM audit.changes WHERE table_name = 't' AND op = 'insert'"
    assert database.value(as_text) == ["id", "j"]
    assert len(database.rows("SELECT * FROM audit.changes")) == 6
    assert "S3CR3T" not in str(database.column("SELECT o::text FROM audit.outbox AS o"))
