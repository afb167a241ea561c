-- What audit.as_of and audit.revert need to know of erasures.

-- as_of and revert put rows together by their keys, or by all values where there is none.
CREATE FUNCTION audit_internal.refuse_erased_rows(table_id bigint) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE object_not_in_prerequisite_state USING MESSAGE = format(
        'an erasure has blanked what tells the rows of table %s apart',
        (SELECT t.relation FROM audit.tables AS t WHERE t.table_id = refuse_erased_rows.table_id)),
        HINT = 'Ask for a time after it. audit.erasures lists them.';
END
$$;
COMMENT ON FUNCTION audit_internal.refuse_erased_rows(bigint) IS 'Raises an error. Needs: read.';

CREATE FUNCTION audit_internal.has_erased_keys(table_id bigint, later_than timestamptz) RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN EXISTS (SELECT FROM audit_internal.erasures
               WHERE scope #> ARRAY['tables', table_id::text] ? 'erases_key' AND (scope ->> 'until')::timestamptz > later_than);
COMMENT ON FUNCTION audit_internal.has_erased_keys(bigint, timestamptz) IS
    'Whether events after a time may have lost their keys. Needs: read.';

-- As a patch that makes them NULL, which is how masked columns come back.
CREATE FUNCTION audit_internal.erased_patch(event_values jsonb, erased text[], names jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE
RETURN coalesce((SELECT jsonb_object_agg(names ->> name, '[null]'::jsonb) FROM unnest(erased) AS name
                 WHERE event_values ? name AND jsonb_typeof(names -> name) = 'string'), '{}');
COMMENT ON FUNCTION audit_internal.erased_patch(jsonb, text[], jsonb) IS 'The erased values of an event. Needs: read.';
