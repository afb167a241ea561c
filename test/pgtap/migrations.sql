\ir lib/start.sql
CALL test.need_roles('app');

CREATE SCHEMA elsewhere AUTHORIZATION app;
SET ROLE app;
CREATE TYPE mood AS ENUM ('sad');
CREATE DOMAIN doomed AS int;
CREATE TABLE t (id int PRIMARY KEY, v text, card text, code int NOT NULL DEFAULT 5, m mood[], d doomed,
                tail text GENERATED ALWAYS AS (right(card, 8)) STORED);
INSERT INTO t VALUES (1, 'a', 'secret-1');
RESET ROLE;
SELECT audit.enable('t', mask => '{card}'), test.news() \gset
SET ROLE app;

ALTER TABLE t ADD n int DEFAULT 7;
UPDATE t SET n = 8;
SELECT is((test.last()).old_values, '{"n": 7}', 'an added column''s default is its old value');
ALTER TABLE t DROP v, ADD w text;
UPDATE t SET w = 'b';
SELECT is((test.last()).new_values, '{"w": "b"}', 'names and values after a drop');
SELECT is(test.news(), 'altered, update 1, altered, update 1', 'each leaves an event');
ALTER TABLE t DROP w, ADD w text;
SELECT is((test.last()).new_values -> 'dropped_columns', '["w"]', 'also when the column comes back at once');

ALTER TABLE t RENAME card TO pan;
SELECT is((test.last()).new_values -> 'renamed_columns', '{"card": "pan"}', 'a rename says what it renamed');
UPDATE t SET pan = 'secret-2';
SELECT is((test.last()).masked, '{pan,tail}', 'the mask follows');
ALTER TABLE t ALTER tail DROP EXPRESSION;
UPDATE t SET tail = 'secret-3';
ALTER TABLE t ALTER pan TYPE varchar(30);
ALTER TABLE t DROP pan;
ALTER TABLE t ADD pan text;
UPDATE t SET pan = 'secret-4';
SET check_function_bodies = off;
SET session_authorization = DEFAULT;
SET session_replication_role = replica;
RESET ROLE;
ALTER TABLE t RENAME pan TO card;
ALTER TABLE t ADD head text GENERATED ALWAYS AS (left(card, 8)) STORED;
UPDATE t SET card = 'secret-5';
RESET check_function_bodies;
RESET session_replication_role;
SELECT ok(NOT test.leaks('secret'), 'no migration uncovers a masked column');
SELECT test.news() \gset
SET ROLE app;

ALTER TABLE t ALTER w TYPE varchar;
ALTER TABLE t ALTER n TYPE int USING n + 1;
ALTER TABLE t ADD r float8 DEFAULT random();
SELECT is(test.news(), 'altered, rewritten, rewritten', 'a rewrite says so, even with the same type');
ALTER TYPE mood ADD VALUE 'glad';
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
ALTER TYPE mood RENAME TO feeling;
DROP DOMAIN doomed CASCADE;
SELECT is(test.news(), 'rewritten, altered, altered', 'changes that come through a type');
CREATE INDEX ON t (n);
ALTER TABLE t SET (fillfactor = 90), ALTER n SET DEFAULT 1, ADD CHECK (n > 0);
COMMENT ON TABLE t IS 'noted';
ALTER TABLE t SET UNLOGGED;
VACUUM FULL t;
SELECT is(test.news(), '', 'what changes neither rows nor columns is no event');
ALTER TABLE t SET LOGGED;
SELECT is(test.news(), 'rewritten', 'a crash may have emptied a table that was unlogged');

ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (code, id);
UPDATE t SET n = 20;
SELECT is((test.last()).key, '{"code": 5, "id": 1}', 'the key follows the primary key');
ALTER TABLE t RENAME code TO region;
ALTER TABLE t RENAME TO u;
ALTER TABLE u SET SCHEMA elsewhere;
UPDATE elsewhere.u SET n = 21;
SELECT results_eq('SELECT schema_name, table_name, key FROM test.last()',
                  $$VALUES ('elsewhere', 'u', '{"region": 5, "id": 1}'::jsonb)$$, 'names follow');
ALTER TABLE elsewhere.u DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (card);
UPDATE elsewhere.u SET n = 22;
SELECT is((test.last()).key, NULL, 'a masked primary key is not shown');
DROP TABLE elsewhere.u;
SELECT is(test.news(), 'altered, update 1, altered, renamed, renamed, update 1, altered, update, dropped',
          'the whole story');
RESET ROLE;
SELECT is(count(DISTINCT table_id)::int, 1, 'under one id') FROM audit.changes;

CREATE TYPE shape AS (id int, card text);
CREATE TABLE typed OF shape;
SELECT audit.enable('typed', mask => '{card}') \gset
ALTER TYPE shape RENAME ATTRIBUTE card TO pan CASCADE;
INSERT INTO typed VALUES (1, 'secret-6');
SELECT is((test.last()).masked, '{pan}', 'a typed table follows its type');

ALTER EVENT TRIGGER tupletrail_ddl_end DISABLE;
ALTER TYPE shape RENAME ATTRIBUTE pan TO unseen CASCADE;
ALTER EVENT TRIGGER tupletrail_ddl_end ENABLE ALWAYS;
SELECT throws_ok($$INSERT INTO typed VALUES (2, 'secret-7')$$, '42703',
                 'column "pan" in the audit setting "mask" does not exist in table public.typed',
                 'a mask that lost its column fails the write');
SELECT ok(NOT test.leaks('secret'), 'nothing has leaked');

\ir lib/finish.sql
