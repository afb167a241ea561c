-- Finds a table's id for a reader, also after the table was disabled or dropped.

CREATE FUNCTION audit_internal.table_id_of(relid oid) RETURNS bigint
LANGUAGE plpgsql STABLE STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN coalesce(
        (audit_internal.settings_of(audit_internal.audited_table_of_as_seen(relid))).id,
        ((audit_internal.facts_of_as_seen(relid)).last_entry).table_id);
EXCEPTION WHEN undefined_table THEN
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION audit_internal.table_id_of(oid) IS 'The id of a table. Needs: read.';

-- The table of that name on the caller's path, or else the one that last had the name. A reader
-- needs no privilege on the table or its schema.
CREATE FUNCTION audit_internal.table_id_named(name text, path name[]) RETURNS bigint
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parts text[] := parse_ident(name);
    bare text := parts[cardinality(parts)];
    schemas text[] := CASE cardinality(parts) WHEN 1 THEN path::text[]
                      ELSE ARRAY[parts[cardinality(parts) - 1]] END;
    relid oid := (SELECT c.oid FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
                  WHERE c.relname = bare::name AND n.nspname = ANY (schemas)
                  ORDER BY array_position(schemas, n.nspname::text COLLATE "default") LIMIT 1);
BEGIN
    IF relid IS NOT NULL THEN
        RETURN audit_internal.table_id_of(relid);
    END IF;
    RETURN (SELECT l.table_id FROM audit_internal.schema_log AS l
            WHERE l.table_name = bare AND l.schema_name = ANY (schemas)
            ORDER BY array_position(schemas, l.schema_name), l.seq DESC LIMIT 1);
END
$$;
COMMENT ON FUNCTION audit_internal.table_id_named(text, name[]) IS
    'The id of the table with this name, now or last. Needs: read.';
