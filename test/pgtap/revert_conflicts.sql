-- What only constraints and triggers can tell, and reverts that follow one another.
\ir lib/start.sql
\ir lib/revert.sql
CALL test.need_roles('operator');

CREATE TABLE users (id int PRIMARY KEY, email text UNIQUE, name text);
CREATE TABLE posts (id int PRIMARY KEY, author int REFERENCES users);
SELECT audit.enable('users'), audit.enable('posts') \gset
INSERT INTO users VALUES (1, 'a'), (2, 'b');
:remember
INSERT INTO posts VALUES (1, 1);
SELECT test.news() \gset
SELECT results_eq(format('SELECT key ->> ''id'', conflict LIKE ''%%foreign key%%'' FROM audit.revert(%s)', :txid),
                  $$VALUES ('2', NULL), ('1', true)$$, 'a dry run shows which row a foreign key holds');
SELECT is(test.news() || rows_of('users'), '(1,a,) (2,b,)', 'and leaves no change and no event');
SELECT audit.allow('operator', 'read') \gset
GRANT SELECT ON users, posts TO operator;
SET ROLE operator;
SELECT is(count(*)::int, 2, 'one who may not write still gets the steps') FROM audit.revert(:txid);
RESET ROLE;

BEGIN;
UPDATE users SET email = 'c' WHERE id = 2;
UPDATE users SET name = 'both';
COMMIT;
:remember
INSERT INTO users VALUES (3, 'b');
SELECT is(count(conflict)::int, 2, 'a unique value that is taken stops all steps of its row')
FROM audit.revert(:txid, false, skip_conflicts => true);
SELECT is(rows_of('users'), '(1,a,) (2,c,both) (3,b,)', 'so that none is half reverted');

CREATE TABLE teams (id int PRIMARY KEY, captain int NOT NULL);
CREATE TABLE players (id int PRIMARY KEY, team int NOT NULL REFERENCES teams DEFERRABLE INITIALLY DEFERRED);
ALTER TABLE teams ADD FOREIGN KEY (captain) REFERENCES players DEFERRABLE INITIALLY DEFERRED;
SELECT audit.enable('teams'), audit.enable('players') \gset
BEGIN;
INSERT INTO teams VALUES (1, 1);
INSERT INTO players VALUES (1, 1);
COMMIT;
:remember
INSERT INTO players VALUES (2, 1);
SELECT alike(conflicts(:txid), '%violates foreign key%', 'a deferred constraint is heard before the commit');
DELETE FROM players WHERE id = 2;
BEGIN;
SELECT is(undo(:txid), 2::bigint, 'circular references can be undone');
SELECT lives_ok('INSERT INTO teams VALUES (5, 5)', 'and the constraints are still deferred afterwards');
ROLLBACK;

CREATE TABLE docs (id int PRIMARY KEY, body text, version int DEFAULT 0);
CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.body = 'forbidden' THEN
        RAISE 'not that';
    END IF;
    NEW.version := OLD.version + 1;
    RETURN NEW;
END
$$;
CREATE TRIGGER bump BEFORE UPDATE ON docs FOR EACH ROW EXECUTE FUNCTION bump();
INSERT INTO docs VALUES (1, 'a'), (2, 'forbidden');
SELECT audit.enable('docs') \gset
UPDATE docs SET body = 'b' WHERE id = 1;
SELECT (test.last()).txid AS first \gset
UPDATE docs SET body = 'c' WHERE id = 1;
SELECT undo() \gset
SELECT undo() \gset
SELECT is(conflicts(:first), 'transaction N changed the same values later', 'a reverted revert cancels nothing');
SELECT undo() \gset
SELECT undo(:first) \gset
SELECT is(rows_of('docs'), '(1,a,6) (2,forbidden,0)',
          'a trigger that counts versions fires once for each revert, and does not stand in the way of the next');
UPDATE docs SET body = 'fine' WHERE id = 2;
SELECT is(conflicts((test.last()).txid), 'not that', 'a trigger''s objection is a conflict');
BEGIN;
SET LOCAL session_replication_role = replica;
SELECT undo() \gset
COMMIT;
SELECT is(rows_of('docs'), '(1,a,6) (2,forbidden,0)', 'triggers can be kept from firing');

CREATE TABLE seats (id int PRIMARY KEY, seat int UNIQUE);
INSERT INTO seats VALUES (1, 1);
SELECT audit.enable('seats') \gset
UPDATE seats SET seat = 2;
SELECT (test.last()).txid AS first \gset
BEGIN;
UPDATE seats SET seat = 3;
INSERT INTO seats VALUES (7, 7);
COMMIT;
:remember
UPDATE seats SET seat = 4 WHERE id = 1;
SELECT undo() \gset
INSERT INTO seats VALUES (2, 2);
SELECT count(*) FROM audit.revert(:txid, false, skip_conflicts => true) \gset
SELECT is(conflicts(:first), 'transaction N changed the same values later', 'a row that a revert skipped stays changed');

INSERT INTO seats VALUES (8, 8);
SELECT (test.last()).txid AS first \gset
DELETE FROM seats WHERE id = 8;
:remember
DO $$ BEGIN INSERT INTO seats VALUES (8, 9); DELETE FROM seats WHERE id = 8; END $$;
SELECT undo(:txid) \gset
SELECT is(undo(:first), 1::bigint, 'another row that came and went under the key is no conflict');

