\ir lib/start.sql

CREATE FUNCTION maintained() RETURNS text LANGUAGE sql
RETURN (SELECT coalesce(string_agg(action || ' ' || segment, ', '), '') FROM audit.maintain());

SELECT is(maintained(), '', 'there is no segment before the first audit.enable');
SELECT results_eq('SELECT * FROM audit.configure()',
                  $$VALUES (NULL::interval, interval '1 day', 1073741824::bigint, interval '0', '{}'::text[])$$,
                  'by default everything is kept');
SELECT is((audit.configure(segment_size => size)).segment_size, 2147483648, 'a size as ' || size)
FROM unnest('{2GB," 2 gb ",2G,2GiB,2048 MB}'::text[]) AS size;
SELECT is((audit.configure('7d')).retention, '7 days', 'a duration as people type it');
SELECT is((audit.configure(segment_span => '1h')).retention, '7 days', 'an omitted option keeps its value');
SELECT is((audit.configure(keep_everything => true)).retention, NULL, 'retention can be taken back');
SELECT throws_ok(format('SELECT audit.configure(%s)', option), '22023', NULL, option) FROM unnest(ARRAY[
    $$retention => '-1 day'$$, $$segment_span => '0'$$, $$segment_size => '10'$$, $$segment_size => 'big'$$,
    $$retention => '1 day', keep_everything => true$$]) AS option;

CREATE TABLE t (id int PRIMARY KEY);
SELECT audit.enable('t'), audit.configure(segment_size => '256kB') \gset
SELECT is(maintained(), '', 'a young, small segment stays open');
INSERT INTO t SELECT generate_series(1, 3000);
SELECT is(maintained(), 'opened 2', 'a full one is closed');
SELECT audit.configure(segment_span => '1 microsecond') \gset
SELECT is(maintained(), '', 'one with nothing but admin events is not');
INSERT INTO t VALUES (0);
SELECT is(maintained(), 'opened 3', 'an old one is');
SELECT results_eq('SELECT segment, count(*)::int FROM audit.outbox WHERE op <> ''a'' GROUP BY 1 ORDER BY 1',
                  'VALUES (1, 3001), (2, 1)', 'writers move to the newest');

SELECT audit.configure(retention => '1 hour') \gset
SELECT is(maintained(), '', 'nothing goes before its time');
SELECT audit_internal.register_forwarder('fast'), audit_internal.register_forwarder('slow') \gset
SELECT max(seq) AS last FROM audit.outbox_00000001 \gset
UPDATE audit_internal.forwarders SET watermark = CASE name WHEN 'fast' THEN :last + 2 ELSE :last - 1 END;
SELECT audit.configure(retention => '0') \gset
SELECT results_eq('SELECT * FROM audit.maintain()',
                  $$VALUES ('kept', 1, 'forwarder "slow" has not published all of it')$$,
                  'one unpublished event keeps an expired segment');
UPDATE audit_internal.forwarders SET watermark = :last WHERE name = 'slow';
SELECT is(maintained(), 'dropped 1, kept 2', 'it goes once it is published');
SELECT audit.drop_forwarder('slow') \gset
SELECT is(maintained(), 'dropped 2', 'a dropped forwarder holds nothing back');
SELECT audit.drop_forwarder('fast') \gset
INSERT INTO t VALUES (-1);
SELECT is(maintained(), 'opened 4', 'a segment is not dropped by the call that closes it');
SELECT is(maintained(), 'dropped 3', 'but by the next');
SELECT results_eq('SELECT segment, expired FROM audit.segments', 'VALUES (4, false)', 'the newest stays');

BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT throws_ok('SELECT audit.maintain()', '25000', 'audit.maintain must run in a READ COMMITTED transaction');
COMMIT;

DROP TABLE audit.outbox_00000004;
SELECT throws_ok('INSERT INTO t VALUES (-2)', '55000', 'audit.outbox has no segment to write to',
                 'a change fails if its event cannot be written');
SELECT is(maintained(), 'opened 5', 'maintenance mends that');
ALTER TABLE audit.outbox ADD extra int;
SELECT throws_like('INSERT INTO t VALUES (-2)', '%does not have the columns that tupletrail writes',
                   'an altered outbox is refused');

\ir lib/finish.sql
