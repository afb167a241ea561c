\ir lib/start.sql

CREATE FUNCTION story(relation text, key jsonb, table_id bigint DEFAULT NULL) RETURNS text LANGUAGE sql
SET search_path = public
AS $$SELECT coalesce(string_agg(new_values ->> 's', ', '), '') FROM audit.history(relation, key, table_id)$$;

CREATE SCHEMA app;
CREATE TABLE app.t (id int PRIMARY KEY, s text);
SELECT audit.enable('app.t') \gset
INSERT INTO app.t VALUES (1, 'first'), (2, 'gone');
SELECT table_id AS first, txid AS first_txid, clock_timestamp() AS back_then FROM test.last() \gset
DROP SCHEMA app CASCADE;
CREATE SCHEMA app;
CREATE TABLE app.t (id int PRIMARY KEY, s text);
SELECT is(story('app.t', '1'), 'first', 'a table that is not audited does not hide the earlier one');
SELECT is_empty($$SELECT * FROM audit.coverage('app.t')$$, 'nor does it borrow its coverage');
SELECT audit.enable('app.t') \gset
SELECT clock_timestamp() AS enabled \gset
INSERT INTO app.t VALUES (1, 'second');
SELECT table_id AS second FROM test.last() \gset

SELECT is(story('app.t', '1'), 'first, second', 'every table that had the name');
SELECT is(story('app.t', '1', :first), 'first', 'table_id chooses the earlier one');
SELECT is(story('app.t', '1', :second), 'second', 'or the present one');
SELECT throws_ok($$SELECT story('app.t', '1', 5)$$, '42P01', 'no table named app.t has had table_id 5');

SET search_path = app, public;
SELECT results_eq(format('SELECT count(*)::int FROM audit.history(%s, %s%s)', relation, key, choice),
                  ARRAY[events], format('history(%s, %s%s)', relation, key, replace(choice, :'first', 'N')))
FROM unnest(ARRAY[$$'t'$$, $$'t'::text$$, $$'t'::regclass$$]) AS relation,
     unnest(ARRAY['1', $$'1'$$, $$'{"id": 1}'::jsonb$$, $$key => '{"id": 1}'$$]) AS key,
     (VALUES ('', 2), (', table_id => NULL', 2), (', table_id => ' || :first, 1)) AS c (choice, events);
RESET search_path;

SELECT is_empty(format('SELECT * FROM audit.as_of(NULL::app.t, %L)', :'enabled'),
                'as_of shows no row of the earlier table');
SELECT is_empty(format('SELECT * FROM audit.as_of(NULL::app.t, %L, 2)', :'enabled'), 'by key neither');
SELECT throws_like(format('SELECT * FROM audit.as_of(NULL::app.t, %L%s)', :'back_then', key),
                   '%auditing was off%', 'and refuses a time of the earlier table')
FROM unnest(ARRAY['', ', 1']) AS key;
SELECT is(string_agg(conflict, ''), 'the table has been dropped, or is not audited now',
          'revert does not take the present table for the earlier one')
FROM audit.revert(:first_txid, dry_run => false, skip_conflicts => true);
SELECT is_empty(format($$SELECT * FROM audit.revert(%s, false, 'app.t')$$, :first_txid), 'also when it is named');
SELECT results_eq('SELECT s FROM app.t', ARRAY['second'], 'and leaves it alone');
SELECT results_eq($$SELECT began_with, ended_with FROM audit.coverage('app.t')$$,
                  $$VALUES ('enabled', NULL)$$, 'coverage is that of the present table');

CREATE TABLE t (id int PRIMARY KEY, s text);
SELECT audit.enable('t') \gset
INSERT INTO t VALUES (1, 'public');
SELECT is(story('t', '1'), 'public', 'the same name in another schema is another name');

CREATE TABLE t_new (LIKE t INCLUDING ALL);
SELECT audit.enable('t_new') \gset
INSERT INTO t_new VALUES (1, 'copy');
ALTER TABLE t RENAME TO t_old;
ALTER TABLE t_new RENAME TO t;
UPDATE t_old SET s = 'late';
SELECT txid AS late_txid FROM test.last() \gset
SELECT is(story('t', '1'), 'public, late, copy', 'after a swap, one table and then the other');
SELECT is(story('t_old', '1'), 'public, late', 'a name that only one has had');
SELECT count(*) FROM audit.revert(:late_txid, dry_run => false) \gset
SELECT results_eq('SELECT t_old.s, t.s FROM t_old, t', $$VALUES ('public', 'copy')$$,
                  'revert follows the table, and not its name');

DROP TABLE app.t;
CREATE TABLE app.t (s text);
SELECT audit.enable('app.t') \gset
DROP TABLE app.t;
CREATE TABLE app.t (id text PRIMARY KEY, s text);
SELECT audit.enable('app.t') \gset
INSERT INTO app.t VALUES ('one', 'by text');
DROP TABLE app.t;
CREATE TABLE app.t (a int, b int, s text, PRIMARY KEY (a, b));
SELECT audit.enable('app.t') \gset
INSERT INTO app.t VALUES (1, 1, 'by two');
SELECT is(story('app.t', '1'), 'first, second', 'tables with no key or another are left out');
SELECT is(story('app.t', '"one"'), 'by text', 'so are those whose key has another type');
SELECT is(story('app.t', '{"a": 1, "b": 1}'), 'by two', 'the present key');
SELECT throws_ok($$SELECT story('app.t', '{"x": 1}')$$, '22023', '{"x": 1} is not a key of table app.t');
DROP TABLE app.t;
SELECT is(story('app.t', '1'), 'first, second', 'when no table has the name');
SELECT results_eq($$SELECT key FROM audit.coverage('app.t')$$, $$VALUES ('{a,b}'::text[])$$,
                  'coverage is then that of the last');

\ir lib/finish.sql
