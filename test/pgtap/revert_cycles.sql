\ir lib/start.sql
\ir lib/revert.sql

CREATE FUNCTION state() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN rows_of('team') || ' / ' || rows_of('person');
END
$$;
\set note_state 'SELECT state() AS before \\gset'
SELECT audit.enable_schema('public') \gset

CREATE TABLE team (id int PRIMARY KEY, name text UNIQUE, boss int);
CREATE TABLE person (id int PRIMARY KEY, team int NOT NULL REFERENCES team ON DELETE CASCADE,
                     mentor int REFERENCES person ON DELETE SET NULL);
ALTER TABLE team ADD FOREIGN KEY (boss) REFERENCES person ON DELETE SET NULL;
INSERT INTO team VALUES (1, 'red'), (2, 'blue');
INSERT INTO person VALUES (1, 1, 2), (2, 1, 1), (3, 2, 1);
UPDATE team SET boss = 1;
:note_state
DELETE FROM team WHERE id = 1;
:remember
SELECT is(conflicts(:txid), NULL, 'a dry run finds a way through a cycle');
SELECT is(state(), '(2,blue,) / (3,2,)', 'and changes nothing');
SELECT test.news() \gset
SELECT undo(:txid) \gset
SELECT is(state(), :'before', 'cascaded rows and nulled references come back');
SELECT is(count(*)::int, 3, 'each row is inserted once, as it was')
FROM audit.changes WHERE context -> 'reverts' ->> 'txid' = :'txid' AND op = 'insert'
    AND new_values IN ('{"id": 1, "name": "red", "boss": 1}', '{"id": 1, "team": 1, "mentor": 2}',
                       '{"id": 2, "team": 1, "mentor": 1}');
DROP TABLE team, person;

CREATE TABLE team (id int PRIMARY KEY, boss int);
CREATE TABLE person (id int PRIMARY KEY, team int NOT NULL REFERENCES team ON DELETE CASCADE);
ALTER TABLE team ADD FOREIGN KEY (boss) REFERENCES person;
INSERT INTO team VALUES (1);
INSERT INTO person VALUES (1, 1);
UPDATE team SET boss = 1;
DELETE FROM team;
SELECT undo() \gset
SELECT is(state(), '(1,1) / (1,1)', 'a team whose boss is one of its members');

ALTER TABLE team ALTER boss SET NOT NULL;
DELETE FROM team;
SELECT undo() \gset
SELECT is(state(), '(1,1) / (1,1)', 'with no column that could be left NULL for a while');

WITH t AS (INSERT INTO team VALUES (2, 2)) INSERT INTO person VALUES (2, 2);
:remember
INSERT INTO person VALUES (3, 2);
SELECT isnt(conflicts(:txid), NULL, 'a cycle that a later row hangs on is a conflict');
SELECT count(*) FROM audit.revert(:txid, dry_run => false, skip_conflicts => true) \gset
SELECT is(state(), '(1,1) (2,2) / (1,1) (2,2) (3,2)', 'and no cascade takes that row');
DELETE FROM person WHERE id = 3;
SELECT undo(:txid) \gset
SELECT is(state(), '(1,1) / (1,1)', 'rows that were inserted together are deleted together');

WITH t AS (UPDATE team SET id = 5, boss = 6) UPDATE person SET id = 6, team = 5;
SELECT undo() \gset
SELECT is(state(), '(1,1) / (1,1)', 'keys that were changed together go back together');

BEGIN;
WITH t AS (INSERT INTO team VALUES (7, 7)) INSERT INTO person VALUES (7, 7);
UPDATE team SET boss = 7 WHERE id = 1;
DELETE FROM team;
COMMIT;
SELECT undo() \gset
SELECT is(state(), '(1,1) / (1,1)', 'past a reference to a row that came and went');

