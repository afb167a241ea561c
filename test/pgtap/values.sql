\ir lib/start.sql

CREATE TYPE mood AS ENUM ('sad', 'o"k');
CREATE TYPE pair AS (n int, t text, at timestamptz);
CREATE TYPE holder AS (p pair, ps pair[], j jsonb);
CREATE TYPE with_json AS (j json);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE DOMAIN ints AS int[];
CREATE DOMAIN document AS jsonb;
CREATE EXTENSION hstore;
CREATE FUNCTION exploding(mood) RETURNS json LANGUAGE sql RETURN to_json(1 / (random() * 0)::int);

-- Inserts the value, converts the event back, and compares the two as text.
CREATE FUNCTION test.round_trip(type text, literal text, is_text boolean DEFAULT false)
RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    event audit.changes;
    original text;
    converted text;
    expected jsonb;
    label text := format('%s %s', type, left(regexp_replace(literal, '\s', ' ', 'g'), 40));
BEGIN
    EXECUTE format('CREATE TABLE sample (v %s)', type);
    PERFORM audit.enable('sample');
    EXECUTE format('INSERT INTO sample VALUES (%L) RETURNING v::text', literal) INTO original;
    event := test.last();
    RETURN NEXT is(event.as_text IS NOT NULL, is_text, label || ': as_text');
    IF is_text THEN
        EXECUTE format('SELECT %L::%s::text', event.new_values ->> 'v', type) INTO converted;
    ELSE
        converted := (jsonb_populate_record(NULL::sample, event.new_values)).v::text;
        IF type NOT IN ('hstore', 'regclass') THEN
            SELECT to_jsonb(s) INTO expected FROM sample AS s;
            RETURN NEXT is(event.new_values::text, expected::text, label || ': as to_jsonb');
        END IF;
    END IF;
    RETURN NEXT is(converted, original, label || ': converts back');
    DROP TABLE sample;
    -- The statements above have planned for that table's row type.
    DISCARD PLANS;
END
$$;

