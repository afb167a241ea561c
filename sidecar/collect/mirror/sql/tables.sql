-- Makes a mirror's two tables, and keeps them under the names that are configured.

CREATE OR REPLACE FUNCTION trail.path_of(relation regclass) RETURNS text[]
LANGUAGE sql STABLE
RETURN (SELECT ARRAY[n.nspname::text, c.relname::text]
        FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
        WHERE c.oid = relation);

CREATE OR REPLACE FUNCTION trail.mirror_is_placed(m trail.mirrors) RETURNS boolean
LANGUAGE sql STABLE
RETURN (m.is_compiled AND m.prefix = m.wanted_prefix AND CASE
    WHEN m.has_claim THEN trail.path_of(m.copy_table) = m.wanted_copy AND trail.path_of(m.audit_table) = m.wanted_audit
    ELSE trail.path_of(m.copy_table) IS NOT NULL AND trail.path_of(m.audit_table) IS NOT NULL END) IS TRUE;

-- Frees a name that another mirror has no claim to. No other table is ever touched.
CREATE OR REPLACE FUNCTION trail.make_room(path text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    occupant regclass := to_regclass(format('%I.%I', path[1], path[2]));
    holder trail.mirrors;
BEGIN
    IF path[1] IN ('trail', 'information_schema') OR starts_with(path[1], 'pg_') THEN
        RAISE reserved_name USING MESSAGE = format('schema %I is reserved; set another target', path[1]);
    ELSIF to_regnamespace(quote_ident(path[1])) IS NULL THEN
        EXECUTE format('CREATE SCHEMA %I', path[1]);
    ELSIF occupant IS NOT NULL THEN
        SELECT * INTO holder FROM trail.mirrors WHERE occupant IN (copy_table, audit_table);
        IF NOT FOUND OR holder.has_claim AND path = (CASE occupant WHEN holder.copy_table
                                                     THEN holder.wanted_copy ELSE holder.wanted_audit END) THEN
            RAISE duplicate_table USING MESSAGE = format('table %s already exists; set another target', occupant);
        END IF;
        EXECUTE format('ALTER TABLE %s RENAME TO %I', occupant, trail.fit_name(path[2], '_' || holder.table_id));
        IF trail.path_of(holder.copy_table) IS NOT NULL AND trail.path_of(holder.audit_table) IS NOT NULL THEN
            PERFORM trail.mirror_compile(holder);
        END IF;
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION trail.move_table(relation regclass, path text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF trail.path_of(relation) <> path THEN
        PERFORM trail.make_room(path);
        EXECUTE format('ALTER TABLE %s RENAME TO %I', relation, 'being moved');
        EXECUTE format('ALTER TABLE %s SET SCHEMA %I', relation, path[1]);
        EXECUTE format('ALTER TABLE %s RENAME TO %I', relation, path[2]);
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION trail.create_table(path text[], columns text) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM trail.make_room(path);
    EXECUTE format('CREATE TABLE %I.%I (%s)', path[1], path[2], columns);
    RETURN format('%I.%I', path[1], path[2])::regclass;
END
$$;

-- The audit table's own columns, without their prefix.
CREATE OR REPLACE VIEW trail.audit_own_columns (name, definition) AS VALUES
    ('action', 'text NOT NULL'), ('event_id', 'uuid NOT NULL'), ('seq', 'bigint NOT NULL'),
    ('at', 'timestamptz NOT NULL'), ('kafka_topic', 'text'), ('kafka_partition', 'integer'),
    ('kafka_offset', 'bigint'), ('kafka_time', 'timestamptz'),
    ('consumer_group', 'text DEFAULT current_setting(''tupletrail.consumer_group'', true)'),
    ('inserted_at', 'timestamptz NOT NULL DEFAULT now()');

-- Starts from nothing, with every event that the store has.
CREATE OR REPLACE FUNCTION trail.mirror_create(m trail.mirrors) RETURNS trail.mirrors
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF m.prefix IS NOT NULL THEN
        DELETE FROM trail.mirror_table_events WHERE mirror = m.id;
        UPDATE trail.mirrors SET expired_seq = NULL WHERE id = m.id;
        m.expired_seq := NULL;
        PERFORM trail.mirror_enqueue(m, m.queued_names, 0, '-infinity');
    END IF;
    SELECT m.wanted_prefix, '[]', '{}', '{}', -1, false, NULL, NULL
    INTO m.prefix, m.layout, m.key, m.audit_columns, m.applied_seq, m.needs_snapshot, m.refreshed_seq, m.refreshed_at;
    m.copy_table := trail.create_table(m.wanted_copy, '');
    m.audit_table := trail.create_table(m.wanted_audit, (
        SELECT string_agg(format('%I %s', m.prefix || name, definition), ', ') FROM trail.audit_own_columns));
    EXECUTE format('CREATE INDEX ON %s (%I)', m.audit_table, m.prefix || 'seq');
    RETURN m;
END
$$;

CREATE OR REPLACE FUNCTION trail.mirror_place(m trail.mirrors) RETURNS trail.mirrors
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    CASE num_nulls(trail.path_of(m.copy_table), trail.path_of(m.audit_table))
    WHEN 2 THEN
        m := trail.mirror_create(m);
    WHEN 1 THEN
        RAISE undefined_table USING MESSAGE = 'one of its two tables was dropped; drop the other to rebuild both';
    ELSE
        PERFORM trail.rename_columns(m.audit_table, jsonb_object_agg(m.prefix || name, m.wanted_prefix || name))
        FROM trail.audit_own_columns;
        m.prefix := m.wanted_prefix;
        IF m.has_claim THEN
            PERFORM trail.move_table(m.copy_table, m.wanted_copy), trail.move_table(m.audit_table, m.wanted_audit);
        END IF;
    END CASE;
    PERFORM trail.index_whole_rows(m);
    PERFORM trail.mirror_compile(m);
    RETURN m;
END
$$;
