-- Checks the options tags, hash, mask_json and require_actor as audit.enable is given them.

-- {name: column} for entries that are "column" or "name=column". Without a table, any column will do.
CREATE FUNCTION audit_internal.given_tags(f audit_internal.table_facts, given text[]) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    most_tags CONSTANT integer := 8;
    entry text;
    name text;
    source text;
    tags jsonb := '{}';
BEGIN
    IF cardinality(given) > most_tags THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('%s tags are given, and the limit is %s', cardinality(given), most_tags);
    END IF;
    FOREACH entry IN ARRAY given LOOP
        source := substr(entry, strpos(entry, '=') + 1);
        source := CASE WHEN f.relid IS NULL AND source IS NOT NULL THEN btrim(source)
                       ELSE audit_internal.find_column(f, source) END;
        name := CASE WHEN strpos(entry, '=') > 0 THEN btrim(split_part(entry, '=', 1)) ELSE source END;
        IF octet_length(name) NOT BETWEEN 1 AND 63 OR source = '' THEN
            RAISE invalid_parameter_value USING MESSAGE = format('"%s" is not a tag', left(entry, 200)),
                HINT = 'Give a column, or name=column with a name of 1 to 63 bytes.';
        ELSIF tags ->> name <> source THEN
            RAISE invalid_parameter_value USING MESSAGE = format('tag "%s" is given for two columns', name);
        END IF;
        tags := tags || jsonb_build_object(name, source);
    END LOOP;
    RETURN tags;
END
$$;

CREATE FUNCTION audit_internal.check_pointers(name text, pointers jsonb) RETURNS void
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    most_pointers CONSTANT integer := 64;  -- as in extension/text/json_mask.hpp
    most_steps CONSTANT integer := 32;
    most_bytes CONSTANT integer := 1024;
    item jsonb;
    pointer text;
BEGIN
    IF jsonb_typeof(pointers) <> 'array' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('mask_json needs an array of JSON Pointers for column "%s"', name);
    ELSIF jsonb_array_length(pointers) > most_pointers THEN
        RAISE program_limit_exceeded USING MESSAGE = format(
            'column "%s" has %s JSON Pointers, and the limit is %s', name, jsonb_array_length(pointers), most_pointers);
    END IF;
    FOR item, pointer IN SELECT value, value #>> '{}' FROM jsonb_array_elements(pointers) LOOP
        IF jsonb_typeof(item) <> 'string' OR NOT starts_with(pointer, '/') OR pointer ~ '~(?![01])' THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('%s is not a JSON Pointer to a part of column "%s"', left(item::text, 200), name),
                HINT = 'Write it as "/cards/*/pan", with ~1 for a slash in a name and ~0 for a tilde.';
        ELSIF octet_length(pointer) > most_bytes OR regexp_count(pointer, '/') > most_steps THEN
            RAISE program_limit_exceeded USING MESSAGE = format(
                'a JSON Pointer of column "%s" has more than %s steps or %s bytes', name, most_steps, most_bytes);
        END IF;
    END LOOP;
END
$$;

