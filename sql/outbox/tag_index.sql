-- The index by tag. Segments have it from the time when a table first has tags, so it costs nothing
-- in a database without any. extension/outbox/tag_index.cpp has a fast path for exactly this one.

CREATE FUNCTION audit_internal.tag_locators(notes text) RETURNS bigint[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'tupletrail_tag_locators';
COMMENT ON FUNCTION audit_internal.tag_locators(text) IS
    'Where an event stands in the index by tag; writers run it. Needs: nothing.';

CREATE FUNCTION audit_internal.tagged_notes() RETURNS text
LANGUAGE sql IMMUTABLE RETURN '{"tupletrail":2,"tags":';
COMMENT ON FUNCTION audit_internal.tagged_notes() IS
    'How the notes of a tagged event begin. Needs: read, forward.';

CREATE FUNCTION audit_internal.has_tag_index(segment integer) RETURNS boolean
LANGUAGE sql STABLE RETURN to_regclass('audit.' || audit_internal.segment_name(segment) || '_by_tag') IS NOT NULL;

-- For a segment that is about to be attached. Writers append to its pending list, which
-- audit.maintain merges. A search reads all of that list, so a writer merges it at 4 MB.
CREATE FUNCTION audit_internal.add_tag_index(name text, tablespace text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF audit_internal.has_tag_index(audit_internal.newest_segment())
        OR EXISTS (SELECT FROM audit_internal.audited_tables AS a WHERE (a.settings).tags IS NOT NULL) THEN
        EXECUTE format('CREATE INDEX %1$s_by_tag ON audit.%1$s USING gin (audit_internal.tag_locators(notes))
                        WITH (gin_pending_list_limit = 4096) %2$s WHERE starts_with(notes, %3$L)',
                       name, tablespace, audit_internal.tagged_notes());
    END IF;
END
$$;

-- Adding the index to the segment in use would stop every writer, so a new one is opened.
CREATE FUNCTION audit_internal.ensure_tag_index() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT audit_internal.has_tag_index(audit_internal.newest_segment()) THEN
        LOCK TABLE audit_internal.segment_log IN SHARE ROW EXCLUSIVE MODE;
        PERFORM audit_internal.open_segment() WHERE NOT audit_internal.has_tag_index(audit_internal.newest_segment());
    END IF;
END
$$;
