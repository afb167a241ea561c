-- The end of the install script: nobody may use what has no grant, and DDL is followed from here on.

SELECT audit_internal.make_private(kind, identity, privileges) FROM audit_internal.own_objects;
SELECT audit_internal.grant_level('nothing', 'PUBLIC');
GRANT USAGE ON SCHEMA audit TO PUBLIC;

CREATE EVENT TRIGGER tupletrail_ddl_start ON ddl_command_start
    WHEN TAG IN ('DROP EXTENSION', 'DROP SCHEMA', 'DROP OWNED', 'ALTER SCHEMA')
    EXECUTE FUNCTION audit_internal.on_ddl();
CREATE EVENT TRIGGER tupletrail_rewrite ON table_rewrite EXECUTE FUNCTION audit_internal.on_ddl();
CREATE EVENT TRIGGER tupletrail_drop ON sql_drop EXECUTE FUNCTION audit_internal.on_ddl();
CREATE EVENT TRIGGER tupletrail_ddl_end ON ddl_command_end EXECUTE FUNCTION audit_internal.on_ddl();

-- Or session_replication_role would switch them off.
ALTER EVENT TRIGGER tupletrail_ddl_start ENABLE ALWAYS;
ALTER EVENT TRIGGER tupletrail_rewrite ENABLE ALWAYS;
ALTER EVENT TRIGGER tupletrail_drop ENABLE ALWAYS;
ALTER EVENT TRIGGER tupletrail_ddl_end ENABLE ALWAYS;
