-- The columns of a mirror's two tables follow the source's schema events, forwards and backwards.

CREATE OR REPLACE FUNCTION trail.columns_in(layout jsonb) RETURNS SETOF trail.mirror_column
LANGUAGE sql STABLE BEGIN ATOMIC
    SELECT * FROM jsonb_populate_recordset(NULL::trail.mirror_column, layout);
END;

-- Anyone may have written `claimed`. It is kept only if it names a built-in type whose values mean
-- the same in every database.
CREATE OR REPLACE FUNCTION trail.mirror_type(claimed text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    fallback text := CASE WHEN claimed LIKE '%[]' THEN 'text[]' ELSE 'text' END;
BEGIN
    RETURN CASE WHEN claimed ~ '^("char"|[a-z][a-z0-9_ ]*(\([0-9]+(,-?[0-9]+)?\)[a-z ]*)?)(\[\])?$' THEN coalesce(
        (SELECT claimed FROM pg_type AS t
         WHERE t.oid = to_regtype(regexp_replace(claimed, '\[\]$', ''))
             AND t.typnamespace = 'pg_catalog'::regnamespace AND t.typtype IN ('b', 'r', 'm')
             AND t.typname !~ '^(reg|pg_(?!lsn|snapshot)|aclitem|gtsvector|_)|^(oid|int2)vector$'),
        fallback) ELSE fallback END;
EXCEPTION WHEN syntax_error OR data_exception THEN
    RETURN fallback;
END
$$;

-- The recorded columns after a schema event, given those before it.
CREATE OR REPLACE FUNCTION trail.mirror_layout(before jsonb, d trail.definitions) RETURNS jsonb
LANGUAGE sql STABLE
RETURN (
    WITH earlier (ids) AS MATERIALIZED (
        SELECT jsonb_object_agg(coalesce(d.definition -> 'renamed_columns' ->> b.name, b.name), b.id ORDER BY b.id DESC)
        FROM trail.columns_in(before) AS b WHERE (d.definition -> 'dropped_columns' ? b.name) IS NOT TRUE)
    SELECT coalesce(jsonb_agg(jsonb_strip_nulls(to_jsonb((
               id, name, type, masked, audit_type,
               id || ' ' || CASE WHEN masked THEN 'masked' WHEN hashed THEN 'hashed' ELSE audit_type END,
               hashed, d.definition -> 'mask_json' -> name)::trail.mirror_column))
           ORDER BY place), '[]')
    FROM earlier, jsonb_array_elements(d.definition -> 'columns') WITH ORDINALITY AS c (spec, place),
        LATERAL (SELECT spec ->> 'name', (d.definition -> 'mask' ? (spec ->> 'name')) IS TRUE) AS n (name, masked),
        nullif(d.definition -> 'hash' ? name AND NOT masked, false) AS hashed,
        LATERAL (SELECT CASE WHEN masked OR hashed THEN 'text' ELSE trail.mirror_type(spec ->> 'type') END) AS t (type),
        format_type(to_regtype(type), -1) AS audit_type,
        coalesce(earlier.ids ->> name, d.seq || ' ' || name) AS id
    WHERE (d.definition -> 'exclude' ? name OR d.definition -> 'virtual' ? name) IS NOT TRUE
        AND (coalesce(d.definition -> 'include', '[]') = '[]' OR d.definition -> 'include' ? name
             OR d.definition -> 'key' ? name));

-- `renames` maps present names to new ones, which may be each other's.
CREATE OR REPLACE FUNCTION trail.rename_columns(relation regclass, renames jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    step record;
BEGIN
    FOR step IN
        SELECT s.* FROM jsonb_each_text(renames) WITH ORDINALITY AS r (was, wanted, place),
            LATERAL (VALUES (1, was, 'being renamed ' || place), (2, 'being renamed ' || place, wanted))
                AS s (round, was, wanted)
        WHERE r.was <> r.wanted ORDER BY round
    LOOP
        EXECUTE format('ALTER TABLE %s RENAME %I TO %I', relation, step.was, step.wanted);
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION trail.retype_copy(relation regclass, was trail.mirror_column, now trail.mirror_column)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    value text;
BEGIN
    FOREACH value IN ARRAY CASE WHEN now.masked THEN ARRAY[quote_literal('***')] WHEN was.masked THEN ARRAY['NULL']
                                WHEN was.hashed OR now.hashed THEN ARRAY['NULL']
                                ELSE ARRAY[quote_ident(now.name), quote_ident(now.name) || '::text', 'NULL'] END
    LOOP
        BEGIN
            EXECUTE format('ALTER TABLE %s ALTER %I TYPE %s USING %s::%3$s', relation, now.name, now.type, value);
            RETURN;
        EXCEPTION WHEN data_exception OR cannot_coerce THEN
            CONTINUE;  -- The source converted its values in a way of its own.
        END;
    END LOOP;
END
$$;

-- In one statement, since each takes time in proportion to the table's columns.
CREATE OR REPLACE FUNCTION trail.alter_table(relation regclass, actions text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF actions <> '{}' THEN
        EXECUTE format('ALTER TABLE %s %s', relation, array_to_string(actions, ', '));
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION trail.alter_copy(m trail.mirrors, layout jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    added trail.mirror_column[] := ARRAY(
        SELECT n FROM trail.columns_in(layout) AS n WHERE id NOT IN (SELECT id FROM trail.columns_in(m.layout)));
BEGIN
    PERFORM trail.alter_table(m.copy_table, array_agg(format('DROP %I', name)))
    FROM trail.columns_in(m.layout) WHERE id NOT IN (SELECT id FROM trail.columns_in(layout));
    PERFORM trail.rename_columns(m.copy_table, jsonb_object_agg(w.name, n.name))
    FROM trail.columns_in(m.layout) AS w JOIN trail.columns_in(layout) AS n USING (id);
    PERFORM trail.retype_copy(m.copy_table, w, n)
    FROM trail.columns_in(m.layout) AS w JOIN trail.columns_in(layout) AS n USING (id)
    WHERE (w.type, w.masked, w.hashed) IS DISTINCT FROM (n.type, n.masked, n.hashed);
    PERFORM trail.alter_table(m.copy_table, array_agg(
        format('ADD %I %s %s', name, type, CASE WHEN masked THEN 'DEFAULT ' || quote_literal('***') END))) FROM unnest(added);
    PERFORM trail.alter_table(m.copy_table, array_agg(format('ALTER %I DROP DEFAULT', name)))
    FROM unnest(added) WHERE masked;
END
$$;

-- Converts a column of the audit table, but only if every value would convert back.
CREATE OR REPLACE FUNCTION trail.retype_audit(relation regclass, was trail.mirror_column, now trail.mirror_column)
RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    loses boolean := (was.masked OR now.masked OR was.hashed OR now.hashed) IS TRUE;
BEGIN
    IF NOT loses THEN
        EXECUTE format('SELECT EXISTS (SELECT FROM %s AS a WHERE a.%I::%s::%s::text <> a.%2$I::text)',
                       relation, was.name, now.audit_type, was.audit_type) INTO loses;
    END IF;
    IF NOT loses THEN
        EXECUTE format('ALTER TABLE %s ALTER %I TYPE %s USING %2$I::%3$s', relation, was.name, now.audit_type);
    END IF;
    RETURN NOT loses;
EXCEPTION WHEN data_exception OR cannot_coerce THEN
    RETURN false;
END
$$;

CREATE OR REPLACE FUNCTION trail.retired_name(name text, seq bigint, taken text[]) RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT candidate FROM generate_series(1, 1600) AS n,
            trail.fit_name(name, concat('_until_', seq, '_' || nullif(n, 1))) AS candidate
        WHERE candidate <> ALL (taken) ORDER BY n LIMIT 1);

-- No column is ever dropped here. One whose name is needed again is renamed. Returns the names.
CREATE OR REPLACE FUNCTION trail.alter_audit(m trail.mirrors, layout jsonb, seq bigint) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    names jsonb := m.audit_columns;
    wanted text[] := ARRAY(SELECT name FROM trail.columns_in(layout));
    renames jsonb;
    changed record;
BEGIN
    FOR changed IN
        SELECT w AS was, n AS now FROM trail.columns_in(m.layout) AS w JOIN trail.columns_in(layout) AS n USING (id)
        WHERE NOT names ? n.audit_id
    LOOP
        IF trail.retype_audit(m.audit_table, changed.was, changed.now) THEN
            names := names - (changed.was).audit_id || jsonb_build_object((changed.now).audit_id, (changed.was).name);
        END IF;
    END LOOP;
    SELECT jsonb_object_agg(a.value, next_name), coalesce(jsonb_object_agg(a.key, next_name), '{}')
    INTO renames, names
    FROM jsonb_each_text(names) AS a LEFT JOIN trail.columns_in(layout) AS c ON c.audit_id = a.key,
        coalesce(c.name, CASE WHEN a.value = ANY (wanted) THEN trail.retired_name(
            a.value, seq, wanted || ARRAY(SELECT value FROM jsonb_each_text(names))) END, a.value) AS next_name;
    PERFORM trail.rename_columns(m.audit_table, renames);
    PERFORM trail.alter_table(m.audit_table, array_agg(format('ADD %I %s', name, audit_type)))
    FROM trail.columns_in(layout) WHERE NOT names ? audit_id;
    RETURN (SELECT coalesce(jsonb_object_agg(audit_id, name), '{}') FROM trail.columns_in(layout)) || names;
END
$$;

-- The key's columns, by what does not change when they are renamed.
CREATE OR REPLACE FUNCTION trail.key_ids(layout jsonb, key text[]) RETURNS text[]
LANGUAGE sql STABLE
RETURN ARRAY(SELECT concat(id, ' ', type, hashed) FROM trail.columns_in(layout) WHERE name = ANY (key)
             ORDER BY array_position(key, name));

CREATE OR REPLACE FUNCTION trail.drop_key_indexes(m trail.mirrors) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    index regclass;
BEGIN
    FOR index IN SELECT c.oid FROM pg_index AS i JOIN pg_class AS c ON c.oid = i.indexrelid
                 WHERE i.indrelid IN (m.copy_table, m.audit_table)
                     AND c.relname IN (format('trail_%s_key', m.id), format('trail_%s_history', m.id))
    LOOP
        EXECUTE format('DROP INDEX %s', index);
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION trail.add_key_indexes(m trail.mirrors) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- A stale row may share its new key with another.
    EXECUTE format('DELETE FROM %s AS c USING %1$s AS d WHERE %s AND c.ctid < d.ctid',
                   m.copy_table, trail.same_key_sql(m, 'c', 'd'));
    EXECUTE format('CREATE UNIQUE INDEX trail_%s_key ON %s (%s)', m.id, m.copy_table, trail.list_sql(m.key, '%I'));
    EXECUTE format('CREATE INDEX trail_%s_history ON %s (%s, %I)',
                   m.id, m.audit_table, trail.list_sql(m.key, '%I'), m.prefix || 'seq');
END
$$;

-- How a row without a key is found. Null if no column can be hashed. An index's expression must fit
-- in one row of the catalog, hence the limit.
CREATE OR REPLACE FUNCTION trail.row_hash_sql(m trail.mirrors, qualifier text) RETURNS text
LANGUAGE sql STABLE
RETURN 'hash_record_extended(ROW(' || nullif(array_to_string(ARRAY(
    SELECT format('%s"%s"%s', qualifier, replace(name, '"', '""'), CASE type WHEN 'json' THEN '::text' END)
    FROM trail.columns_in(m.layout)
    WHERE NOT masked AND (audit_type IN ('json', 'character varying') OR to_regtype(audit_type) IN (
        SELECT c.opcintype FROM pg_catalog.pg_opclass AS c JOIN pg_catalog.pg_am AS a ON a.oid = c.opcmethod
        WHERE a.amname = 'hash' AND c.opcdefault))
    LIMIT 64), ', '), '') || '), 0)';

CREATE OR REPLACE FUNCTION trail.index_whole_rows(m trail.mirrors) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
    hash text := CASE m.key WHEN '{}' THEN trail.row_hash_sql(m, '') END;
BEGIN
    IF hash IS NOT NULL THEN
        EXECUTE format('CREATE INDEX IF NOT EXISTS trail_%s_key ON %s (%s)', m.id, m.copy_table, hash);
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION trail.mirror_alter(m trail.mirrors, layout jsonb, key text[], seq bigint)
RETURNS trail.mirrors LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    has_new_key boolean := trail.key_ids(m.layout, m.key) <> trail.key_ids(layout, key);
BEGIN
    IF has_new_key OR m.key = '{}' THEN
        PERFORM trail.drop_key_indexes(m);
    END IF;
    PERFORM trail.alter_copy(m, layout);
    m.audit_columns := trail.alter_audit(m, layout, seq);
    m.layout := layout;
    m.key := key;
    IF has_new_key AND key <> '{}' THEN
        PERFORM trail.add_key_indexes(m);
    END IF;
    PERFORM trail.index_whole_rows(m);
    PERFORM trail.mirror_compile(m);
    RETURN m;
END
$$;
