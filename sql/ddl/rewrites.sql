-- Whether a rewrite of a table changes what its events have recorded.

-- A type as format_type spells it, with each domain replaced by what it is made of.
CREATE FUNCTION audit_internal.base_type(spelled text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off AS $$
DECLARE
    base text;
BEGIN
    IF spelled LIKE '%[]' THEN
        RETURN audit_internal.base_type(left(spelled, -2)) || '[]';
    END IF;
    base := (SELECT format_type(t.typbasetype, t.typtypmod) FROM pg_type AS t
             WHERE t.oid = to_regtype(spelled) AND t.typtype = 'd');
    RETURN CASE WHEN base IS NULL THEN spelled ELSE audit_internal.base_type(base) END;
END
$$;

-- Whether each value that survives the cast between two base types is spelled as before.
CREATE FUNCTION audit_internal.cast_keeps_values(was text, now text) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    integer_type CONSTANT text := '^(smallint|integer|bigint|numeric[(][0-9]+,0[)])$';
    string_type CONSTANT text := '^(text|character varying([(][0-9]+[)])?)$';
    last_number CONSTANT text := '(-?[0-9]+)[)]$';
BEGIN
    RETURN (CASE
        WHEN was = now THEN true
        WHEN was LIKE '%[]' AND now LIKE '%[]' THEN audit_internal.cast_keeps_values(left(was, -2), left(now, -2))
        WHEN was ~ integer_type THEN now ~ integer_type OR now = 'numeric'
        WHEN was ~ '^numeric[(][-0-9,]+[)]$' THEN now ~ '^numeric([(][-0-9,]+[)])?$'
            AND (now = 'numeric' OR substring(was FROM last_number) = substring(now FROM last_number))
        -- A shorter limit cuts off trailing spaces.
        WHEN was ~ string_type THEN now ~ string_type AND (now !~ last_number
            OR substring(now FROM last_number)::integer >= substring(was FROM last_number)::integer)
    END) IS TRUE;
END
$$;

CREATE FUNCTION audit_internal.type_in(columns jsonb, name text) RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT audit_internal.base_type(c ->> 'type') FROM jsonb_array_elements(columns) AS c
        WHERE c ->> 'name' = name);

-- The catalog has the new types by now, and the log still has the old ones.
CREATE FUNCTION audit_internal.rewrite_changes_values(command audit_internal.ddl_command, relid oid)
RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    f audit_internal.table_facts := audit_internal.facts_of(relid);
    changed text[];
BEGIN
    IF coalesce(command.cast_columns || command.computed_columns, '{}') = '{}' THEN
        RETURN true;
    END IF;
    changed := command.computed_columns || ARRAY(
        SELECT name FROM unnest(command.cast_columns) AS name
        WHERE NOT audit_internal.cast_keeps_values(
            audit_internal.type_in((f.last_entry).definition -> 'columns', name),
            audit_internal.type_in(f.columns, name)));
    RETURN NOT changed <@ audit_internal.unrecorded_columns(
        relid, audit_internal.followed_settings(f, audit_internal.cause_of(command)));
END
$$;

CREATE FUNCTION audit_internal.follow_rewrite(command audit_internal.ddl_command) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    for_logging CONSTANT integer := 1;
    for_default_or_type CONSTANT integer := 2 | 4;
    relid oid := pg_event_trigger_table_rewrite_oid();
    reason integer := pg_event_trigger_table_rewrite_reason();
    root oid := audit_internal.audited_table_of(relid);
BEGIN
    IF root IS NULL THEN
        RETURN;
    END IF;
    -- Other rewrites keep every value, but a crash may have emptied a table while it was unlogged.
    IF (reason & for_logging <> 0 AND (SELECT relpersistence FROM pg_class WHERE oid = relid) = 'u')
        OR (reason & for_default_or_type <> 0 AND audit_internal.rewrite_changes_values(command, root)) THEN
        PERFORM audit_internal.follow_table(root, audit_internal.cause_of(command)
            || audit_internal.partition_cause('rewritten', NULL));
    END IF;
END
$$;
