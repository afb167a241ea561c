-- Works out a table's settings from its facts. Nothing here reads or writes the database.
-- Whatever once hid a column (a pattern, a parent, a generation expression) is folded into the
-- lists, so the column stays hidden when that cause goes away.

CREATE FUNCTION audit_internal.among(names text[], wanted text[]) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT name FROM unnest(names) AS name WHERE name = ANY (wanted));
END
$$;

CREATE FUNCTION audit_internal.except_for(names text[], unwanted text[]) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT DISTINCT name COLLATE "C" FROM unnest(names) AS name
                 WHERE name <> ALL (unwanted) ORDER BY 1);
END
$$;

CREATE FUNCTION audit_internal.renamed(names text[], renames jsonb)
RETURNS text[]
LANGUAGE sql IMMUTABLE
RETURN ARRAY(SELECT coalesce(renames ->> name, name) FROM unnest(names) AS name);

-- `renames` is {old name: new name}. A hidden column's old name stays hidden.
CREATE FUNCTION audit_internal.with_renames(s audit_internal.table_settings, renames jsonb)
RETURNS audit_internal.table_settings
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    s.dormant_exclude := s.dormant_exclude || s.exclude;
    s.dormant_mask := s.dormant_mask || s.mask;
    s.include := audit_internal.renamed(s.include, renames);
    s.exclude := audit_internal.renamed(s.exclude, renames);
    s.mask := audit_internal.renamed(s.mask, renames);
    s.key := audit_internal.renamed(s.key, renames);
    RETURN CASE WHEN audit_internal.has_options(s) THEN audit_internal.with_renamed_options(s, renames) ELSE s END;
END
$$;

CREATE FUNCTION audit_internal.with_hiding_of(s audit_internal.table_settings,
    model audit_internal.table_settings) RETURNS audit_internal.table_settings
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    s.mask := s.mask || model.mask || model.dormant_mask;
    s.exclude := s.exclude || model.exclude || model.dormant_exclude;
    s.hash := s.hash || model.hash || model.dormant_hash;
    s.mask_json := audit_internal.merged_pointers(s.mask_json, model.mask_json, model.dormant_mask_json);
    s.include := CASE s.include WHEN '{}' THEN model.include ELSE s.include END;
    RETURN s;
END
$$;

CREATE FUNCTION audit_internal.with_settings_of(s audit_internal.table_settings,
    model audit_internal.table_settings) RETURNS audit_internal.table_settings
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    s.full_row := model.full_row;
    s.statement := model.statement;
    s.tags := audit_internal.merged_tags(s.tags, model.tags);
    s.require_actor := coalesce(model.require_actor, s.require_actor);
    IF model.key_is_given THEN
        s.key := model.key;
        s.key_is_given := true;
    END IF;
    RETURN audit_internal.with_hiding_of(s, model);
END
$$;

-- The hidden columns that exist, with those that are computed from them.
CREATE FUNCTION audit_internal.with_derived(f audit_internal.table_facts, hidden text[]) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN audit_internal.among(f.column_names, hidden || ARRAY(
        SELECT g.key FROM jsonb_each(f.generated_from) AS g WHERE g.value ?| hidden));
END
$$;

CREATE FUNCTION audit_internal.is_deferrable(f audit_internal.table_facts, key text[]) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN EXISTS (SELECT FROM jsonb_array_elements(f.deferrable_keys) AS k
                   WHERE k @> to_jsonb(key) AND k <@ to_jsonb(key));
END
$$;

CREATE FUNCTION audit_internal.resolve(f audit_internal.table_facts, s audit_internal.table_settings)
RETURNS audit_internal.table_settings
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    excluded text[] := s.exclude || s.dormant_exclude || f.imposed_exclude;
    masked text[];
    has_options boolean := audit_internal.has_options(s)
        OR num_nonnulls(f.imposed_hash, f.imposed_mask_json, f.imposed_tags) > 0;
BEGIN
    IF has_options THEN
        s := audit_internal.resolve_secrets(f, s);
    END IF;
    masked := s.mask || s.dormant_mask || f.imposed_mask;
    s.exclude := audit_internal.with_derived(f, excluded);
    s.mask := audit_internal.with_derived(f, masked);
    s.dormant_exclude := audit_internal.except_for(excluded, f.column_names);
    s.dormant_mask := audit_internal.except_for(masked, f.column_names);

    s.key_is_given := s.key_is_given AND s.key <@ f.column_names;
    IF NOT s.key_is_given THEN
        s.key := f.primary_key;
    END IF;
    -- Under a deferrable key two rows can share a value for a while, and replay would lose one.
    IF s.key && (s.exclude || s.mask || audit_internal.parted_columns(s)) OR audit_internal.is_deferrable(f, s.key) THEN
        s.key := '{}';
        s.key_is_given := false;
    END IF;
    IF has_options THEN
        s := audit_internal.resolve_tags(f, s);
    END IF;
    s.v := CASE num_nonnulls(s.tags, s.hash, s.mask_json, s.require_actor) WHEN 0 THEN 1 ELSE 2 END;
    RETURN s;
END
$$;

-- The settings with which a table starts: those that it had when it was last audited, or defaults.
CREATE FUNCTION audit_internal.initial_settings(f audit_internal.table_facts)
RETURNS audit_internal.table_settings
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    former audit_internal.schema_log := f.last_entry;
    s audit_internal.table_settings := jsonb_populate_record(NULL::audit_internal.table_settings,
                                                             former.settings);
    lost text[];
BEGIN
    IF s.id IS NULL THEN
        RETURN (1, audit_internal.new_table_id(), '{}', '{}', '{}', '{}', false, false, false, false,
                '{}', '{}', NULL, NULL, NULL, NULL, NULL, NULL, NULL)::audit_internal.table_settings;
    END IF;
    IF former.database_id = audit_internal.database_id() THEN
        s := audit_internal.with_renames(s, (
            SELECT jsonb_object_agg(was.key, now.key)
            FROM jsonb_each(former.column_numbers) AS was
            JOIN jsonb_each(f.column_numbers) AS now USING (value)));
    END IF;
    lost := audit_internal.except_for(s.mask || s.exclude || s.hash || audit_internal.member_names(s.mask_json),
                                      f.column_names);
    IF lost <> '{}' THEN
        RAISE WARNING 'table %.% no longer has the hidden columns %',
                      quote_ident(f.schema_name), quote_ident(f.table_name), lost
            USING HINT = 'If they were renamed, pass their new names to audit.enable.';
    END IF;
    s.by_schema := false;
    RETURN s;
END
$$;

-- 48 random bits: JavaScript holds that exactly. random() would follow the caller's setseed().
CREATE FUNCTION audit_internal.new_table_id() RETURNS bigint
LANGUAGE sql RETURN ('x' || right(gen_random_uuid()::text, 12))::bit(48)::bigint;

-- What a schema event says of the table.
CREATE FUNCTION audit_internal.definition(f audit_internal.table_facts,
    s audit_internal.table_settings) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN jsonb_build_object(
        'columns', f.columns, 'key', s.key, 'include', s.include, 'exclude', s.exclude,
        'mask', s.mask, 'virtual', f.virtual_columns, 'full_row', s.full_row,
        'statement', s.statement, 'capturing', f.trigger_modes <@ '{A,O}')
        || CASE s.v WHEN 1 THEN '{}' ELSE audit_internal.defined_options(s) END;
END
$$;
