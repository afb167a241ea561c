\ir lib/start.sql
CALL test.need_roles('app', 'reader', 'by_hand', 'migrator');

CREATE FUNCTION found(tags jsonb) RETURNS text LANGUAGE sql
RETURN (SELECT coalesce(string_agg(concat_ws(' ', table_name, op, key ->> 'id'), ', '), '') FROM audit.tagged(tags));
CREATE FUNCTION tags_of(relid regclass) RETURNS jsonb LANGUAGE sql
RETURN (SELECT tags FROM audit.tables WHERE relation = relid);
CREATE FUNCTION last_notes() RETURNS text LANGUAGE sql RETURN (SELECT notes FROM audit.outbox ORDER BY seq DESC LIMIT 1);

CREATE TABLE plain (id int PRIMARY KEY, v text);
SELECT audit.enable('plain') \gset
INSERT INTO plain VALUES (1);
SELECT is(last_notes(), NULL, 'a table without options has no notes');
SELECT is((SELECT array_agg(k ORDER BY k) FROM audit_internal.schema_log, jsonb_object_keys(settings) AS k),
          '{by_schema,dormant_exclude,dormant_mask,exclude,full_row,id,include,key,key_is_given,mask,statement,v}',
          'and the settings of version 1');
SELECT is(found('{"a": 1}'), '', 'nothing is found before there are tags');
SELECT is((SELECT count(*) FROM pg_class WHERE relname ~ '_by_tag$'), 0::bigint, 'and there is no index for them');

CREATE TABLE customers (id bigint PRIMARY KEY, tenant_id text, name text);
CREATE TABLE orders (id int PRIMARY KEY, tenant_id text, buyer int, total numeric, extra jsonb);
SELECT audit.enable('customers', tags => '{tenant_id,customer_id=id}'),
       audit.enable('orders'::regclass, tags => '{Tenant_ID, customer_id = buyer}') \gset
SELECT is((test.last()).new_values -> 'tags', '{"tenant_id": "tenant_id", "customer_id": "buyer"}', 'the definition');
INSERT INTO customers VALUES (42, 'a"b', 'Ann'), (43, 'c', 'Bob');
INSERT INTO orders VALUES (1, 'a"b', 42, 5), (2, 'c', 43, 5), (3, NULL, NULL, 5);
SELECT is((test.last()).tags, '{"tenant_id": null, "customer_id": null}', 'NULL is null');
UPDATE orders SET total = 6 WHERE id = 1;
SELECT is(last_notes(), '{"tupletrail":2,"tags":{"tenant_id":"a\"b","customer_id":42}}', 'unchanged columns tag too');
SELECT is((test.last()).new_values, '{"total": 6}', 'and stay out of the values');
UPDATE orders SET buyer = 43 WHERE id = 1;
SELECT is((test.last()).old_tags, '{"tenant_id": "a\"b", "customer_id": 42}', 'a change of a tag has all the old ones');
DELETE FROM orders WHERE id = 1;
SELECT is(found('{"customer_id": 42}'), 'customers insert 42, orders insert 1, orders update 1, orders update 1',
          'across tables, oldest first, by old_tags too');
SELECT is(found('{"customer_id": "43", "tenant_id": "a\"b"}'), 'orders update 1, orders delete 1', 'by text, and all');
UPDATE orders SET buyer = 7, tenant_id = 'd' WHERE id = 2;
SELECT is(found('{"customer_id": 7, "tenant_id": "c"}'), '', 'within one of the two');
SELECT is(found('{"customer_id": null}') || found('{"customer_id": "null"}'), '', 'null matches nothing');
SELECT set_eq($$SELECT c::text FROM audit.tagged('{"tenant_id": "c"}') AS c$$,
              $$SELECT c::text FROM audit.changes AS c WHERE 'c' IN (tags ->> 'tenant_id', old_tags ->> 'tenant_id')$$,
              'the rows are those of audit.changes');
