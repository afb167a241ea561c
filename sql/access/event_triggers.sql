-- The end of the install and update scripts: DDL is followed from here on.

CREATE EVENT TRIGGER tupletrail_ddl_start ON ddl_command_start
    WHEN TAG IN ('DROP EXTENSION', 'DROP SCHEMA', 'DROP OWNED', 'ALTER SCHEMA', 'DROP TABLE',
                 'CREATE SCHEMA', 'CREATE TABLE', 'CREATE TABLE AS', 'SELECT INTO', 'ALTER TABLE')
    EXECUTE FUNCTION audit_internal.on_ddl();
CREATE EVENT TRIGGER tupletrail_rewrite ON table_rewrite EXECUTE FUNCTION audit_internal.on_ddl();
CREATE EVENT TRIGGER tupletrail_drop ON sql_drop EXECUTE FUNCTION audit_internal.on_ddl();
CREATE EVENT TRIGGER tupletrail_ddl_end ON ddl_command_end EXECUTE FUNCTION audit_internal.on_ddl();

CREATE EVENT TRIGGER tupletrail_grant_start ON ddl_command_start WHEN TAG IN ('GRANT')
    EXECUTE FUNCTION audit_internal.on_grant();
CREATE EVENT TRIGGER tupletrail_grant_end ON ddl_command_end WHEN TAG IN ('GRANT', 'ALTER EXTENSION')
    EXECUTE FUNCTION audit_internal.on_grant();

CREATE EVENT TRIGGER tupletrail_access ON ddl_command_end
    WHEN TAG IN ('GRANT', 'REVOKE', 'CREATE POLICY', 'ALTER POLICY', 'DROP OWNED')
    EXECUTE FUNCTION audit_internal.on_access();
CREATE EVENT TRIGGER tupletrail_access_drop ON sql_drop WHEN TAG IN ('DROP POLICY')
    EXECUTE FUNCTION audit_internal.on_access();

-- Or session_replication_role would switch them off.
ALTER EVENT TRIGGER tupletrail_ddl_start ENABLE ALWAYS;
ALTER EVENT TRIGGER tupletrail_rewrite ENABLE ALWAYS;
ALTER EVENT TRIGGER tupletrail_drop ENABLE ALWAYS;
ALTER EVENT TRIGGER tupletrail_ddl_end ENABLE ALWAYS;
ALTER EVENT TRIGGER tupletrail_grant_start ENABLE ALWAYS;
ALTER EVENT TRIGGER tupletrail_grant_end ENABLE ALWAYS;
ALTER EVENT TRIGGER tupletrail_access ENABLE ALWAYS;
ALTER EVENT TRIGGER tupletrail_access_drop ENABLE ALWAYS;