SET intervalstyle = iso_8601;
SELECT test.round_trip(type, literal) FROM (VALUES
    ('bool', 't'), ('int2', '-32768'), ('int4', '2147483647'), ('int8', '-9223372036854775808'),
    ('oid', '4294967295'), ('float4', '3.4028235e38'), ('float4', '0.1'), ('float4', 'NaN'),
    ('float8', '5e-324'), ('float8', '0.30000000000000004'), ('float8', '-Infinity'),
    ('numeric', '1234567890123456789012345678901234567890.000000001'), ('numeric', '-0.00001200'),
    ('numeric', '0.000'), ('numeric', 'NaN'), ('numeric', 'Infinity'), ('numeric', '-Infinity'),
    ('numeric', '1e131071'), ('numeric', '-1e-16383'), ('numeric(5,-2)', '12300'),
    ('money', '-12.34'), ('text', '12e999999999'), ('text', E'"\\\b\f\n\r\t\x01\x7f/é😀'), ('text', ''),
    ('varchar(5)', 'null'), ('char(5)', 'ab'), ('name', 'a"b'), ('"char"', 'x'), ('"char"', '\303'),
    ('bytea', '\x00ff5c22'), ('uuid', 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'),
    ('date', '2024-02-29'), ('date', '0044-03-15 BC'), ('date', '5874897-12-31'), ('date', 'infinity'),
    ('timestamp', '1999-12-31 23:59:59.9'), ('timestamp', '-infinity'), ('timestamp', '10000-01-01'),
    ('timestamptz', '2026-12-25 10:00:00.123456+05:30'), ('timestamptz', '4713-01-01 00:00:00+00 BC'),
    ('timestamptz', '0001-01-01 00:00:00+00'), ('time', '24:00:00'), ('timetz', '01:02:03.5-07:30'),
    ('interval', '-1 year 2 months -3 days 04:05:06.000007'), ('inet', '::1/64'), ('cidr', '10/8'),
    ('macaddr', '08:00:2b:01:02:03'), ('macaddr8', '08:00:2b:01:02:03:04:05'), ('bit(3)', '101'),
    ('varbit', ''), ('point', '(0.1,-0)'), ('line', '{1,2,3}'), ('lseg', '((0,0),(1,1))'),
    ('box', '((0,0),(1,1))'), ('path', '[(0,0),(1,1)]'), ('polygon', '((0,0),(1,1),(1,0))'),
    ('circle', '<(0,0),1.5>'), ('tsvector', 'a:1 fat:2'), ('tsquery', 'a & !b'), ('xml', '<a b="c"/>'),
    ('jsonpath', '$.a[*] ? (@ > 1)'), ('pg_lsn', '16/B374D848'), ('pg_snapshot', '10:20:10,14'),
    ('tid', '(1,2)'), ('xid8', '18446744073709551615'), ('regclass', 'pair'), ('regtype', 'int8'),
    ('jsonb', '{"a": [1.50, null, {"b": "\"", "c": []}], "d": {}, "e": true}'), ('jsonb', '"null"'),
    ('jsonb', '1e100'), ('jsonb', 'false'), ('document', '"text"'),
    ('int4range', '[1,5)'), ('numrange', 'empty'), ('tstzrange', '[2026-01-01,infinity]'),
    ('datemultirange', '{[2026-01-01,2026-02-01),[2027-01-01,)}'),
    ('int[]', '{}'), ('int[]', '{{1,NULL},{3,4}}'), ('text[]', '{"NULL",NULL,"a,b",""}'),
    ('jsonb[]', '{"{\"a\": [1]}",NULL,"\"s\""}'), ('box[]', '{(1,1),(0,0);(2,2),(1,1)}'),
    ('mood', 'o"k'), ('mood[]', '{sad}'), ('positive', '7'), ('positive[]', '{1}'), ('ints', '{1,2}'),
    ('pair', '(1,"a b",2026-01-01)'), ('pair', '(,,)'), ('pair[]', '{"(1,a,)",NULL}'),
    ('holder', '("(1,,)","{""(2,b,)""}",[1])'), ('hstore', 'a=>1, b=>NULL'), ('text', NULL)
) AS sample (type, literal);

SELECT test.round_trip(type, literal, true) FROM (VALUES
    ('json', '{"a":  1, "a": "\u0000", "b": 1e999999}'), ('json', 'null'), ('json[]', '{1}'),
    ('jsonb', 'null'), ('document', 'null'), ('jsonb', repeat('[', 65) || repeat(']', 65)),
    ('jsonb[]', '{"null"}'), ('jsonb[]', '{"[1]","[2]"}'), ('float8', '-0'), ('float4[]', '{1,-0}'),
    ('int[]', '[0:1]={1,2}'), ('int[]', '[1:1][2:2]={{1}}'), ('int2vector', '1 2'), ('oidvector', ''),
    ('ints[]', '{"{1}","{2,3}"}'), ('with_json', '("{""a"" : 1}")'), ('holder', '(,,null)')
) AS sample (type, literal);

CREATE CAST (mood AS json) WITH FUNCTION exploding(mood);
CREATE TABLE t (id int PRIMARY KEY, m mood, j jsonb, f float8, shape polygon, n numeric, big text, p pair);
ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
SELECT audit.enable('t') \gset
SELECT lives_ok($$INSERT INTO t (id, m, f, shape, n) VALUES (1, 'sad', 1, '((0,0),(1,1))', 1.0)$$,
                'a user''s cast to json is not run');

UPDATE t SET j = 'null';
SELECT results_eq('SELECT old_values, new_values, as_text FROM test.last()',
                  $$VALUES ('{"j": null}'::jsonb, '{"j": "null"}'::jsonb, '{j}'::text[])$$,
                  'SQL NULL and jsonb null differ, beside a type with no equality');
UPDATE t SET j = '"null"', f = '-0';
SELECT results_eq('SELECT old_values, new_values FROM test.last()',
                  $$VALUES ('{"j": "null", "f": "1"}'::jsonb, '{"j": "\"null\"", "f": "-0"}'::jsonb)$$,
                  'old and new are both text when one of them must be');
UPDATE t SET n = 1.00;
SELECT is((test.last()).new_values::text, '{"n": 1.00}', 'a change of scale is a change');

UPDATE t SET p = '(1,a,)';
ALTER TYPE pair ADD ATTRIBUTE extra int, DROP ATTRIBUTE t;
UPDATE t SET p.extra = 5;
SELECT is((test.last()).new_values, '{"p": {"n": 1, "at": null, "extra": 5}}',
          'an altered composite type is followed');

UPDATE t SET big = repeat('0123456789', 1000000);
SELECT is(length((test.last()).new_values ->> 'big'), 10000000, 'a 10 MB value is recorded whole');
SELECT reltoastrelid AS toast FROM pg_class WHERE oid = 't'::regclass \gset
BEGIN;
SELECT pg_stat_get_xact_blocks_fetched(:toast) AS fetched \gset
UPDATE t SET n = 2;
SELECT is(pg_stat_get_xact_blocks_fetched(:toast), :fetched::bigint, 'an untouched one is not read');
COMMIT;
SELECT is((test.last()).new_values, '{"n": 2}', 'nor copied');
SELECT test.news() \gset
UPDATE t SET big = big || '';
SELECT is(test.news(), '', 'the same value stored anew is no change');

CREATE TABLE styled (r daterange, z tstzrange, i interval, c regclass, b bytea[], f point, h holder,
                     m money, at timestamptz);
SELECT audit.enable('styled') \gset
PREPARE fill AS INSERT INTO public.styled VALUES ('[2026-01-02,2026-03-04)', '[2026-01-02 00:00+00,)',
    '1 day 2 hours', 't', '{\\x01}', '(0.1234567890123456,1)', '("(1,2026-01-02 00:00+00,)",,null)', 1,
    '2026-01-02 00:00+00');
EXECUTE fill;
BEGIN;
SET LOCAL timezone = 'Asia/Kolkata';
SET LOCAL datestyle = 'German, DMY';
SET LOCAL intervalstyle = sql_standard;
SET LOCAL bytea_output = escape;
SET LOCAL extra_float_digits = -10;
SET LOCAL quote_all_identifiers = on;
EXECUTE fill;
SELECT is('2026-01-02 00:00+00'::timestamptz::text || ' ' || 't'::regclass,
          '02.01.2026 05:30:00 IST "t"', 'the writer keeps its settings');
COMMIT;
SELECT is(count(DISTINCT new_values)::int, 1, 'and they do not show in the event')
FROM audit.outbox WHERE table_name = 'styled' AND op = 'i';
SELECT is((test.last()).new_values - '{b,f,h,m}'::text[], jsonb_build_object(
    'r', '[2026-01-02,2026-03-04)', 'z', '["2026-01-02 00:00:00+00",)', 'i', 'P1DT2H',
    'c', 'public.t', 'at', '2026-01-02T00:00:00+00:00'), 'which has the fixed ones');

SELECT format('CREATE TABLE wide (%s)', string_agg(format('c%s smallint DEFAULT %1$s', n), ', '))
FROM generate_series(1, 1600) AS n \gexec
SELECT audit.enable('wide', mask => '{c1599}', key => '{c1600,c1}') \gset
INSERT INTO wide DEFAULT VALUES;
SELECT is((test.last()).new_values, to_jsonb(w) || '{"c1599": "***"}', '1,600 columns') FROM wide AS w;
SELECT is(key, '{"c1600":1600,"c1":1}', 'the key keeps its order')
FROM audit.outbox ORDER BY seq DESC LIMIT 1;

SELECT setseed(0.25) \gset
CREATE TABLE seeded (id int PRIMARY KEY, n numeric, f float8, at timestamptz, d date, t text);
SELECT audit.enable('seeded') \gset
INSERT INTO seeded
SELECT i, round((random() - 0.5)::numeric * 10::numeric ^ (random() * 600 - 300)::int, (random() * 90)::int),
       (random() - 0.5) * 10 ^ (random() * 600 - 300),
       timestamptz '2000-01-01' + (random() * 11000 - 2500) * interval '365 days 1.000001 seconds',
       date '2000-01-01' + (random() * 4e6 - 9e5)::int,
       (SELECT string_agg(chr(1 + (random() ^ 4 * 2000)::int), '') FROM generate_series(0, i % 40))
FROM generate_series(1, 3000) AS i;
SELECT set_eq($$SELECT new_values::text FROM audit.changes WHERE table_name = 'seeded' AND op = 'insert'$$,
              'SELECT to_jsonb(s)::text FROM seeded AS s', 'random values are spelled as to_jsonb does');

\ir lib/finish.sql