CALL audit.snapshot('orders');
SELECT is(found('{"customer_id": 7}'), 'orders update 2, orders snapshot 2', 'snapshots are tagged');
SELECT audit.allow('reader', 'read') \gset
SET ROLE reader;
SELECT is(found('{"customer_id": 7}'), 'orders update 2, orders snapshot 2', 'a reader may search');
SET ROLE app;
SELECT throws_ok($$SELECT audit.tagged('{"a": 1}')$$, '42501');
SELECT throws_ok($$SELECT audit.enable('plain', tags => '{v}')$$, '42501');
SELECT throws_ok($$SELECT audit.enable('plain')$$, '42501');
RESET ROLE;
GRANT EXECUTE ON FUNCTION audit.enable(regclass, text[], text[], text[], text[], boolean, boolean) TO by_hand;
ALTER TABLE plain OWNER TO by_hand;
SET ROLE by_hand;
SELECT lives_ok($$SELECT audit.enable('plain', full_row => true)$$, 'a grant on the released form suffices');
RESET ROLE;
SELECT audit.allow('migrator', 'enable') \gset
SET ROLE migrator;
SELECT lives_ok($$SELECT audit.enable('plain', tags => '{v}', hash => '{v}')$$, 'the level enable covers the options');
SELECT audit.enable('plain', tags => '{}', hash => '{}') \gset
RESET ROLE;
SELECT lives_ok(format('SELECT audit.enable(%s%s)', relation, options), relation || options)
FROM unnest(ARRAY[$$'plain'$$, $$'plain'::text$$, $$'plain'::varchar$$, $$'plain'::regclass$$, $$'plain'::regclass::oid$$,
                  'plain'::regclass::oid::text]) AS relation,
     unnest(ARRAY['', ', NULL', $$, '{}', '{}', '{}', '{}', false, false$$, $$, mask => '{}'$$, $$, tags => '{}'$$]) AS options;

