\ir lib/start.sql
CALL test.need_roles('app', 'clerk', 'other_owner');
GRANT clerk TO app;

CREATE SCHEMA "My Schema";
CREATE TABLE "My Schema"."user" (id int PRIMARY KEY);
CREATE TABLE child (id int PRIMARY KEY REFERENCES "My Schema"."user" ON DELETE CASCADE);
CREATE TABLE t (id serial PRIMARY KEY, secret text, n int, flag boolean);
ALTER TABLE child OWNER TO other_owner;
GRANT USAGE ON SCHEMA "My Schema" TO clerk;
GRANT ALL ON "My Schema"."user" TO clerk;
SELECT audit.enable('"My Schema"."user"'), audit.enable('child'), audit.enable('t') \gset

SET SESSION AUTHORIZATION app;
SET ROLE clerk;
SET search_path = '';
SET application_name = 'check"out';
SET audit.actor = 'u-1';
INSERT INTO "My Schema"."user" VALUES (1);
RESET ALL;
RESET SESSION AUTHORIZATION;
SELECT results_eq(
    'SELECT schema_name, table_name, login, role, actor, application, client FROM test.last()',
    $$VALUES ('My Schema', 'user', session_user::text COLLATE "default", 'clerk', 'u-1', 'check"out', inet_client_addr())$$,
    'who wrote, and from where');

ALTER TABLE t OWNER TO app;
BEGIN;
SET LOCAL SESSION AUTHORIZATION app;
INSERT INTO t (id) VALUES (-1);
TRUNCATE t;
COMMIT;
INSERT INTO t (id) VALUES (-1);
SELECT is(array_agg(concat_ws(' ', op, login, role) ORDER BY seq),
          ARRAY[format('insert %s app', session_user), format('truncate %s app', session_user),
                format('insert %1$s %1$s', session_user)],
          'SET SESSION AUTHORIZATION changes the role, and not the login')
FROM audit.changes WHERE table_name = 't' AND op NOT IN ('schema', 'admin');
SET SESSION AUTHORIZATION app;
ALTER TABLE t ADD note text;
RESET SESSION AUTHORIZATION;
SELECT is(ARRAY[op, login, role], ARRAY['schema', session_user::text, 'app'], 'of a migration too')
FROM test.last();

INSERT INTO child VALUES (1);
SET ROLE clerk;
DELETE FROM "My Schema"."user";
RESET ROLE;
SELECT results_eq('SELECT table_name, op, role FROM test.last()', $$VALUES ('child', 'delete', 'clerk')$$,
                  'a cascade into another owner''s table names who caused it');

BEGIN;
SELECT audit.set_context(actor => 'u-2', context => '{"ticket": "T-7"}') \gset
INSERT INTO t DEFAULT VALUES;
SELECT results_eq('SELECT actor, context FROM test.last()',
                  $$VALUES ('u-2', '{"ticket": "T-7"}'::jsonb)$$, 'set_context');
SELECT audit.set_context(context => jsonb_build_object('n', 1)) \gset
INSERT INTO t DEFAULT VALUES;
SELECT results_eq('SELECT actor, context FROM test.last()', $$VALUES ('u-2', '{"n": 1}'::jsonb)$$,
                  'an omitted argument keeps its value');
SELECT audit.set_context('', '') \gset
INSERT INTO t DEFAULT VALUES;
SELECT ok(actor IS NULL AND context IS NULL, 'an empty string is no value') FROM test.last();
SAVEPOINT s;
SELECT audit.set_context('u-3') \gset
INSERT INTO t DEFAULT VALUES;
ROLLBACK TO s;
INSERT INTO t DEFAULT VALUES;
SELECT is((test.last()).actor, NULL, 'ROLLBACK TO forgets the actor');
SELECT audit.set_context('u-4') \gset
COMMIT;
INSERT INTO t DEFAULT VALUES;
SELECT is((test.last()).actor, NULL, 'and so does the end of the transaction');

CREATE FUNCTION context_of(given text) RETURNS jsonb LANGUAGE sql AS $$
    SELECT audit.set_context(context => given);
    INSERT INTO t (n) VALUES (1), (2), (3);
    SELECT (test.last()).context;
$$;
SELECT is(context_of(given), to_jsonb(given), 'a context that jsonb refuses is a string: ' || left(given, 20))
FROM unnest(ARRAY['{"a":', 'plain words', '"\u0000"', '1e999999', '"\ud800"', '[1e100000,1e100000]',
                  repeat('[', 100) || repeat(']', 100), repeat('[', 60000)]) AS given;
SELECT throws_ok($$SELECT context_of(repeat('x', 70000))$$, '54000',
                 'audit.context is 70000 bytes long, and the limit is 65536');

INSERT INTO t DEFAULT VALUES;
SELECT is((test.last()).statement, NULL, 'statements are not recorded by default');
SELECT audit.enable('t', mask => '{secret}', statement => true) \gset
UPDATE t SET secret = 'hunter1' /* hunter2 */, n = -4111, flag = true -- hunter3
WHERE id = 1 AND n IS NULL;
SELECT is((test.last()).statement, 'UPDATE t SET secret = $1 , n = $2, flag = $3 WHERE id = $4 AND n IS NULL',
          'literals and comments are removed');
UPDATE t SET secret = $x$hunter4$$ $x$ WHERE id = 1 \; DELETE FROM t WHERE secret = E'hunter4\'' OR id = 2;
SELECT results_eq('SELECT statement FROM audit.changes ORDER BY seq DESC LIMIT 2',
                  ARRAY['DELETE FROM t WHERE secret = $1 OR id = $2', 'UPDATE t SET secret = $1 WHERE id = $2'],
                  'each of several statements in one string has its own text');
DO $$ BEGIN UPDATE t SET secret = 'hunter5' WHERE id = 1; END $$;
SELECT is((test.last()).statement, 'DO $1', 'a DO block is one literal');
SELECT format('INSERT INTO t (secret) VALUES %s', string_agg('(''hunter6'')', ', '))
FROM generate_series(1, 2000) \gexec
SELECT ok(length((test.last()).statement) BETWEEN 4080 AND 4096, 'a long statement is cut');
SELECT ok(NOT test.leaks('hunter'), 'no masked value is anywhere');

\ir lib/finish.sql
