\ir lib/start.sql
\ir lib/revert.sql
CALL test.need_roles('operator');

CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v text, place int UNIQUE, j json,
                loud text GENERATED ALWAYS AS (upper(v)) STORED);
INSERT INTO t (v, place, j) VALUES ('a', 1, ' null'), ('b', 2, NULL), ('c', 3, '{}');
SELECT audit.enable('t'), rows_of('t') AS original \gset
BEGIN;
UPDATE t SET v = 'oops' WHERE id < 3;
DELETE FROM t WHERE id = 1;
INSERT INTO t (v) VALUES ('d');
COMMIT;
:remember
BEGIN READ ONLY;
SELECT results_eq(format('SELECT step::int, op, key ->> ''id'', new_values ->> ''v'', conflict FROM audit.revert(%s)', :txid),
                  $$VALUES (1, 'delete', '4', NULL, NULL::text), (2, 'insert', '1', 'oops', NULL),
                           (3, 'update', '2', 'b', NULL), (4, 'update', '1', 'a', NULL)$$,
                  'the default is a dry run, newest step first');
COMMIT;
BEGIN;
SELECT audit.set_context(context => '{"ticket": 7}'), undo(:txid) \gset
SELECT is(current_setting('audit.context'), '{"ticket": 7}', 'the caller''s context stays');
COMMIT;
SELECT is(rows_of('t'), :'original', 'with identity and generated columns');
SELECT ok(context @> jsonb_build_object('ticket', 7, 'reverts', jsonb_build_object('txid', :txid)),
          'the revert is audited, with a link') FROM test.last();
SELECT throws_like(format('SELECT undo(%s)', :txid), 'cannot revert transaction %: conflict in table public.t at key %',
                   'it cannot be done twice');

BEGIN;
UPDATE t SET place = -place;
UPDATE t SET place = 4 + place;
COMMIT;
SELECT undo() \gset
DO $$ BEGIN FOR n IN REVERSE 3 .. 1 LOOP UPDATE t SET place = n + 1 WHERE place = n; END LOOP; END $$;
SELECT undo() \gset
SELECT is(rows_of('t'), :'original', 'unique values that were swapped or shifted');

UPDATE t SET v = 'x';
:remember
UPDATE t SET v = 'y' WHERE id = 1;
UPDATE t SET v = 'x' WHERE id = 1;
UPDATE t SET place = 20 WHERE id = 2;
SELECT is(conflicts(:txid), 'transaction N changed the same values later', 'even if they were changed back');
SELECT throws_ok(format('SELECT undo(%s)', :txid), '55000');
SELECT is(count(*)::int, 3, 'a refusal changes nothing') FROM t WHERE v = 'x';
SELECT count(*) FROM audit.revert(:txid, false, skip_conflicts => true) \gset
SELECT results_eq('SELECT v, place FROM t ORDER BY id', $$VALUES ('x', 1), ('b', 20), ('c', 3)$$,
                  'conflicts can be skipped, and later changes of other columns stay');

CREATE TABLE cards (id int PRIMARY KEY, v text, card text, seen int);
SELECT audit.enable('cards', mask => '{card}', exclude => '{seen}') \gset
INSERT INTO cards VALUES (1, 'a', 'secret', 1), (2, 'b', 'secret', 2);
UPDATE cards SET v = 'z';
SELECT is(undo(), 2::bigint, 'hidden columns that did not change are no obstacle');
UPDATE cards SET card = 'other';
SELECT is(conflicts((test.last()).txid), 'column "card" is masked', 'a masked value cannot come back');
SELECT audit.enable('cards', mask => '{}') \gset
DELETE FROM cards WHERE id = 1;
SELECT is(conflicts((test.last()).txid), 'column "seen" is not recorded', 'nor an excluded one');
UPDATE cards SET v = 'renamed';
:remember
ALTER TABLE cards RENAME v TO w;
SELECT undo(:txid) \gset
SELECT is(w, 'b', 'a renamed column is followed') FROM cards;
UPDATE cards SET w = 'q';
:remember
TRUNCATE cards;
SELECT is(conflicts(:txid) || conflicts((test.last()).txid), 'it was truncatedit was truncated',
          'neither a truncate nor what came before it');