-- Values of every kind
CREATE TABLE kinds (id int PRIMARY KEY, f float8, b boolean, n numeric, u uuid, d date, x int);
SELECT audit.enable('kinds', tags => '{f,b,n,u,d,x}') \gset
ALTER TABLE kinds ALTER x TYPE int[] USING ARRAY[x];
INSERT INTO kinds VALUES (1, 1e20, true, 1.50, 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', '2024-02-29', '{1,2}');
SELECT is(found(jsonb_build_object(key, value)), 'kinds insert 1', key) FROM jsonb_each((test.last()).tags);
SELECT is((test.last()).tags -> 'x', '"[1,2]"', 'a tag stays a scalar when its column does not');

-- Refusals
SELECT throws_like($$SELECT audit.enable('orders', tags => '{byer}')$$, 'column "byer" does not exist%');
SELECT throws_like($$SELECT audit.enable('orders', tags => '{=buyer}')$$, '"=buyer" is not a tag');
SELECT throws_like(format($$SELECT audit.enable('orders', tags => '{%s=id}')$$, repeat('n', 64)), '% is not a tag');
SELECT throws_like($$SELECT audit.enable('orders', tags => '{a=id,a=buyer}')$$, '%given for two columns');
SELECT throws_like($$SELECT audit.enable('orders', tags => '{NULL}')$$, '%must not hold NULL');
SELECT throws_like($$SELECT audit.enable('orders', tags => '{extra}')$$, '%cannot be a tag: it is JSON%');
SELECT throws_like($$SELECT audit.enable('orders', tags => array_fill('id'::text, '{9}'))$$, '%the limit is 8');
SELECT throws_like(format('SELECT audit.enable(''orders'', %s)', hiding), '%"buyer"%both hidden and the tag%', hiding)
FROM unnest(ARRAY[$$mask => '{buyer}'$$, $$exclude => '{buyer}'$$, $$include => '{tenant_id}'$$]) AS hiding;
SELECT throws_ok(format('SELECT audit.tagged(%L)', tags), '22023', NULL, tags)
FROM unnest(ARRAY['{}', '[]', '42', '{"a": [1]}', NULL]) AS tags;

-- Migrations
ALTER TABLE orders RENAME buyer TO bought_by;
INSERT INTO orders VALUES (4, 'e', 8);
SELECT is(found('{"customer_id": 8}'), 'orders insert 4', 'a tag keeps its name when its column is renamed');
ALTER TABLE orders DROP bought_by;
INSERT INTO orders VALUES (5, 'e');
SELECT is((test.last()).tags, '{"tenant_id": "e"}', 'it goes with its column');
ALTER TABLE orders ADD bought_by bigint;
SELECT is(tags_of('orders') ->> 'customer_id', 'bought_by', 'and comes back with it');
SELECT audit.disable('orders'), audit.enable('orders') \gset
SELECT is(tags_of('orders') ->> 'customer_id', 'bought_by', 'tags outlast audit.disable');
SELECT audit.enable('orders', tags => '{}') \gset
INSERT INTO orders VALUES (6, 'e');
SELECT is((last_notes(), (audit_internal.settings_of('orders'::regclass)).v)::text, '(,1)', 'they can be taken off');

CREATE TABLE parted (id int, tenant_id text) PARTITION BY LIST (id);
SELECT audit.enable('parted', tags => '{tenant_id}') \gset
CREATE TABLE part (tenant_id text, id int);
ALTER TABLE parted ATTACH PARTITION part DEFAULT;
INSERT INTO parted VALUES (1, 'p');
SELECT is(found('{"tenant_id": "p"}'), 'parted insert', 'a partition with other column numbers');
CREATE TABLE child () INHERITS (customers);
SELECT is(tags_of('child'), tags_of('customers'), 'a child has the tags of its parent');
SELECT audit.enable('customers', tags => '{name}', require_actor => true) \gset
SELECT is((SELECT (tags, require_actor)::text FROM audit.tables WHERE table_name = 'child'),
          ('{"name": "name"}'::jsonb, true)::text, 'and follows it');

-- A schema's rule
CREATE SCHEMA shop;
CREATE TABLE shop.a (id int PRIMARY KEY, tenant_id int, org int);
CREATE TABLE shop.b (id int PRIMARY KEY);
SELECT audit.enable_schema('shop', tags => '{tenant_id}', require_actor => true) \gset
CREATE TABLE shop.c (id int PRIMARY KEY, tenant_id int);
SELECT is(ARRAY[tags_of('shop.a'), tags_of('shop.b'), tags_of('shop.c')]::text,
          ARRAY['{"tenant_id": "tenant_id"}', '{}', '{"tenant_id": "tenant_id"}']::jsonb[]::text, 'where the column is');
ALTER TABLE shop.b ADD tenant_id int;
SELECT is(tags_of('shop.b'), '{"tenant_id": "tenant_id"}', 'or comes to be');
SELECT audit.enable_schema('shop'), audit.enable_schema('shop'::name) \gset
SELECT is((SELECT count(*) FROM audit.tables WHERE schema_name = 'shop' AND require_actor AND tags <> '{}'), 3::bigint,
          'omitted options stay');
SELECT audit.enable_schema('shop', mask_like => '{tenant%}') \gset
SELECT is(tags_of('shop.b'), '{}', 'a column that becomes hidden is no tag');
SELECT audit.enable_schema('shop', tags => '{org}', require_actor => false) \gset
INSERT INTO shop.a VALUES (1, 2, 3);
SELECT is((test.last()).tags, '{"org": 3}', 'a changed rule reaches the tables');

-- require_actor
CREATE TABLE guarded (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE guarded_rest PARTITION OF guarded DEFAULT;
INSERT INTO guarded VALUES (1);
SELECT audit.enable('guarded', require_actor => true) \gset
SELECT is((test.last()).new_values -> 'require_actor', 'true', 'the definition');
SELECT throws_ok(statement, '55000', 'cannot change table public.guarded without an actor', statement)
FROM unnest(ARRAY['INSERT INTO guarded VALUES (2)', 'UPDATE guarded SET id = 2', 'DELETE FROM guarded_rest',
                  'TRUNCATE guarded', 'TRUNCATE guarded_rest']) AS statement;
CALL audit.snapshot('guarded');
SELECT test.news() \gset
BEGIN;
SELECT audit.set_context('ann') \gset
INSERT INTO guarded VALUES (2), (3);
TRUNCATE guarded;
COMMIT;
SELECT is(test.news(), 'insert 2, insert 3, truncate', 'with an actor it can be written');
SELECT throws_ok('INSERT INTO guarded VALUES (4)', '55000');

-- The index
SELECT format('DROP INDEX audit.%I', relname) FROM pg_class WHERE relname ~ '_by_tag$' \gexec
SELECT is(found('{"customer_id": 8}'), 'orders insert 4', 'a segment that has lost its index is still searched');

CREATE TABLE busy (id int PRIMARY KEY, tenant int);
SELECT audit.enable('busy', tags => '{tenant}') \gset
INSERT INTO busy SELECT n, n FROM generate_series(1, 30000) AS n;
SELECT format('audit.%s_by_tag', audit_internal.segment_name(audit_internal.newest_segment())) AS by_tag \gset
SELECT is((SELECT count(*) FROM audit.tagged('{"tenant": 29999}')), 1::bigint, 'a pending entry is found');
SELECT count(*) FROM audit.maintain() \gset
SELECT is(gin_clean_pending_list(:'by_tag'), 0::bigint, 'maintenance merges the pending entries');
SELECT is((SELECT count(*) FROM audit.tagged('{"tenant": 29999}')), 1::bigint, 'which are found as before');

\ir lib/finish.sql
