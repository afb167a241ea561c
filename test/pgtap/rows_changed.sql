\ir lib/start.sql

-- The schema events that a command leaves, with a star for rows_changed.
CREATE FUNCTION events_of(command text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    before bigint := (test.last()).seq;
BEGIN
    EXECUTE command;
    RETURN (SELECT coalesce(string_agg(concat(new_values ->> 'action', CASE WHEN new_values ? 'rows_changed' THEN '*' END),
                                       ', ' ORDER BY seq), '')
            FROM audit.changes WHERE seq > before AND op = 'schema');
END
$$;

CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE p0 PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (10) TO (20);
SELECT audit.enable('p') \gset
INSERT INTO p VALUES (1, 'a'), (11, 'a');
SELECT clock_timestamp() AS past \gset
BEGIN;
UPDATE p SET v = 'b' WHERE id = 1;
SELECT pg_current_xact_id() AS tx \gset
COMMIT;
DELETE FROM p WHERE id = 11;

CREATE TABLE p2 (LIKE p INCLUDING ALL) PARTITION BY RANGE (id);
CREATE TABLE p2a PARTITION OF p2 DEFAULT;
\set attach_p2 'ALTER TABLE p ATTACH PARTITION p2 FOR VALUES FROM (20) TO (30)'
SELECT is(events_of(:'attach_p2'), 'attached', 'attaching an empty table changes no rows');
SELECT is(events_of('TRUNCATE p2'), 'altered', 'nor does truncating it');
SELECT is(events_of('ALTER TABLE p DETACH PARTITION p2'), 'detached', 'or detaching it');
SELECT is(events_of(:'attach_p2' || '; DROP TABLE p2'), 'attached, detached, detached', 'or dropping it');
SELECT is(events_of('DROP TABLE p1'), 'detached', 'or dropping one whose rows were deleted');
CREATE SCHEMA side;
CREATE TABLE side.p3 PARTITION OF p FOR VALUES FROM (30) TO (40);
SELECT is(events_of('DROP SCHEMA side CASCADE'), 'detached', 'with its schema too');
CREATE TABLE p3 PARTITION OF p FOR VALUES FROM (30) TO (40);
ALTER TABLE p DETACH PARTITION p3 CONCURRENTLY;
SELECT ok(NOT (test.last()).new_values ? 'rows_changed', 'or detaching one concurrently');
SELECT results_eq(format('SELECT * FROM audit.as_of(NULL::p, %L) ORDER BY id', :'past'),
                  $$VALUES (1, 'a'), (11, 'a')$$, 'the past is still there');
SELECT results_eq(format('SELECT conflict FROM audit.revert(%s)', :tx), 'VALUES (NULL::text)', 'and can be undone');

CREATE TABLE p2 (LIKE p INCLUDING ALL) PARTITION BY RANGE (id);
CREATE TABLE p2a PARTITION OF p2 DEFAULT;
INSERT INTO p2 VALUES (21);
SELECT is(events_of(:'attach_p2'), 'attached*', 'a row in a nested partition counts');
SELECT is(events_of('ALTER TABLE p DETACH PARTITION p2'), 'detached*', 'on its way out too');
SELECT is(events_of(:'attach_p2' || '; DROP TABLE p2'), 'attached*, detached, detached*', 'and when it is dropped');
CREATE TABLE p4 PARTITION OF p FOR VALUES FROM (40) TO (50);
BEGIN;
SAVEPOINT s;
DROP TABLE p4;
ROLLBACK TO s;
INSERT INTO p VALUES (41);
SELECT is(events_of('DROP TABLE p4'), 'detached*', 'a drop that was rolled back is forgotten');
COMMIT;
CREATE UNLOGGED TABLE p5 PARTITION OF p FOR VALUES FROM (50) TO (60);
SELECT is(events_of('DROP TABLE p5'), 'detached*', 'an unlogged partition may be empty from a crash');
CREATE TABLE p6 PARTITION OF p FOR VALUES FROM (60) TO (70);
CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO p6 VALUES (61); RETURN NULL; END';
CREATE TRIGGER z BEFORE TRUNCATE ON p6 EXECUTE FUNCTION fill();
SELECT is(events_of('TRUNCATE p6'), 'rewritten*', 'a trigger may fill a partition just before it is truncated');

CREATE DOMAIN positive AS bigint CHECK (VALUE > 0);
CREATE FUNCTION retyping(was text, now text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    events text;
BEGIN
    EXECUTE format('CREATE TABLE r (id int PRIMARY KEY, c %s); SELECT audit.enable(''r''); INSERT INTO r VALUES (1)', was);
    events := events_of('ALTER TABLE r ALTER c TYPE ' || now);
    DROP TABLE r;
    RETURN events;
END
$$;
SELECT is(retyping(was, now), 'altered', was || ' to ' || now) FROM (VALUES
    ('int', 'bigint'), ('smallint', 'int'), ('bigint', 'int'), ('int', 'numeric'), ('bigint', 'numeric(20)'),
    ('int', 'bigint USING c'), ('int', 'int8 USING "c"::bigint'), ('int[]', 'bigint[]'), ('int', 'positive'),
    ('numeric(9,2)', 'numeric(8,2)'), ('varchar(5)[]', 'text[]'), ('varchar(5)[]', 'varchar(9)[]')) AS t (was, now);
SELECT is(retyping(was, now), 'rewritten*', was || ' to ' || now) FROM (VALUES
    ('int', 'bigint USING c + 1'), ('int', 'bigint USING id'), ('int', 'numeric(12,2)'), ('int', 'text'),
    ('int', 'real'), ('real', 'float8'), ('numeric', 'bigint'), ('numeric(9,2)', 'numeric(9,1)'),
    ('numeric(9,2)', 'numeric(12,2) USING c::int'), ('text', 'varchar(5)'), ('varchar(9)', 'varchar(5)'),
    ('char(3)', 'char(5)'), ('json', 'jsonb'), ('timestamp', 'date')) AS t (was, now);

CREATE TABLE t (id int PRIMARY KEY, a int, b int, c int, seen text);
SELECT audit.enable('t', exclude => '{seen}') \gset
INSERT INTO t VALUES (1, 1, 1, 1, 'x'), (2, 2, 2, 2, 'x');
SELECT clock_timestamp() AS past \gset
BEGIN;
UPDATE t SET a = 10 WHERE id = 1;
SELECT pg_current_xact_id() AS tx \gset
COMMIT;
SELECT is(events_of('ALTER TABLE t ALTER id TYPE bigint, ALTER a TYPE numeric, ADD n int'), 'altered',
          'several widenings and an empty column');
SELECT is(events_of('ALTER TABLE t ALTER seen TYPE int USING length(seen)'), 'altered',
          'an excluded column has no recorded values');
SELECT is(events_of('ALTER TABLE t ADD seen_new int DEFAULT 1'), 'altered', 'nor has a new one');
UPDATE t SET id = 5000000000 WHERE id = 2;
SELECT results_eq(format('SELECT id, a FROM audit.as_of(NULL::t, %L) ORDER BY id', :'past'),
                  'VALUES (1::bigint, 1::numeric), (2, 2)', 'as_of crosses a widening');
SELECT results_eq(format('SELECT conflict FROM audit.revert(%s, dry_run => false)', :tx), 'VALUES (NULL::text)',
                  'so does revert');
SELECT is(a, 1::numeric, 'with the right value') FROM t WHERE id = 1;
SELECT is(events_of('ALTER TABLE t ALTER b TYPE bigint, ADD m int DEFAULT 7'), 'rewritten*',
          'a default beside a widening counts');
SELECT is(events_of('ALTER TABLE t ALTER c TYPE bigint, ALTER m TYPE text'), 'rewritten*', 'and so does another cast');
SELECT is(events_of('ALTER TABLE p ALTER v TYPE int USING 1; ALTER TABLE p ALTER v TYPE bigint'),
          'rewritten*, altered', 'a partitioned table');

\ir lib/finish.sql
