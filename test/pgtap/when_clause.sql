\ir lib/start.sql

CREATE TABLE t (id int PRIMARY KEY, v text);
SELECT audit.enable('t') \gset
SELECT test.news() \gset
SELECT format('tupletrail_%s_update', table_id) AS name FROM audit.tables \gset

SET track_functions = 'all';
BEGIN;
INSERT INTO t VALUES (1, 'a');
INSERT INTO t VALUES (2, 'a'), (3, 'a');
UPDATE t SET v = 'b' WHERE id = 1;
INSERT INTO t VALUES (1, 'c'), (4, 'c') ON CONFLICT (id) DO UPDATE SET v = excluded.v;
WITH gone AS (DELETE FROM t WHERE id = 2 RETURNING *) INSERT INTO t SELECT 5, v FROM gone;
SELECT is(pg_stat_get_xact_function_calls('audit.capture'::regproc), 1::bigint,
          'the server compiles the clause only for the first write to a table');
COMMIT;
SELECT is(test.news(), 'insert 1, insert 2, insert 3, update 1, update 1, insert 4, delete 2, insert 5',
          'later writes are recorded alike');

SELECT replace(pg_get_triggerdef(oid), 'CREATE', 'CREATE OR REPLACE') AS definition
FROM pg_trigger WHERE tgname = :'name' \gset
SELECT replace(:'definition', 'WHEN (', 'WHEN (new.v <> ''quiet'' AND ') \gexec
SELECT test.news() \gset
UPDATE t SET v = 'd' WHERE id = 1;
UPDATE t SET v = 'quiet' WHERE id = 1;
UPDATE t SET v = 'e' WHERE id = 3;
SELECT is(test.news(), 'update 1, update 3', 'a clause that a superuser has changed runs as it stands');

\ir lib/finish.sql
