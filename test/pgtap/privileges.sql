DROP EXTENSION tupletrail;
SELECT 'CREATE ROLE app' WHERE to_regrole('app') IS NULL \gexec
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO app;
ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO app;
ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO app;
ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO app;
CREATE TABLE audit.settings (of_another_tool int);
CREATE EXTENSION tupletrail;
\ir lib/start.sql
CALL test.need_roles('auditor', 'operator', 'dumper');

CREATE TABLE t (id int PRIMARY KEY);
SELECT audit.enable('t') \gset

SET ROLE app;
SELECT lives_ok($$SELECT audit.set_context('u'); INSERT INTO t VALUES (1), (2); TRUNCATE t$$, 'anyone writes');
SELECT throws_ok(command, '42501', NULL, 'despite default privileges: ' || command) FROM unnest(ARRAY[
    'TABLE audit.changes', 'TABLE audit.outbox', 'TABLE audit.outbox_00000001', 'TABLE audit.tables',
    'DELETE FROM audit.outbox', 'UPDATE audit.outbox_00000001 SET seq = 0', 'TRUNCATE audit.outbox_00000001',
    'INSERT INTO audit.outbox_00000001 DEFAULT VALUES', $$SELECT audit.history('t', '1')$$,
    $$SELECT audit.disable('t')$$, $$SELECT audit.enable('t')$$, 'SELECT audit.maintain()',
    $$SELECT audit.configure(retention => '0')$$, $$SELECT audit.allow('app', 'read')$$,
    'SELECT audit.uninstall()', $$SELECT setval('audit_internal.event_seq', 1)$$]) AS command;
RESET ROLE;
SELECT set_eq($$SELECT proname::text FROM pg_proc WHERE pronamespace::regnamespace::text LIKE 'audit%'
                AND has_function_privilege('app', oid, 'EXECUTE')$$,
              ARRAY['capture', 'capture_trigger', 'capture_truncates', 'enable', 'set_context', 'tag_locators'],
              'all that PUBLIC can execute');
SELECT is_empty($$SELECT proname FROM pg_proc WHERE pronamespace::regnamespace::text LIKE 'audit%'
                  AND prosecdef AND NOT coalesce('search_path=pg_catalog, pg_temp' = ANY (proconfig), false)$$,
                'definer functions pin search_path');

SELECT audit.allow('auditor', ' Read '), audit.allow('operator', 'manage'), audit.allow('operator', 'forward')
\gset
SET ROLE auditor;
SELECT is(count(*)::int, 7, 'read shows every event') FROM audit.changes;
SELECT is(count(*)::int, 2, 'and history, with no privilege on the table') FROM audit.history('t', '1');
SELECT lives_ok('TABLE audit.tables; TABLE audit.segments; SELECT audit.status()', 'and the state');
SELECT throws_ok($$SELECT audit.disable('t')$$, '42501');
SELECT throws_ok('DELETE FROM audit.outbox', '42501');
RESET ROLE;

SELECT audit.disallow('operator', 'forward'), audit.disallow('auditor', 'read') \gset
SET ROLE operator;
SELECT lives_ok($$SELECT audit.enable('t', full_row => true), audit.maintain(), audit.configure('7 days');
                  TABLE audit.tables$$, 'manage is whole after another level is taken back');
SELECT is((test.last()).role, 'operator', 'and is named in the event');
SELECT throws_ok('TABLE audit.changes', '42501');
SELECT throws_ok($$SELECT audit.allow('operator', 'read')$$, '42501');
RESET ROLE;
SELECT is_empty($$SELECT identity FROM audit_internal.own_objects, aclexplode(privileges)
                  WHERE grantee = 'auditor'::regrole$$, 'disallow leaves no grant behind');

SELECT audit.allow('dumper', 'backup'), audit.allow('dumper', 'read'), audit.disallow('dumper', 'read') \gset
SELECT audit.configure(segment_size => '8kB') \gset
SELECT is(action, 'opened', 'a segment is opened') FROM audit.maintain();
SET ROLE dumper;
SELECT lives_ok('TABLE audit.outbox_00000001; TABLE audit.outbox_00000002; TABLE audit_internal.schema_log',
                'backup reads old and new segments, also after another level is taken back');
SELECT throws_ok(command, '42501', NULL, 'backup does not allow: ' || command) FROM unnest(ARRAY[
    'DELETE FROM audit.outbox_00000002', 'DELETE FROM audit_internal.schema_log', 'SELECT audit.maintain()',
    $$SELECT nextval('audit_internal.event_seq')$$, $$SELECT audit.history('t', '1')$$]) AS command;
RESET ROLE;
SELECT audit.disallow('dumper', 'backup') \gset
SELECT is_empty($$SELECT objid FROM pg_shdepend JOIN pg_database AS d ON d.oid = dbid
                  WHERE datname = current_database() AND refobjid = 'dumper'::regrole
                      AND objid <> 'public'::regnamespace$$, 'and is taken back from every segment');

SELECT throws_ok($$SELECT audit.allow('app', 'write')$$, '22023', 'unknown level of access "write"');

\ir lib/finish.sql