CREATE FUNCTION audit_internal.given_pointers(f audit_internal.table_facts, given jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name text;
    pointers jsonb;
    result jsonb;
BEGIN
    IF jsonb_typeof(given) <> 'object' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'mask_json must be a JSON object',
            HINT = 'Write it as {"profile": ["/ssn", "/cards/*/pan"]}.';
    END IF;
    FOR name, pointers IN SELECT audit_internal.find_column(f, key), value FROM jsonb_each(given) LOOP
        IF name <> ALL (f.json_columns) THEN
            RAISE datatype_mismatch USING
                MESSAGE = format('column "%s" of table %s is neither json nor jsonb', name, f.relid::regclass),
                HINT = 'Use mask or hash for it.';
        END IF;
        PERFORM audit_internal.check_pointers(name, pointers);
        result := audit_internal.merged_pointers(result, jsonb_build_object(name, pointers));
    END LOOP;
    RETURN result;
END
$$;

-- An omitted option, which is NULL, stays as it is.
CREATE FUNCTION audit_internal.with_given_options(f audit_internal.table_facts, s audit_internal.table_settings,
    tags text[], hash text[], mask_json jsonb, require_actor boolean) RETURNS audit_internal.table_settings
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF tags IS NOT NULL THEN
        s.tags := audit_internal.given_tags(f, tags);
        s.dormant_tags := NULL;
    END IF;
    IF hash IS NOT NULL THEN
        s.hash := audit_internal.find_columns(f, hash);
        s.dormant_hash := NULL;
    END IF;
    IF mask_json IS NOT NULL THEN
        s.mask_json := audit_internal.given_pointers(f, mask_json);
        s.dormant_mask_json := NULL;
    END IF;
    s.require_actor := nullif(coalesce(require_actor, s.require_actor), false);
    RETURN s;
END
$$;

-- `s` is `wanted`, resolved.
CREATE FUNCTION audit_internal.check_options(f audit_internal.table_facts, wanted audit_internal.table_settings,
    s audit_internal.table_settings, are_new_tags boolean, is_new_hash boolean) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tag record;
    name text;
BEGIN
    FOR tag IN SELECT t.key, t.value, y.typcategory IN ('A', 'C') OR t.value = ANY (f.json_columns) AS has_parts
               FROM jsonb_each_text(wanted.tags) AS t
               JOIN pg_attribute AS a ON a.attrelid = f.relid AND a.attname = t.value
               JOIN pg_type AS y ON y.oid = a.atttypid
    LOOP
        IF s.tags ->> tag.key IS DISTINCT FROM tag.value THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('column "%s" of table %s cannot be both hidden and the tag "%s"',
                                 tag.value, f.relid::regclass, tag.key),
                HINT = 'Every event shows its tags. Hash the column instead, or pass other tags.';
        ELSIF are_new_tags AND tag.has_parts AND (tag.value = ANY (s.hash)) IS NOT TRUE THEN
            RAISE datatype_mismatch USING
                MESSAGE = format('column "%s" of table %s cannot be a tag: it is JSON, an array or a composite',
                                 tag.value, f.relid::regclass),
                HINT = 'Tag a stored generated column that holds the part you need.';
        END IF;
    END LOOP;
    FOR name IN SELECT unnest(audit_internal.among(wanted.hash, s.mask || s.exclude)) WHERE is_new_hash LOOP
        RAISE WARNING 'column "%" of table % is masked or excluded, so its hash is not recorded',
                      name, f.relid::regclass
            USING HINT = 'Pass mask and exclude without it as well.';
    END LOOP;
END
$$;

-- A table keeps the tags that it got from its parent or its schema's rule, so a change there is passed
-- down.
CREATE FUNCTION audit_internal.pass_down_options(relid oid, former_tags jsonb, tags jsonb, require_actor boolean)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    f audit_internal.table_facts := audit_internal.facts_of(relid);
    s audit_internal.table_settings := f.settings;
    lost text[] := ARRAY(SELECT key FROM jsonb_each(former_tags)
                         WHERE NOT coalesce(tags ? key, false) OR (tags -> key <> value AND s.tags -> key = value));
BEGIN
    IF s.id IS NOT NULL AND (audit_internal.merged_tags(s.tags, s.dormant_tags) ?| lost
                             OR require_actor <> (s.require_actor IS TRUE)) THEN
        f := audit_internal.locked_facts(relid);
        s := audit_internal.with_given_options(f, f.settings, NULL, NULL, NULL, require_actor);
        s.tags := s.tags - lost;
        s.dormant_tags := s.dormant_tags - lost;
        PERFORM audit_internal.apply_settings(f, audit_internal.resolve(f, s), '{}');
    END IF;
    PERFORM audit_internal.pass_down_options(child, former_tags, tags, require_actor) FROM unnest(f.children) AS child;
END
$$;
