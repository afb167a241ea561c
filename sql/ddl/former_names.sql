-- Names from version 0.1.0. Nothing calls them, but a dump of that version may grant on them.

CREATE FUNCTION audit_internal.tables_reached_as_seen(relids oid[], schemas oid[]) RETURNS oid[]
LANGUAGE sql STABLE RETURN audit_internal.affected_tables_as_seen(relids, schemas);

CREATE FUNCTION audit_internal.tables_reached(relids oid[], schemas oid[]) RETURNS oid[]
LANGUAGE sql STRICT RETURN audit_internal.affected_tables(relids, schemas);

CREATE FUNCTION audit_internal.follow_reached(command audit_internal.ddl_command, relid oid,
    touches_our_trigger boolean) RETURNS void
LANGUAGE sql RETURN audit_internal.follow_affected_table(command, relid, touches_our_trigger);