CREATE TABLE shelves (id int PRIMARY KEY, label text);
CREATE TABLE books (id int PRIMARY KEY, shelf int REFERENCES shelves ON DELETE CASCADE, place int UNIQUE);
CREATE TABLE lamps (id int PRIMARY KEY REFERENCES shelves ON DELETE CASCADE);
INSERT INTO shelves SELECT n, CASE WHEN n % 2 = 0 THEN 'x' END FROM generate_series(1, 50) AS n;
INSERT INTO books SELECT id, id, id FROM shelves;
INSERT INTO lamps SELECT id FROM shelves;
SELECT audit.enable('shelves'), audit.enable('books'), audit.enable('lamps') \gset
CREATE VIEW room AS SELECT rows_of('shelves') || rows_of('books') || rows_of('lamps') AS rows;
SELECT rows AS room FROM room \gset
CREATE SEQUENCE statements;
CREATE FUNCTION count_statement() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN PERFORM nextval('statements'); RETURN NULL; END $$;
CREATE TRIGGER counted BEFORE INSERT OR UPDATE ON books EXECUTE FUNCTION count_statement();
DELETE FROM shelves;
SELECT undo() \gset
UPDATE books SET shelf = 1 + id % 2 * (id - 1), place = -place;
SELECT undo() \gset
SELECT is(rows, :'room', 'events that alternate between tables or columns') FROM room;
SELECT cmp_ok(currval('statements'), '<', 10::bigint, 'are undone in a few statements');
BEGIN;
UPDATE books SET place = 100 WHERE id = 1;
UPDATE books SET place = 1 WHERE id = 2;
UPDATE books SET place = 101 WHERE id = 2;
UPDATE books SET place = 102 WHERE id = 2;
DELETE FROM shelves WHERE id = 3;
INSERT INTO shelves VALUES (3, 'new');
INSERT INTO lamps VALUES (3);
COMMIT;
SELECT undo() \gset
SELECT is(rows, :'room', 'and one by one where only their own order works') FROM room;

CREATE TABLE tags (name text UNIQUE, n int);
INSERT INTO tags VALUES ('a', 1);
SELECT audit.enable('tags') \gset
UPDATE tags SET name = 'b';
:remember
INSERT INTO tags VALUES ('a', 2);
SELECT count(*) FROM audit.revert(:txid, false, skip_conflicts => true) \gset
SELECT is(rows_of('tags'), '(a,2) (b,1)', 'a keyless row that cannot come back is not deleted either');
UPDATE tags SET n = 3 WHERE name = 'a';
:remember
ALTER TABLE tags ADD note text DEFAULT 'kept';
SELECT is(conflicts(:txid), 'rows may differ in column "note", which the events do not show',
          'nor one that would lose a newer column');

CREATE TABLE pins (owner text, pin text);
INSERT INTO pins VALUES ('a', 'old');
SELECT audit.enable('pins', mask => '{pin}') \gset
UPDATE pins SET pin = 'new';
SELECT is(conflicts((test.last()).txid), 'column "pin" is masked or not recorded', 'a keyless change that is all masked');
INSERT INTO pins VALUES ('a', 'second');
SELECT alike(conflicts((test.last()).txid), 'rows may differ in column "pin"%', 'copies that cannot be told apart');
INSERT INTO pins VALUES ('b', 'only');
SELECT is(undo(), 1::bigint, 'and one that can');

BEGIN;
ALTER TABLE users ADD full_name text;
UPDATE users SET full_name = name;
ALTER TABLE users DROP name;
COMMIT;
SELECT is(conflicts((test.last()).txid), 'the transaction dropped a column', 'a migration is not half undone');

CREATE TABLE parted (code varchar(5) PRIMARY KEY) PARTITION BY LIST (code);
CREATE TABLE parted_rest PARTITION OF parted DEFAULT;
CREATE TABLE widened (code varchar(5) PRIMARY KEY);
CREATE TABLE unaudited (id int);
SELECT audit.enable('parted'), audit.enable('widened') \gset
INSERT INTO parted VALUES ('a');
:remember
SELECT throws_ok(format('SELECT audit.revert(%s, false, ''parted_rest'')', :txid), '42809',
                 'table public.parted_rest is audited as a partition of public.parted');
SELECT throws_ok(format('SELECT audit.revert(%s, false, ''unaudited'')', :txid), '55000',
                 'public.unaudited is not an audited table');
INSERT INTO widened VALUES ('a');
:remember
ALTER TABLE widened ALTER code TYPE text;
SELECT is(undo(:txid), 1::bigint, 'a widened key is the same key');

CREATE TABLE whole (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE part PARTITION OF whole DEFAULT;
CREATE TABLE dependent (id int REFERENCES whole ON DELETE CASCADE);
SELECT audit.enable('part') \gset
INSERT INTO whole VALUES (1);
INSERT INTO dependent VALUES (1);
SELECT is(conflicts((test.last()).txid), 'a foreign key could change other rows of table public.dependent',
          'a cascade from a table of which only a partition is audited');
:remember
ALTER TABLE dependent ENABLE ROW LEVEL SECURITY;
GRANT ALL ON part, dependent TO operator;
SET ROLE operator;
SELECT is(conflicts(:txid), 'a foreign key could change rows of table public.dependent that its policies hide',
          'or into rows that the caller cannot see');
RESET ROLE;

\ir lib/finish.sql
