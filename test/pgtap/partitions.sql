\ir lib/start.sql
CALL test.need_roles('app');

SET ROLE app;
CREATE TABLE p (id int PRIMARY KEY, v text, card text) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE mid PARTITION OF p FOR VALUES FROM (10) TO (20) PARTITION BY RANGE (id);
CREATE TABLE mid_a (card text, gone int, v text, id int NOT NULL);
ALTER TABLE mid_a DROP gone;
ALTER TABLE mid ATTACH PARTITION mid_a FOR VALUES FROM (10) TO (15);
CREATE TABLE referrer (id int REFERENCES p ON UPDATE CASCADE);
RESET ROLE;
SELECT audit.enable('p', mask => '{card}'), test.news() \gset
SELECT throws_ok($$SELECT audit.enable('mid_a')$$, '42809',
                 'table public.mid_a is audited as a partition of public.p');
SET ROLE app;

INSERT INTO p VALUES (1, 'a', 'secret-1');
INSERT INTO mid_a (id, v, card) VALUES (11, 'b', 'secret-2');
SELECT results_eq('SELECT table_name, new_values FROM test.last()',
                  $$VALUES ('p', '{"id": 11, "v": "b", "card": "***"}'::jsonb)$$,
                  'a nested partition with another column order writes as its table');
INSERT INTO referrer VALUES (1);
UPDATE p SET id = 12 WHERE id = 1;
SELECT is(test.news(), 'insert 1, insert 11, delete 1, insert 12', 'a move is a delete and an insert');
DROP TABLE referrer;

CREATE TABLE mid_b PARTITION OF mid FOR VALUES FROM (15) TO (20);
SELECT ok(NOT (test.last()).new_values ? 'rows_changed', 'a new partition brings no rows');
ALTER TABLE p RENAME TO q;
ALTER TABLE q RENAME card TO pan;
INSERT INTO mid_b VALUES (16, 'c', 'secret-3');
UPDATE mid_a SET pan = 'secret-4' WHERE id = 11;
SELECT is((test.last()).table_name, 'q', 'partitions learn of a rename');
TRUNCATE mid_b;
SELECT is((test.last()).new_values - '{columns,key,include,exclude,mask,virtual,full_row,statement}'::text[],
          '{"action": "rewritten", "command": "TRUNCATE", "partition": "public.mid_b", "rows_changed": true,
            "capturing": true}', 'truncating one partition is not truncating the table');
TRUNCATE low, q;
SELECT is(test.news(), 'attached, renamed, altered, insert 16, update 11, rewritten, truncate',
          'truncating the table is one event');

ALTER TABLE q DETACH PARTITION low;
INSERT INTO low VALUES (2);
TRUNCATE low;
SELECT is_empty($$SELECT FROM pg_trigger WHERE tgrelid = 'low'::regclass$$, 'a detached table is left clean');
DROP TABLE mid_b;
SELECT is(test.news(), 'detached, detached', 'detaching and dropping a partition');

RESET ROLE;
SELECT audit.enable('low', exclude => '{v}'), test.news() \gset
SET ROLE app;
ALTER TABLE q ATTACH PARTITION low FOR VALUES FROM (0) TO (10);
INSERT INTO q VALUES (3, 'secret-5', 'secret-6');
SELECT is(test.news(), 'disabled, attached, insert 3', 'an audited table can be attached, and writes once');
SELECT throws_ok('ALTER TABLE low DISABLE TRIGGER ALL', '42501');
SELECT throws_ok('ALTER TABLE ONLY q DISABLE TRIGGER USER', '42501');
RESET ROLE;
SELECT ok(NOT test.leaks('secret'), 'and what it hid stays hidden');

CREATE FOREIGN DATA WRAPPER nowhere;
CREATE SERVER nowhere FOREIGN DATA WRAPPER nowhere;
CREATE TABLE spread (id int) PARTITION BY LIST (id);
SELECT audit.enable('spread') \gset
SELECT throws_like('CREATE FOREIGN TABLE far PARTITION OF spread DEFAULT SERVER nowhere',
                   '%its partition public.far is a foreign table', 'a foreign partition is refused');
SELECT test.news(), audit.disable('spread') \gset
DROP TABLE q;
SELECT is(test.news(), 'disabled, dropped', 'dropping the table is one event');

CREATE TABLE parent (id int PRIMARY KEY, card text);
CREATE TABLE early (extra int) INHERITS (parent);
SELECT audit.enable('parent', mask => '{card}') \gset
CREATE TABLE late () INHERITS (early);
INSERT INTO early VALUES (1, 'secret-7');
INSERT INTO late VALUES (2, 'secret-8');
ALTER TABLE parent RENAME card TO pan;
UPDATE parent SET pan = 'secret-9';
SELECT set_eq($$SELECT table_name FROM audit.changes WHERE op = 'update' AND table_name <> 'q'$$,
              ARRAY['early', 'late'], 'inheritance children are audited as tables of their own');
SELECT ok(NOT test.leaks('secret'), 'and hide what their parent hides');
SELECT throws_ok($$SELECT audit.disable('late')$$, '2BP01');
SELECT audit.disable('parent') \gset
SELECT is_empty('SELECT FROM audit.tables', 'they are disabled with it');

\ir lib/finish.sql
