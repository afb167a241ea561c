\ir lib/start.sql
CALL test.need_roles('auditor');

CREATE TABLE moments (name text PRIMARY KEY, at timestamptz DEFAULT clock_timestamp());
CREATE FUNCTION moment(name text) RETURNS timestamptz LANGUAGE sql STABLE SECURITY DEFINER
RETURN (SELECT at FROM moments WHERE moments.name = moment.name);
CREATE FUNCTION past(relation regclass, name text, key jsonb DEFAULT NULL, OUT rows text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT coalesce(string_agg(p::text, '' '' ORDER BY p::text), '''')
                    FROM audit.as_of(NULL::%s, $1, $2) AS p', relation) INTO rows USING moment(name), key;
END
$$;
-- The refusal's reason, after checking that the time it names is the first that works.
CREATE FUNCTION refusal(relation regclass, name text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    earliest timestamptz;
BEGIN
    RETURN past(relation, name);
EXCEPTION WHEN object_not_in_prerequisite_state THEN
    earliest := substring(SQLERRM FROM 'can be shown is (.*)');
    INSERT INTO moments VALUES (earliest, earliest), (earliest || '-', earliest - interval '1 us')
    ON CONFLICT DO NOTHING;
    PERFORM past(relation, earliest::text);
    RETURN CASE WHEN name LIKE '%-' THEN substring(SQLERRM FROM ': ([a-z ]+);')
                ELSE refusal(relation, earliest || '-') END;
END
$$;

CREATE DOMAIN required AS text NOT NULL;
CREATE TABLE t (id int PRIMARY KEY, v text, j jsonb, card required DEFAULT 'secret', seen int);
INSERT INTO t VALUES (1, 'a', 'null'), (2, 'b', '"x"'), (3, 'c', NULL);
INSERT INTO moments VALUES ('unaudited');
SELECT audit.enable('t', mask => '{card}', exclude => '{seen}') \gset
INSERT INTO moments VALUES ('start');
UPDATE t SET v = 'a2', j = NULL, seen = 1 WHERE id = 1;
DELETE FROM t WHERE id = 2;
INSERT INTO t VALUES (4, 'd');
\set start '''(1,a,null,,) (2,b,"""x""",,) (3,c,,,)'''
SELECT is(past('t', 'start'), :start, 'rows that were there before auditing began; hidden columns are NULL');

BEGIN;
UPDATE t SET id = 9 WHERE id = 1;
INSERT INTO moments VALUES ('halfway');
UPDATE t SET id = 1, v = 'c2' WHERE id = 3;
UPDATE t SET id = 3 WHERE id = 9;
COMMIT;
INSERT INTO moments VALUES ('swapped');
SELECT is(past('t', 'halfway'), '(1,a2,,,) (3,c,,,) (4,d,,,)', 'whole transactions only, through swapped keys');
SELECT is(past('t', 'halfway', '1'), '(1,a2,,,)', 'one row, by the key that it had then');
SELECT is(past('t', 'start', '{"id": 2}'), '(2,b,"""x""",,)', 'one that is gone');
SELECT is(past('t', 'start', '4') || past('t', 'start', '9') || past('t', 'swapped', '2'), '',
          'and ones that were not there');

ALTER TABLE t RENAME v TO w;
ALTER TABLE t ADD v text DEFAULT 'later';
ALTER TABLE t DROP j;
ALTER TABLE t RENAME TO u;
SELECT audit.enable('u', exclude => '{}', full_row => true) \gset
UPDATE u SET w = w || '!', v = 'x', seen = 5;
SELECT is(past('u', 'start'), '(1,a,,,) (2,b,,,) (3,c,,,)',
          'through renames; columns that were absent or left out at some time are NULL');
SELECT is(past('u', 'start', '3'), '(3,c,,,)', 'by key too');
ALTER TABLE u DROP CONSTRAINT t_pkey;
UPDATE u SET w = 'keyless' WHERE id = 4;
INSERT INTO u VALUES (4, 'twin');
ALTER TABLE u ADD PRIMARY KEY (w);
UPDATE u SET id = id + 10;
SELECT is(past('u', 'start'), '(1,a,,,) (2,b,,,) (3,c,,,)', 'through other keys, and none');
SELECT is(past('u', 'swapped', '{"w": "d"}'), '(4,d,,,)', 'by the present key''s columns');
SELECT throws_ok($$SELECT past('u', 'start', '{"id": 1}')$$, '22023', '{"id": 1} is not a key of table public.u');

SELECT is(refusal('u', 'unaudited'), 'auditing was off', 'not before auditing began');
ALTER TABLE u ALTER id TYPE bigint USING id + 0;
SELECT is(refusal('u', 'start'), 'it was rewritten', 'not across a rewrite');
ALTER TABLE u DISABLE TRIGGER ALL;
SELECT throws_like($$SELECT past('u', 'start')$$, '%auditing is off', 'not while auditing is off');
ALTER TABLE u ENABLE TRIGGER ALL;
SELECT is(refusal('u', 'start'), 'auditing was off', 'nor across that time');
ALTER TABLE u SET UNLOGGED;
SELECT throws_ok($$SELECT past('u', 'start')$$, '0A000', 'cannot show the past of unlogged table public.u');
ALTER TABLE u SET LOGGED;
SELECT is(refusal('u', 'start'), 'it was rewritten', 'nor across a time when a crash could have emptied it');
TRUNCATE u;
SELECT is(refusal('u', 'start'), 'it was truncated', 'not across a truncate');
SELECT audit.configure('0', '1 us') \gset
INSERT INTO u VALUES (1, 'a');
SELECT count(*) FROM audit.maintain() \gset
SELECT count(*) FROM audit.maintain() \gset
SELECT is(refusal('u', 'start'), 'retention has dropped the events', 'not across dropped segments');
SELECT throws_ok($$SELECT past('moments', 'start')$$, '55000', 'public.moments is not an audited table');

SELECT results_eq(
    $$SELECT began_with, ended_with, exclude, key, login = session_user FROM audit.coverage('u')$$,
    $$VALUES ('enabled', 'settings', '{seen}'::text[], '{id}'::text[], true), ('settings', 'altered', '{}', '{id}', true),
             ('altered', 'altered', '{}', '{}', true), ('altered', 'trigger', '{}', '{w}', true),
             ('trigger', NULL, '{}', '{w}', true)$$, 'coverage outlives the events');
SELECT is(count(*)::int, 1, 'and shows the one gap') FROM (
    SELECT audited_from > lag(audited_until) OVER (ORDER BY audited_from) AS after_gap
    FROM audit.coverage('u'::regclass)) AS p WHERE after_gap;

CREATE TABLE big (id int PRIMARY KEY, v int);
INSERT INTO big SELECT generate_series(1, 20000), 0;
ANALYZE big;
SELECT audit.enable('big') \gset
INSERT INTO moments VALUES ('big');
UPDATE big SET v = 1 WHERE id = 7;
BEGIN;
SELECT pg_stat_get_xact_numscans('big'::regclass) AS scans \gset
SELECT is(past('big', 'big', '7'), '(7,0)', 'one row of a big table');
SELECT is(pg_stat_get_xact_numscans('big'::regclass), :scans::bigint, 'is found without reading it');
COMMIT;

CREATE TABLE twins (id int, v int);
SELECT audit.enable('twins', key => '{id}') \gset
INSERT INTO twins VALUES (1, 1), (1, 2);
INSERT INTO moments VALUES ('twins');
UPDATE twins SET v = 3 WHERE v = 1;
SELECT throws_ok($$SELECT past('twins', 'twins')$$, '22000',
                 'the events of table public.twins do not fit its rows', 'a key that is not unique');

CREATE TABLE notes (id int PRIMARY KEY, owner name, v text);
INSERT INTO notes VALUES (1, 'auditor', 'mine'), (2, 'other', 'theirs'), (3, 'other', 'gone'),
                         (4, 'auditor', 'mine, gone'), (5, 'other', 'given to me');
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON notes USING (notes.owner = current_user);
SELECT audit.enable('notes'), audit.allow('auditor', 'read') \gset
INSERT INTO moments VALUES ('notes');
UPDATE notes SET v = 'changed', owner = CASE id WHEN 5 THEN 'auditor' ELSE owner END;
DELETE FROM notes WHERE id IN (3, 4);
SET ROLE auditor;
SELECT throws_ok($$SELECT past('notes', 'notes', '3')$$, '42501', 'permission denied for table notes');
RESET ROLE;
GRANT SELECT ON notes TO auditor;
SET ROLE auditor;
SELECT is(past('notes', 'notes'), '(1,auditor,mine) (4,auditor,"mine, gone")', 'policies hold for past rows');
SELECT is(past('notes', 'notes', '3') || past('notes', 'notes', '1'), '(1,auditor,mine)', 'by key too');
RESET ROLE;

CREATE TABLE alike (k jsonb PRIMARY KEY, v int, w int);
INSERT INTO alike VALUES ('1', 1, 1), ('"1"', 2, 2);
SELECT audit.enable('alike') \gset
SELECT clock_timestamp() AS at_first \gset
UPDATE alike SET v = 10 WHERE k = '1';
UPDATE alike SET v = 11 WHERE k = '1';
SELECT set_eq(format('SELECT v FROM audit.as_of(NULL::alike, %L)', :'at_first'), ARRAY[1, 2],
              'a jsonb key beside the string of its text');
SELECT is(v, 2, 'by key too') FROM audit.as_of(NULL::alike, :'at_first', '{"k": "1"}');
UPDATE alike SET w = 20 WHERE k = '"1"';
SELECT throws_ok(format('SELECT audit.as_of(NULL::alike, %L)', :'at_first'), '22000',
                 'the events of table public.alike do not fit its rows', 'their events are never merged');

\ir lib/finish.sql
