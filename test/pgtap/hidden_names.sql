\ir lib/start.sql
CALL test.need_roles('app');

CREATE FUNCTION hidden_in(relid regclass) RETURNS text LANGUAGE sql SECURITY DEFINER
RETURN (SELECT mask::text || exclude::text FROM audit.tables WHERE relation = relid);

SELECT is(audit_internal.is_named_after(name, 'card'), true, name || ' is named after card')
FROM unnest(ARRAY['_new_card', 'card_new', 'card_tmp', 'card_v2', '_pgroll_new_card', 'new_card', 'tmp_card',
                  'card_old', 'CARD_NEW', 'cardNew', 'newCard', 'card new', '_card', 'card_', 'card2', 'card_2',
                  'card_new_v3', 'card__tmp', 'card_for_type_change', 'card_convert_to_bigint']) AS name;
SELECT is(audit_internal.is_named_after(name, 'card'), false, name || ' is not')
FROM unnest(ARRAY['card_type', 'cards', 'discard', 'new', 'card_new_type', 'renew_card', 'cardinal']) AS name;
SELECT ok(audit_internal.is_named_after('card_v3', 'card_v2'), 'one version follows another');
SELECT ok(audit_internal.is_named_after(('_pgroll_new_' || long)::name, long), 'a name may have been cut')
FROM repeat('secret_x', 7) AS long;

CREATE TABLE t (id int PRIMARY KEY, card text, seen text);
ALTER TABLE t OWNER TO app;
INSERT INTO t VALUES (1, 'secret-1', 'secret-2');
SELECT audit.enable('t', mask => '{card}', exclude => '{seen}') \gset
SET ROLE app;
ALTER TABLE t ADD _new_card varchar(40), ADD seen_v2 text, ADD card_type text;
SELECT is(hidden_in('t'), '{card,_new_card}{seen,seen_v2}', 'a shadow column is hidden as its original is');
CREATE FUNCTION up() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW._new_card := NEW.card; RETURN NEW; END';
CREATE TRIGGER up BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION up();
UPDATE t SET seen_v2 = seen;
ALTER TABLE t DROP card;
DROP FUNCTION up CASCADE;
ALTER TABLE t RENAME _new_card TO card;
SELECT is(hidden_in('t'), '{card}{seen,seen_v2}', 'and stays so in its place');

ALTER TABLE t ADD other text, ADD more text;
ALTER TABLE t RENAME card TO gone;
ALTER TABLE t RENAME other TO card;
ALTER TABLE t DROP gone;
ALTER TABLE t RENAME seen TO away;
ALTER TABLE t ADD seen text;
ALTER TABLE t RENAME more TO card_tmp;
INSERT INTO t (id, card, seen, card_tmp) VALUES (2, 'secret-3', 'secret-4', 'secret-5');
SELECT is(hidden_in('t'), '{card,card_tmp}{away,seen_v2,seen}', 'a name stays hidden when its column is renamed');
ALTER TABLE t ADD card_v2 text DEFAULT 'x' || random(), DROP card_tmp;
SELECT is(hidden_in('t'), '{card,card_v2}{away,seen_v2,seen}', 'also in a command that rewrites and drops');

RESET ROLE;
SELECT audit.enable('t', mask => '{card}', exclude => '{}') \gset
ALTER TABLE t ADD n int;
ALTER TABLE t RENAME TO u;
SELECT count(*) FROM audit.maintain() \gset
ALTER TABLE u ADD gone text;
SELECT is(hidden_in('u'), '{card}{}', 'what audit.enable uncovers stays so');

SELECT audit.disable('u') \gset
ALTER TABLE u RENAME card TO pan;
ALTER TABLE u RENAME gone TO card;
SELECT audit.enable('u') \gset
SELECT is(hidden_in('u'), '{pan,card}{}', 'a name stays hidden while auditing is off');
SELECT audit.disable('u') \gset
ALTER TABLE u ADD pan_new text;
SELECT audit.enable('u') \gset
SELECT is(hidden_in('u'), '{pan,card,pan_new}{}', 'and a shadow column from that time is hidden too');

CREATE TABLE parent (id int, card text);
CREATE TABLE child () INHERITS (parent);
SELECT audit.enable('parent', mask => '{card}') \gset
ALTER TABLE parent ADD card_new text;
SELECT is(hidden_in('child'), '{card,card_new}{}', 'children follow');

CREATE SCHEMA shop AUTHORIZATION app;
SELECT audit.enable_schema('shop') \gset
SET ROLE app;
CREATE TABLE shop.p (id int PRIMARY KEY, s text, seen text, s2 text) PARTITION BY RANGE (id);
CREATE TABLE shop.rest PARTITION OF shop.p DEFAULT;
CREATE TABLE shop.few (id int PRIMARY KEY, shown text, unshown text);
RESET ROLE;
SELECT audit.enable('shop.p', mask => '{s}', exclude => '{seen}'), audit.enable('shop.few', include => '{shown}') \gset
SET ROLE app;
INSERT INTO shop.p VALUES (1, 'secret-6', 'secret-7');
BEGIN;
CREATE TABLE shop.staged (LIKE shop.p);
INSERT INTO shop.staged SELECT * FROM shop.rest;
SELECT is(hidden_in('shop.staged'), '{s}{seen}', 'under a rule, a LIKE copy hides what its original does');
TRUNCATE shop.rest;
ALTER TABLE shop.p ATTACH PARTITION shop.staged FOR VALUES FROM (0) TO (10);
COMMIT;
SELECT is(hidden_in('shop.p'), '{s}{seen}', 'and brings its table nothing new');

