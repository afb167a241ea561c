\ir lib/start.sql

CREATE TABLE t (id int PRIMARY KEY, email text, card text, seen int, "Note" text,
                last4 text GENERATED ALWAYS AS (right(card, 4)) STORED,
                seen_twice int GENERATED ALWAYS AS (seen * 2) STORED);
SELECT audit.enable('t', exclude => '{seen}', mask => '{card}') \gset
SELECT results_eq('SELECT key, exclude, mask, full_row, capturing FROM audit.tables',
                  $$VALUES ('{id}'::text[], '{seen,seen_twice}'::text[], '{card,last4}'::text[], false, true)$$,
                  'generated columns inherit what hides their sources');
INSERT INTO t VALUES (1, 'a', 'card-secret', 1);
SELECT results_eq('SELECT new_values, masked FROM test.last()',
                  $$VALUES ('{"id": 1, "email": "a", "card": "***", "Note": null, "last4": "***"}'::jsonb,
                            '{card,last4}'::text[])$$, 'masked and excluded columns');
UPDATE t SET seen = 2;
SELECT is(test.news(), 'enabled, insert 1', 'a change of excluded columns alone is no event');
UPDATE t SET card = NULL;
SELECT is((test.last()).new_values, '{"card": "***", "last4": "***"}', 'a mask hides NULL too');

SELECT audit.enable('t', full_row => true), audit.enable('t', full_row => true) \gset
UPDATE t SET email = 'b';
SELECT is(test.news(), 'update 1, settings, update 1', 'only a real change of settings is an event');
SELECT is((test.last()).old_values, '{"id": 1, "email": "a", "card": "***", "Note": null, "last4": "***"}',
          'full_row, with the omitted options kept');
SELECT audit.enable('t', include => '{" note ", CARD}') \gset
UPDATE t SET email = 'c', "Note" = 'n';
SELECT is((test.last()).new_values, '{"id": 1, "Note": "n", "card": "***"}',
          'include adds the key, and forgives case and spaces');

SELECT table_id AS first_id FROM audit.tables \gset
SELECT test.news(), audit.disable('t') \gset
UPDATE t SET "Note" = 'unseen';
SELECT is_empty($$SELECT FROM pg_trigger WHERE tgrelid = 't'::regclass$$, 'disable removes the triggers');
ALTER TABLE t RENAME card TO pan;
SELECT audit.enable('t') \gset
SELECT is(test.news(), 'disabled, enabled', 'the gap shows');
SELECT results_eq('SELECT table_id, mask FROM audit.tables',
                  $$VALUES ($$ || :first_id || $$::bigint, '{pan,last4}'::text[])$$,
                  'the table keeps its id and masks across the gap');
SELECT ok(NOT test.leaks('secret'), 'nothing has leaked');
SELECT audit.enable('t', include => '{}', mask => '{}', exclude => '{}', full_row => false) \gset
UPDATE t SET pan = 'x', seen = 3;
SELECT is((test.last()).new_values, '{"pan": "x", "seen": 3, "last4": "x", "seen_twice": 6}',
          'an empty list clears');

CREATE TABLE keyless (a int, b int);
CREATE TABLE swapping (id int PRIMARY KEY DEFERRABLE, v int);
INSERT INTO keyless VALUES (1, 1);
SELECT audit.enable('keyless'), audit.enable('swapping') \gset
UPDATE keyless SET b = 2;
SELECT results_eq('SELECT key, old_values FROM test.last()',
                  $$VALUES (NULL::jsonb, '{"a": 1, "b": 1}'::jsonb)$$, 'a keyless table records whole rows');
SELECT is(key, '{}', 'a deferrable key is no key') FROM audit.tables WHERE table_name = 'swapping';
SELECT audit.enable('keyless', key => '{a}') \gset
UPDATE keyless SET b = 3;
SELECT results_eq('SELECT key, old_values FROM test.last()',
                  $$VALUES ('{"a": 1}'::jsonb, '{"b": 2}'::jsonb)$$, 'a given key');

CREATE VIEW a_view AS SELECT 1;
CREATE TEMP TABLE a_temp ();
CREATE FOREIGN DATA WRAPPER nowhere;
CREATE SERVER nowhere FOREIGN DATA WRAPPER nowhere;
CREATE FOREIGN TABLE a_foreign () SERVER nowhere;
SELECT throws_like(format('SELECT audit.enable(%L)', name), 'cannot audit %: it ' || reason, name) FROM (VALUES
    ('a_view', 'is a view'), ('a_temp', 'is a temporary table'), ('a_foreign', 'is a foreign table'),
    ('t_pkey', 'is not a table'), ('pg_class', 'is a system table'),
    ('audit.outbox', 'is part of the audit trail'), ('audit.outbox_00000001', 'is part of the audit trail')
) AS refused (name, reason);

CREATE FUNCTION hint_of(command text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    EXECUTE command;
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN hint;
END
$$;
SELECT throws_ok($$SELECT audit.enable('t', mask => '{emial}')$$, '42703',
                 'column "emial" does not exist in table public.t');
SELECT is(hint_of($$SELECT audit.enable('t', mask => '{emial}')$$), 'Did you mean "email"?', 'with a hint');
SELECT throws_ok($$SELECT audit.enable('t', mask => '{id}')$$, '22023',
                 'key column "id" of table public.t cannot be masked or excluded');
SELECT throws_ok($$SELECT audit.enable('t', exclude => '{pan}', key => '{last4}')$$, '22023',
                 'key column "last4" of table public.t cannot be masked or excluded');
SELECT throws_ok($$SELECT audit.enable('t', mask => '{NULL}')$$, '22004');
SELECT throws_ok('SELECT audit.enable(NULL)', '22004');

\ir lib/finish.sql
