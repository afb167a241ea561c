\ir lib/start.sql
CALL test.need_roles('operator');
CREATE TABLE t (id serial PRIMARY KEY, v text, "/*u='quoted'*/" int);
SELECT audit.enable('t'), audit.allow('operator', 'manage') \gset

CREATE SEQUENCE seen_actors MINVALUE 0;
-- The actors of the inserts since the last call.
CREATE FUNCTION actors() RETURNS text LANGUAGE sql AS $$
    WITH news AS (SELECT seq, actor FROM audit.changes
                  WHERE op = 'insert' AND seq > (SELECT last_value FROM seen_actors))
    SELECT string_agg(coalesce(actor, '-'), ' ' ORDER BY seq) FROM news
    HAVING setval('seen_actors', max(seq)) > 0
$$;

INSERT INTO t DEFAULT VALUES /*u='ann'*/;
SELECT is(actors(), '-', 'comments are not read by default');

SET ROLE operator;
SELECT is((audit.configure(actor_from => ARRAY['app.other'], retention => '7d')).actor_from, '{app.other}',
          'an array, beside a released option');
SELECT is((audit.configure(actor_from => '{app.other2}', min_retention => '1d')).actor_from, '{app.other2}',
          'beside min_retention');
SELECT audit.configure(actor_from => '{comment/u, request.jwt.claims/sub, app.json/a~1b/c, app.user_id}') \gset
SELECT is(cardinality((audit.configure('8d', '1h')).actor_from), 4, 'the released call leaves it alone');
PREPARE by_position AS SELECT audit.configure($1), audit.configure(NULL), audit.configure(interval '8d');
SELECT is(parameter_types, '{interval}', 'and is still the one that a position means')
FROM pg_prepared_statements WHERE name = 'by_position';
SELECT throws_ok(format('SELECT audit.configure(actor_from => %L)', ARRAY[entry]), '22023',
                 format('invalid entry "%s" in actor_from', entry))
FROM unnest('{"",comment,comment/,comment/a/b,primary_conninfo,app.,app.x/,app.x/~2,"a b.c"}'::text[]) AS entry;
SELECT throws_ok($$SELECT audit.configure(actor_from => '{NULL}')$$, '22004');
SELECT throws_ok($$SELECT audit.configure(actor_from => array_fill('a.b'::text, '{9}'))$$, '54000');
SELECT throws_ok($$SELECT audit.configure(actor_from => ARRAY['a.' || repeat('b', 200)])$$, '54000');
RESET ROLE;

BEGIN;
SET LOCAL app.user_id = 'setting';
INSERT INTO t DEFAULT VALUES;
SET LOCAL app.json = '{"a/b": {"c": 42}}';
INSERT INTO t DEFAULT VALUES;
SET LOCAL request.jwt.claims = '{"other": {"sub": "no"}, "sub": "cl\u00e4im"}';
INSERT INTO t DEFAULT VALUES;
INSERT INTO t DEFAULT VALUES /*route='%2F',u='ann%40x\'y'*/;
SET LOCAL audit.actor = 'own';
INSERT INTO t DEFAULT VALUES /*u='ann'*/;
COMMIT;
INSERT INTO t DEFAULT VALUES;
SELECT is(actors(), 'setting 42 cläim ann@x''y own -', 'audit.actor wins, then the first entry with a value');

INSERT INTO t (v) SELECT set_config('app.user_id', 'u' || n, true) FROM generate_series(1, 3) AS n;
SELECT is(actors(), 'u1 u2 u3', 'a setting may change between rows');

INSERT INTO t (v) VALUES ('/*u=''x''*/');
INSERT INTO t (v) SELECT $a$ $$; /*u='x'*/; $a$;
INSERT INTO t (v) SELECT E'\'; /*u=\'x\'*/; ';
INSERT INTO t (v) VALUES ('') RETURNING "/*u='quoted'*/" AS "/*u='x'*/" \g /dev/null
INSERT INTO t (v) /*u='x'*/ VALUES ('');
SELECT $$INSERT INTO t DEFAULT VALUES -- /*u='x'*/$$ \gexec
SELECT is(actors(), '- - - - - -', 'only a real comment at the end counts');

SET standard_conforming_strings = off;
INSERT INTO t (v) SELECT 'a\'; ' /*u='ann'*/;
RESET standard_conforming_strings;
INSERT INTO t (v) VALUES ('a\'), ('--') /*u='bob'*/;
SELECT is(actors(), 'ann bob bob', 'backslashes are read as the server reads them');

SELECT unnest(ARRAY[
    $$INSERT INTO t DEFAULT VALUES; /*u='after'*/ $$,
    $$INSERT INTO t DEFAULT VALUES /*u='first'*/ /*traceparent='00'*/;;$$,
    $$INSERT INTO t DEFAULT VALUES; INSERT INTO t DEFAULT VALUES /*u='both'*/$$,
    $$INSERT INTO t DEFAULT VALUES; INSERT INTO t DEFAULT VALUES /*u='a'*/; INSERT INTO t DEFAULT VALUES /*u='b'*/$$,
    $$INSERT INTO t DEFAULT VALUES /*u='a'*/; INSERT INTO t DEFAULT VALUES$$]) \gexec
SELECT is(actors(), 'after first both both - a b a -', 'semicolons, and several statements in one string');

PREPARE add AS INSERT INTO t DEFAULT VALUES /*u='preparer'*/;
EXECUTE add /*u='ann'*/;
EXECUTE add;
EXECUTE add /*u='a'*/ \; EXECUTE add /*u='b'*/;
SELECT is(actors(), 'ann - - -', 'EXECUTE goes by its own comment, and never by that of another');

DO $$ BEGIN EXECUTE $q$INSERT INTO t DEFAULT VALUES /*u='inner'*/$q$; END $$ /*u='outer'*/;
DO $$ BEGIN INSERT INTO t DEFAULT VALUES /*u='inner'*/; END $$;
SELECT is(actors(), 'outer -', 'a nested statement writes as the client''s statement');

SET app.user_id = 'next';
SELECT format($$INSERT INTO t DEFAULT VALUES /*%s*/$$, comment) FROM unnest(ARRAY[
    $$u='%00'$$, $$u='%ff'$$, $$u='%zz'$$, $$u='%4'$$, $$u='open$$, $$u=''$$, $$u='a' junk$$, '',
    format('u=%L', repeat('x', 1025)), format('u=%L', repeat('%41', 1000000))]) AS comment \gexec
SELECT is(actors(), rtrim(repeat('next ', 10)), 'a malformed comment has no value');
INSERT INTO t (v) SELECT left(set_config('request.jwt.claims', claims, true), 0) FROM unnest(ARRAY[
    '{"sub": "a"', '{"sub": "\u0000"}', '{"sub": "\ud800"}', '{"sub": null}', '{"sub": {}}', '["sub"]', 'words',
    repeat('{"sub":', 9000), format('{"sub": "%s"}', repeat('x', 1025)),
    format('{"sub": "a", "b": "%s"}', repeat('x', 70000))]) AS claims;
SELECT is(actors(), rtrim(repeat('next ', 10)), 'nor has a malformed claim');

BEGIN;
SELECT audit.configure(actor_from => '{}') \gset
INSERT INTO t DEFAULT VALUES;
SELECT is(actors(), '-', 'an empty list turns it off');
ROLLBACK;
INSERT INTO t DEFAULT VALUES;
SELECT is(actors(), 'next', 'and a rollback turns it on again');

\ir lib/finish.sql
