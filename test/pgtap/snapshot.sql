\ir lib/start.sql
CALL test.need_roles('operator');
CREATE EXTENSION citext;

CREATE TABLE t (tenant citext, id int, card text DEFAULT 'secret', PRIMARY KEY (tenant, id)) PARTITION BY HASH (id);
CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO t VALUES ('B', 4), ('a', 3), ('c', 6), ('a', 1), ('B', 5), ('a', 2);
ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SELECT audit.enable('t', mask => '{card}'), audit.allow('operator', 'manage'), test.news() \gset

SET ROLE operator;
CALL audit.snapshot('t', batch_rows => 2);
SELECT results_eq('SELECT rows::int, completed_at IS NOT NULL FROM audit.snapshots', 'VALUES (6, true)',
                  'manage is enough, and progress shows');
RESET ROLE;
SELECT is(test.news(), 'snapshot_started, snapshot 1, snapshot 2, snapshot 3, snapshot 4, snapshot 5, '
          'snapshot 6, snapshot_completed', 'in key order, across partitions');
SELECT is(count(DISTINCT txid)::int, 3, 'each batch commits') FROM audit.changes WHERE op = 'snapshot';
SELECT is(new_values, '{"tenant": "c", "id": 6, "card": "***"}', 'masks hold')
FROM audit.history('t', '{"tenant": "c", "id": 6}');

SELECT audit_internal.snapshot_batch('t'::regclass, 4), test.news() \gset
UPDATE t SET tenant = 'A0' WHERE id = 6;
CALL audit.snapshot('t');
SELECT is(test.news(), 'update 6, snapshot 5, snapshot 6, snapshot_completed',
          'it resumes, and finds a row that moved behind it');
SELECT audit_internal.snapshot_batch('t'::regclass, 4) \gset
ALTER TABLE t ADD n int;
SELECT test.news() \gset
CALL audit.snapshot('t');
SELECT matches(test.news(), '^snapshot_started, snapshot 1,', 'after a migration it starts anew');

CREATE TABLE keyless (id int);
SELECT throws_ok($$SELECT audit_internal.snapshot_batch('keyless'::regclass, 1)$$, '55000',
                 'table public.keyless is not audited');
SELECT audit.enable('keyless', key => '{id}') \gset
SELECT throws_ok($$SELECT audit_internal.snapshot_batch('keyless'::regclass, 1)$$, '55000',
                 'cannot snapshot table public.keyless: it has no unique key');
SELECT throws_ok($$CALL audit.snapshot('t', 0)$$, '22023');

\ir lib/finish.sql
