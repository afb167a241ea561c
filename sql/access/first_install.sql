-- What CREATE EXTENSION does about the database that it finds. An update leaves all of this alone.

-- Every role must be able to name audit.set_context, so schema audit is open to PUBLIC.
DO $$
DECLARE
    -- pg_dump's scripts turn this off. Their other sign, check_function_bodies, is always off in here.
    may_be_restore CONSTANT boolean := current_setting('row_security') = 'off';
    exposed text;
BEGIN
    IF (SELECT NOT r.rolsuper FROM pg_namespace AS n JOIN pg_roles AS r ON r.oid = n.nspowner
        WHERE n.nspname = 'audit') THEN
        RAISE WARNING 'schema "audit" belongs to a role that is not a superuser'
            USING DETAIL = 'That role can put functions beside those of tupletrail.',
                  HINT = 'Run ALTER SCHEMA audit OWNER TO CURRENT_USER.';
    END IF;
    -- A GRANT in here makes dumps leave out all the grants that the schema has.
    IF has_schema_privilege('public', 'audit', 'USAGE') THEN
        RETURN;
    END IF;

    SELECT pg_describe_object(d.classid, d.objid, 0) INTO exposed
    FROM pg_depend AS d
    LEFT JOIN pg_depend AS m ON (m.classid, m.objid, m.deptype) = (d.classid, d.objid, 'e')
    LEFT JOIN pg_extension AS e ON e.oid = m.refobjid
    WHERE d.refclassid = 'pg_namespace'::regclass AND d.refobjid = 'audit'::regnamespace
        AND d.deptype = 'n' AND d.classid NOT IN ('pg_extension'::regclass, 'pg_collation'::regclass)
        -- A restore creates extensions first, and grants last.
        AND (e.extname IS NULL OR (e.extname <> 'tupletrail' AND NOT may_be_restore))
    ORDER BY d.classid <> 'pg_proc'::regclass, d.objid LIMIT 1;
    IF FOUND THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'schema "audit" is in use and closed to PUBLIC, and tupletrail needs it open',
            DETAIL = format('Opening it would let every role reach what is in it, such as %s.', exposed),
            HINT = 'Rename that schema. Or, to share it, revoke what PUBLIC must not use in it (any role may '
                   'execute a function by default), and run GRANT USAGE ON SCHEMA audit TO PUBLIC.';
    END IF;
    GRANT USAGE ON SCHEMA audit TO PUBLIC;
END
$$;

SELECT audit_internal.accept_access(audit_internal.own_object_ids());

-- PostgreSQL hides the notices of this script, by raising client_min_messages to warning.
DO $$
BEGIN
    IF current_setting('row_security') = 'on' AND current_setting('client_min_messages') = 'warning' THEN
        SET LOCAL client_min_messages TO DEFAULT;
        RAISE NOTICE 'pg_dump of this database now needs a superuser, or a role with the level backup'
            USING DETAIL = 'That goes for the database''s owner too. Restoring the dump needs a superuser.',
                  HINT = 'Run SELECT audit.allow(''name of the role'', ''backup'').';
        SET LOCAL client_min_messages = warning;
    END IF;
END
$$;