CREATE TABLE parent (id int PRIMARY KEY, children int DEFAULT 0);
CREATE TABLE child (parent int REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE, n int, PRIMARY KEY (parent, n));
CREATE TABLE pet (id int PRIMARY KEY, owner int REFERENCES parent ON DELETE SET NULL ON UPDATE CASCADE,
                  mother int REFERENCES pet ON DELETE CASCADE);
INSERT INTO parent VALUES (2), (1);
INSERT INTO child VALUES (1, 1), (1, 2), (2, 1);
INSERT INTO pet VALUES (1, 1, NULL), (2, 2, 1), (3, 1, 2);
SELECT audit.enable('parent'), audit.enable('child'), audit.enable('pet') \gset
CREATE VIEW family AS SELECT rows_of('parent') || rows_of('child') || rows_of('pet') AS rows;
SELECT rows AS family FROM family \gset
DELETE FROM parent;
SELECT undo() \gset
DELETE FROM pet WHERE id = 1;
SELECT undo() \gset
SELECT is(rows, :'family', 'cascaded deletes') FROM family;
UPDATE parent SET id = id + 10;
SELECT undo() \gset
SELECT is(rows, :'family', 'cascaded changes of key') FROM family;

CREATE FUNCTION count_children() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE parent SET children = children + CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END
    WHERE id = coalesce(NEW.parent, OLD.parent);
    RETURN NULL;
END
$$;
CREATE TRIGGER count_children AFTER INSERT OR DELETE ON child FOR EACH ROW EXECUTE FUNCTION count_children();
INSERT INTO child VALUES (2, 2);
SELECT undo() \gset
SELECT is(rows, :'family', 'a trigger''s work is not undone twice') FROM family;

INSERT INTO parent VALUES (3);
:remember
INSERT INTO pet VALUES (4, 3);
SELECT throws_like(format('SELECT undo(%s)', :txid), '%a foreign key could change other rows of table public.pet',
                   'no cascade reaches a later row');
BEGIN;
UPDATE parent SET children = 9 WHERE id = 3;
UPDATE pet SET owner = 1 WHERE id = 4;
COMMIT;
:remember
SELECT audit.allow('operator', 'read') \gset
GRANT SELECT ON parent, pet TO operator;
GRANT UPDATE ON pet TO operator;
SET ROLE operator;
SELECT throws_ok(format('SELECT undo(%s)', :txid), '42501', 'permission denied for table parent');
SELECT count(*) FROM audit.revert(:txid, false, relation => 'pet') \gset
RESET ROLE;
SELECT results_eq('SELECT owner, children FROM pet, parent WHERE pet.id = 4 AND parent.id = 3', 'VALUES (3, 9)',
                  'one table only, with the caller''s privileges');

CREATE TABLE keyless (a int, b point);
INSERT INTO keyless VALUES (1, '(0,0)'), (1, '(0,0)'), (2, NULL);
SELECT audit.enable('keyless'), rows_of('keyless') AS original \gset
BEGIN;
INSERT INTO keyless VALUES (2, NULL), (2, NULL);
UPDATE keyless SET a = 3 WHERE a = 1;
COMMIT;
:remember
SELECT undo(:txid) \gset
SELECT is(rows_of('keyless'), :'original', 'a keyless table, with duplicates');
SELECT is(conflicts(:txid), 'it has been reverted before', 'but only once');

INSERT INTO audit.outbox SELECT seq, at, txid, tx_at - interval '1 year', table_id, NULL, NULL, segment, op,
    schema_name, table_name, key, old_key, old_values, new_values, notes, origin FROM audit.outbox WHERE txid = :txid;
SELECT throws_ok(format('SELECT undo(%s)', :txid), '21000', format('txid %s is ambiguous', :txid));
SELECT isnt_empty(format('SELECT audit.revert(%s, tx_at => max(tx_at)) FROM audit.changes WHERE txid = %1$s', :txid),
                  'unless tx_at is given');
SELECT throws_ok('SELECT undo(1)', 'P0002', 'transaction 1 has no events');

\ir lib/finish.sql
