-- The calls with the types that people have at hand, by an ordinary role.
\ir lib/start.sql
CALL test.need_roles('clerk');
CREATE EXTENSION citext;

CREATE TABLE orders (id int PRIMARY KEY, status text, card text);
CREATE TABLE members (tenant text);
CREATE TABLE tokens (id uuid PRIMARY KEY, v int);
CREATE TABLE people (email citext PRIMARY KEY, v int);
CREATE TABLE readings (at timestamptz PRIMARY KEY, v int);
INSERT INTO members VALUES ('new'), ('paid');
INSERT INTO orders VALUES (42, 'new', 'secret');
INSERT INTO tokens VALUES ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 1);
INSERT INTO people VALUES ('Ann', 1), ('Bob', 1), ('Eve', 1);
INSERT INTO readings VALUES ('2020-01-01 01:00Z', 1), ('2020-01-01 10:00Z', 10);
SELECT audit.enable('orders', mask => '{card}'), audit.enable('tokens'), audit.enable('people'),
       audit.enable('readings'), audit.allow('clerk', 'read') \gset
GRANT ALL ON orders, members, tokens, people, readings TO clerk;
SET ROLE clerk;
SELECT clock_timestamp() AS before \gset

BEGIN;
SELECT audit.set_context(actor => 7, context => json_build_object('a', 1)) \gset
UPDATE orders SET status = 'paid';
SELECT results_eq('SELECT actor, context FROM test.last()', $$VALUES ('7', '{"a": 1}'::jsonb)$$, 'a number and json');
SELECT audit.set_context('me', json_build_object('a', 2)), audit.set_context(context => '{"a": 3}'::json) \gset
UPDATE tokens SET v = 2;
SELECT results_eq('SELECT actor, context FROM test.last()', $$VALUES ('me', '{"a": 3}'::jsonb)$$, 'json alone');
SELECT audit.set_context(id) FROM tokens \gset
UPDATE people SET v = 2 WHERE email = 'ann';
SELECT is(actor, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'a uuid') FROM test.last();
DELETE FROM people WHERE email = 'bob';
UPDATE readings SET v = v + 1;
SELECT pg_current_xact_id() AS txid \gset
COMMIT;

SELECT results_eq(format('SELECT count(*)::int FROM audit.revert(%s)', txid), 'VALUES (6)', 'revert(' || shape || ')')
FROM unnest(ARRAY['%s', '%L', '%L::xid8', 'txid => %L::xid8', 'txid => %s::bigint, dry_run => true']) AS shape,
     format(shape, :txid) AS txid;

\set keys 'unnest(ARRAY[$$42$$, $$42::bigint$$, $$''42''$$, $$''{"id": 42}''$$, $$''{"id": "42"}''::varchar$$, $$json_build_object(''id'', 42)$$, $$key => jsonb_build_object(''id'', 42)$$, $$key => 42$$]) AS key'
SELECT results_eq(format('SELECT op FROM audit.history(%s, %s)', relation, key), $$VALUES ('update')$$,
                  format('history(%s, %s)', relation, key))
FROM :keys, unnest(ARRAY[$$'orders'$$, $$'orders'::regclass$$]) AS relation;
SELECT results_eq(format('SELECT status FROM audit.as_of(NULL::orders, %L, %s)', :'before', key), $$VALUES ('new')$$,
                  'as_of(' || key || ')')
FROM :keys;
SELECT is(count(*)::int, 2, 'a uuid as it is typed, and as a uuid') FROM tokens AS t, LATERAL (
    SELECT op FROM audit.history('tokens', 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11')
    UNION ALL SELECT op FROM audit.history('tokens', t.id)) AS h;
SELECT is(count(*)::int, 3, 'no key is every row') FROM audit.as_of(NULL::people, :'before', NULL);

SELECT is(string_agg(p::text, ' '), '(Ann,1) (Ann,1) (Bob,1) (Eve,1)', 'a key that is equal, but spelled otherwise')
FROM unnest('{Ann,ANN,bob,eve,nobody}'::text[]) AS name, audit.as_of(NULL::people, :'before', name) AS p;
SET timezone = 'Asia/Tokyo';
SELECT is(v, 1, 'a key in the reader''s time zone') FROM audit.as_of(NULL::readings, :'before', '2020-01-01 10:00');
RESET timezone;
SELECT throws_ok($$SELECT audit.coverage('ordres')$$, '42P01', 'relation "ordres" does not exist');
SELECT is_empty($$SELECT audit.coverage('members')$$, 'a table that was never audited has no coverage');

RESET ROLE;
CREATE FUNCTION may_see(status text) RETURNS boolean LANGUAGE sql STABLE
AS 'SELECT status IN (SELECT tenant FROM members)';
ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
CREATE POLICY member ON orders USING (may_see(status));
SET ROLE clerk;
SELECT is(status, 'new', 'a policy''s function may rely on search_path') FROM audit.as_of(NULL::orders, :'before');
SELECT is(count(*)::int, 1, 'in a revert too') FROM audit.revert(:txid, false, 'orders');

RESET ROLE;
REVOKE SELECT ON orders FROM clerk;
GRANT SELECT (id, status) ON orders TO clerk;
SET ROLE clerk;
SELECT is(p::text, '(42,new,)', 'a masked column needs no privilege') FROM audit.as_of(NULL::orders, :'before') AS p;
RESET ROLE;
REVOKE SELECT (status) ON orders FROM clerk;
DROP TABLE tokens;
SET ROLE clerk;
SELECT throws_ok(format('SELECT audit.as_of(NULL::orders, %L, 42)', :'before'), '42501');
SELECT is(ended_with, 'dropped', 'a dropped table is found by its name') FROM audit.coverage('tokens');
RESET ROLE;

\ir lib/finish.sql