-- Conflicts of other rows leave a cycle alone.
CREATE TABLE city (id int PRIMARY KEY);
ALTER TABLE person ADD city int REFERENCES city, ADD badge int UNIQUE;
INSERT INTO city VALUES (1);
WITH t AS (INSERT INTO team VALUES (2, 2), (3, 3))
INSERT INTO person VALUES (2, 2, 1, NULL), (3, 3, NULL, 30), (4, 1, 1, NULL), (5, 1, NULL, NULL);
DELETE FROM team;
:remember
DELETE FROM city;
WITH t AS (INSERT INTO team VALUES (9, 9)) INSERT INTO person VALUES (9, 9, NULL, 30);
SELECT is(string_agg(table_name || (key ->> 'id'), ' ' ORDER BY table_name, key),
          'person2 person3 person4 team2 team3', 'only the rows that cannot come back are in conflict')
FROM audit.revert(:txid, dry_run => false, skip_conflicts => true) WHERE conflict IS NOT NULL;
SELECT is(state(), '(1,1) (9,9) / (1,1,,) (5,1,,) (9,9,,30)', 'and the others are back');

CREATE RULE tell AS ON INSERT TO team DO ALSO NOTIFY teams;
DELETE FROM team WHERE id = 9;
:remember
SELECT throws_like(format('SELECT undo(%s)', :txid),
                   '%rows that refer to each other must be reverted in one statement, which failed: DO ALSO%',
                   'where one statement is not possible, the refusal says so');
DROP TABLE team, person, city;

-- Three tables: one partitioned, one audited without a key, a key of two columns, and odd names.
CREATE TABLE "a $1" (region text, n int, "c's" int NOT NULL, PRIMARY KEY (region, n)) PARTITION BY LIST (region);
CREATE TABLE a_north PARTITION OF "a $1" FOR VALUES IN ('north');
CREATE TABLE a_rest PARTITION OF "a $1" DEFAULT;
CREATE TABLE b (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, chain varchar(9) NOT NULL, place int NOT NULL,
                FOREIGN KEY (chain, place) REFERENCES "a $1" ON DELETE RESTRICT);
CREATE TABLE c (k1 int UNIQUE, b int NOT NULL REFERENCES b ON DELETE CASCADE);
ALTER TABLE "a $1" ADD FOREIGN KEY ("c's") REFERENCES c (k1);
CREATE FUNCTION three() RETURNS text LANGUAGE sql RETURN concat(rows_of('"a $1"'), rows_of('b'), rows_of('c'));
CALL test.need_roles('clerk');
SELECT audit.allow('clerk', 'read') \gset
GRANT ALL ON "a $1", b, c TO clerk;
SET ROLE clerk;
WITH a AS (INSERT INTO "a $1" VALUES ('north', 1, 10), ('south', 1, 20)),
     b AS (INSERT INTO b (chain, place) VALUES ('north', 1), ('south', 1))
INSERT INTO c VALUES (10, 2), (20, 1);
SELECT three() AS before \gset
SELECT undo() \gset
SELECT is(three(), '', 'a cycle through three tables is deleted, by an ordinary role');
SELECT undo() \gset
SELECT is(three(), :'before', 'and inserted again');
RESET ROLE;

CREATE TABLE team (id int PRIMARY KEY, boss int NOT NULL);
CREATE TABLE person (id int PRIMARY KEY, team int NOT NULL REFERENCES team ON DELETE CASCADE);
ALTER TABLE team ADD FOREIGN KEY (boss) REFERENCES person;
CREATE TABLE secret (team int REFERENCES team ON DELETE CASCADE);
ALTER TABLE secret ENABLE ROW LEVEL SECURITY;
GRANT ALL ON team, person, secret TO clerk;
WITH t AS (INSERT INTO team VALUES (1, 1)) INSERT INTO person VALUES (1, 1);
:remember
INSERT INTO secret VALUES (1);
SET ROLE clerk;
SELECT count(*) FROM audit.revert(:txid, dry_run => false, skip_conflicts => true) \gset
RESET ROLE;
SELECT is(rows_of('secret'), '(1)', 'no cascade from a cycle takes a row that a policy hides');

\ir lib/finish.sql