CREATE TABLE shop.a (LIKE shop.staged, s_new text);
SELECT is(hidden_in('shop.a'), '{s,s_new}{seen}', 'a copy of a partition, with a shadow column');
CREATE TABLE shop.b AS SELECT id, upper(s) AS s FROM (SELECT * FROM shop.p) AS q;
SELECT is(hidden_in('shop.b'), '{s}{}', 'CREATE TABLE AS');
WITH w AS (TABLE shop.p) SELECT * INTO shop.c FROM w;
SELECT is(hidden_in('shop.c'), '{s}{seen}', 'SELECT INTO');
CREATE VIEW shop.inner_view AS TABLE shop.p;
CREATE VIEW shop.outer_view AS WITH w AS (TABLE shop.inner_view) SELECT lower(s) AS s FROM w;
CREATE TABLE shop.of_view AS TABLE shop.outer_view;
SELECT is(hidden_in('shop.of_view'), '{s}{}', 'a copy through views');
SET check_function_bodies = off;
CREATE TABLE shop.like_a_restore (LIKE shop.p);
RESET check_function_bodies;
SELECT is(hidden_in('shop.like_a_restore'), '{s}{seen}', 'a copy in a script that starts as a dump does');
DO $$ BEGIN
    BEGIN
        CREATE TABLE shop.d (LIKE shop.p, id int);
    EXCEPTION WHEN duplicate_column THEN
        CREATE TABLE shop.d (id int, s text, seen text);
    END;
    CREATE TABLE shop.e (LIKE shop.few, extra text);
END $$;
SELECT is(hidden_in('shop.d'), '{}{}', 'a table that only has the same columns hides nothing');
SELECT is(hidden_in('shop.e'), '{}{unshown}', 'what include leaves out is excluded from a copy');

CREATE TABLE shop._p_new (id int, s text);
SELECT is(hidden_in('shop._p_new'), '{s}{}', 'a table that is named after another hides what that does');
DROP TABLE shop.p CASCADE;
CREATE TABLE shop.p (id int, s text);
ALTER TABLE shop.p ADD seen text;
SELECT is(hidden_in('shop.p'), '{s}{seen}', 'so does one that is made again');
ALTER TABLE shop.p RENAME TO retired;
ALTER TABLE shop.d RENAME TO p;
SELECT is(hidden_in('shop.p'), '{s}{seen}', 'and one that takes its name');
INSERT INTO shop.p VALUES (1, 'secret-8', 'secret-9');
RESET ROLE;
CREATE SCHEMA again;
SELECT audit.enable_schema('again') \gset
DROP SCHEMA again;
CREATE SCHEMA again CREATE TABLE copy (LIKE shop.p);
SELECT is(hidden_in('again.copy'), '{s}{seen}', 'a copy that is part of CREATE SCHEMA');

CREATE TABLE again.t (id int PRIMARY KEY, card text, ssn text);
SELECT audit.enable('again.t', mask => '{card}') \gset
PREPARE everything AS SELECT * FROM again.t;
CREATE TABLE again.executed AS EXECUTE everything;
CREATE TABLE again.nested AS SELECT (SELECT card FROM again.t) AS card;
CREATE TABLE again.child (card_new text) INHERITS (again.t);
SELECT is(hidden_in('again.executed'), '{card}{}', 'a copy by a prepared statement');
SELECT is(hidden_in('again.nested'), '{card}{}', 'a copy by a subquery');
SELECT is(hidden_in('again.child'), '{card,card_new}{}', 'a shadow column in an inheritance child');
DROP TABLE again.child;
SELECT audit.disable('again.t') \gset
CREATE TABLE again.meanwhile (LIKE again.t);
SELECT is(hidden_in('again.meanwhile'), '{card}{}', 'a copy of a table whose auditing is off');
ALTER TABLE again.t ADD card_new text;
SELECT audit.enable('again.t', exclude => '{ssn}') \gset
SELECT is(hidden_in('again.t'), '{card,card_new}{ssn}', 'a list of one kind leaves the other''s shadows hidden');
CREATE TABLE few (id int PRIMARY KEY, note text, card text);
SELECT audit.enable('few', include => '{note}') \gset
ALTER TABLE few DROP note;
ALTER TABLE few RENAME card TO note;
INSERT INTO few VALUES (1, 'secret-10');
SELECT is(hidden_in('few'), '{}{note}', 'a column that was left out stays so under an included name');

SELECT ok(NOT test.leaks('secret'), 'nothing has leaked');
SELECT is_empty($$SELECT FROM audit.changes WHERE op = 'schema' AND new_values ? 'hints'$$,
                'schema events have no inner fields');

\ir lib/finish.sql
