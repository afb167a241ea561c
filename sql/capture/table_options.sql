-- The part of table_settings.sql that deals with tags, hash, mask_json and require_actor. What is
-- not used is NULL, so that such a table's settings are those that version 0.1.0 reads.

CREATE FUNCTION audit_internal.member_names(object jsonb) RETURNS text[]
LANGUAGE sql IMMUTABLE RETURN ARRAY(SELECT jsonb_object_keys(object));
COMMENT ON FUNCTION audit_internal.member_names(jsonb) IS 'The names in an object. Needs: read, manage, forward.';

CREATE FUNCTION audit_internal.merged_tags(one jsonb, stronger jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE RETURN coalesce(one || stronger, one, stronger);

CREATE FUNCTION audit_internal.merged_pointers(VARIADIC masks jsonb[]) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT jsonb_object_agg(c.name, c.pointers) FROM (
        SELECT m.key, jsonb_agg(DISTINCT pointer COLLATE "C" ORDER BY pointer COLLATE "C")
        FROM unnest(masks) AS mask, jsonb_each(mask) AS m, jsonb_array_elements_text(m.value) AS pointer
        GROUP BY m.key) AS c (name, pointers));
END
$$;

CREATE FUNCTION audit_internal.has_options(s audit_internal.table_settings) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN num_nonnulls(s.tags, s.hash, s.mask_json, s.require_actor, s.dormant_tags, s.dormant_hash,
                    s.dormant_mask_json) > 0;

CREATE FUNCTION audit_internal.with_renamed_options(s audit_internal.table_settings, renames jsonb)
RETURNS audit_internal.table_settings
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    s.dormant_hash := s.dormant_hash || s.hash;
    s.dormant_mask_json := audit_internal.merged_pointers(s.dormant_mask_json, s.mask_json);
    s.hash := audit_internal.renamed(s.hash, renames);
    s.mask_json := audit_internal.merged_pointers(VARIADIC ARRAY(
        SELECT jsonb_build_object(coalesce(renames ->> key, key), value) FROM jsonb_each(s.mask_json)));
    s.tags := (SELECT jsonb_object_agg(key, coalesce(renames ->> value, value)) FROM jsonb_each_text(s.tags));
    s.dormant_tags := (SELECT jsonb_object_agg(key, coalesce(renames ->> value, value))
                       FROM jsonb_each_text(s.dormant_tags));
    RETURN s;
END
$$;

-- A column that is computed from one of these could show any part of it, so it is masked. So is one
-- that has pointers and is not JSON.
CREATE FUNCTION audit_internal.resolve_secrets(f audit_internal.table_facts, s audit_internal.table_settings)
RETURNS audit_internal.table_settings
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    hashed text[] := coalesce(s.hash || s.dormant_hash || f.imposed_hash, '{}');
    pointers jsonb := audit_internal.merged_pointers(s.mask_json, s.dormant_mask_json, f.imposed_mask_json);
    parted text[] := audit_internal.member_names(pointers);
    plain text[] := audit_internal.except_for(f.column_names, f.json_columns);
BEGIN
    s.hash := nullif(audit_internal.among(f.column_names, hashed), '{}');
    s.dormant_hash := nullif(audit_internal.except_for(hashed, f.column_names), '{}');
    s.mask_json := nullif(pointers - audit_internal.except_for(parted, f.json_columns), '{}');
    s.dormant_mask_json := nullif(pointers - f.column_names, '{}');
    s.mask := s.mask || audit_internal.except_for(
        audit_internal.among(parted, plain)
        || ARRAY(SELECT g.key FROM jsonb_each(f.generated_from) AS g WHERE g.value ?| (hashed || parted)), hashed);
    RETURN s;
END
$$;

-- The columns that events show whole, or hashed. The rest of `s` is resolved.
CREATE FUNCTION audit_internal.identifying_columns(f audit_internal.table_facts, s audit_internal.table_settings)
RETURNS text[] LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT name FROM unnest(f.column_names) AS name
                 WHERE name <> ALL (s.mask || s.exclude || f.virtual_columns)
                     AND (s.include = '{}' OR name = ANY (s.include || s.key))
                     AND ((s.mask_json ? name) IS NOT TRUE OR name = ANY (s.hash)));
END
$$;

-- The columns of which events show only a part.
CREATE FUNCTION audit_internal.parted_columns(s audit_internal.table_settings) RETURNS text[]
LANGUAGE sql IMMUTABLE RETURN audit_internal.member_names(s.mask_json - coalesce(s.hash, '{}'));

CREATE FUNCTION audit_internal.resolve_tags(f audit_internal.table_facts, s audit_internal.table_settings)
RETURNS audit_internal.table_settings
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    most_tags CONSTANT integer := 8;  -- as in extension/text/row_locator.hpp
    own jsonb := audit_internal.merged_tags(s.dormant_tags, s.tags);
    usable text[] := audit_internal.identifying_columns(f, s);
    names text[];
BEGIN
    s.tags := audit_internal.merged_tags(
        (SELECT jsonb_object_agg(key, value) FROM jsonb_each_text(f.imposed_tags) WHERE value = ANY (usable)),
        (SELECT jsonb_object_agg(key, value) FROM jsonb_each_text(own) WHERE value = ANY (usable)));
    names := audit_internal.member_names(s.tags);
    s.dormant_tags := nullif(own - names, '{}');
    IF cardinality(names) > most_tags THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('table %I.%I would have %s tags, and the limit is %s', f.schema_name, f.table_name,
                             cardinality(names), most_tags),
            DETAIL = format('They are: %s.', array_to_string(names, ', '));
    END IF;
    RETURN s;
END
$$;

-- What a schema event says of them. Of several ways to hide a column, it names the one that applies.
CREATE FUNCTION audit_internal.defined_options(s audit_internal.table_settings) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN jsonb_strip_nulls(jsonb_build_object(
        'tags', s.tags, 'require_actor', s.require_actor,
        'hash', nullif(ARRAY(SELECT name FROM unnest(s.hash) AS name WHERE name <> ALL (s.mask || s.exclude)), '{}'),
        'mask_json', nullif(s.mask_json - (s.mask || s.exclude || s.hash), '{}')));
END
$$;
