-- audit.as_of undoes events from the present rows. It runs with the caller's rights.
-- Its queries have one column r, the row; $1 is the selections, one for each key that the table had.

-- Under row-level security a row may be missing from `later_sql`, and is then left out.
CREATE FUNCTION audit_internal.undo_keyed_sql(t audit.tables, key text[], later_sql text,
    chosen_sql text) RETURNS text
LANGUAGE sql STABLE
RETURN format(
    'SELECT audit_internal.patched(u.r, u.before) AS r FROM (
         SELECT later.r, later.is_there, net.*, %s AS matches
         FROM (SELECT r, true AS is_there, %s AS identity FROM (%s) AS later OFFSET 0) AS later
         FULL JOIN (SELECT c.chain, c.op, c.before, CASE WHEN c.op <> ''d'' THEN %s END AS identity
                    FROM (SELECT *, audit_internal.patched(NULL::%s, key) AS k
                          FROM audit_internal.chained_events(%s) WHERE later_seq IS NULL OFFSET 0) AS c
                    OFFSET 0) AS net USING (identity)) AS u
     WHERE CASE WHEN u.chain IS NULL THEN true
                WHEN u.op = ''d'' OR (u.is_there AND u.matches = 1) THEN u.chain < 0
                ELSE %s END',
    CASE WHEN EXISTS (SELECT FROM audit_internal.unique_index_on(t.relation, key)) THEN '1'
         ELSE 'count(*) OVER (PARTITION BY net.chain)' END,
    audit_internal.identity_sql('(r)', key), later_sql, audit_internal.identity_sql('(c.k)', key),
    t.relation, chosen_sql,
    CASE WHEN row_security_active(t.relation) THEN 'false'
         ELSE format('audit_internal.refuse_mismatch(%s)', t.table_id) END);
COMMENT ON FUNCTION audit_internal.undo_keyed_sql(audit.tables, text[], text, text) IS
    'A query for earlier rows, by key. Needs: read.';

CREATE FUNCTION audit_internal.undo_keyless_sql(t audit.tables, known text[], later_sql text,
    chosen_sql text) RETURNS text
LANGUAGE sql STABLE
RETURN format(
    'WITH balance AS MATERIALIZED (%s)
     SELECT later.r
     FROM (SELECT r, %2$s AS identity, row_number() OVER (PARTITION BY %2$s) AS copy FROM (%3$s) AS later)
         AS later LEFT JOIN balance USING (identity)
     WHERE later.copy + coalesce(balance.surplus, 0) > 0
     UNION ALL
     SELECT audit_internal.patched(NULL::%4$s, copies.patch)
     FROM (SELECT patch, generate_series(1, surplus) FROM balance) AS copies',
    audit_internal.balance_sql(t.relation, known, chosen_sql),
    audit_internal.identity_sql('(r)', known), later_sql, t.relation);
COMMENT ON FUNCTION audit_internal.undo_keyless_sql(audit.tables, text[], text, text) IS
    'A query for earlier rows, by counting copies. Needs: read.';

-- The latest first.
CREATE FUNCTION audit_internal.selections_since(table_id bigint, spans audit_internal.span[],
    moment timestamptz) RETURNS audit_internal.selection[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    across audit_internal.transaction[] := audit_internal.transactions_across(moment);
    selections audit_internal.selection[];
    newest integer := 1;
BEGIN
    FOR oldest IN 1 .. cardinality(spans) LOOP
        IF oldest = cardinality(spans) OR NOT audit_internal.have_one_key(spans[oldest:oldest + 1]) THEN
            selections := selections
                || (table_id, moment, across, spans[newest:oldest])::audit_internal.selection;
            newest := oldest + 1;
        END IF;
    END LOOP;
    RETURN selections;
END
$$;
COMMENT ON FUNCTION audit_internal.selections_since(bigint, audit_internal.span[], timestamptz) IS
    'The events to undo, for each key that a table had. Needs: read.';

CREATE FUNCTION audit_internal.past_rows_sql(t audit.tables, selections audit_internal.selection[])
RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rows_sql text := format('SELECT t.*::%s AS r FROM %s AS t', t.relation,
                         audit_internal.from_sql(t.relation));
    oldest audit_internal.span;
BEGIN
    FOR place IN 1 .. cardinality(selections) LOOP
        oldest := (selections[place]).spans[cardinality((selections[place]).spans)];
        rows_sql := CASE oldest.key
            WHEN '{}' THEN audit_internal.undo_keyless_sql(t, oldest.known, rows_sql, format('$1[%s]', place))
            ELSE audit_internal.undo_keyed_sql(t, oldest.key, rows_sql, format('$1[%s]', place)) END
            || ' OFFSET 0';
    END LOOP;
    RETURN rows_sql;
END
$$;
COMMENT ON FUNCTION audit_internal.past_rows_sql(audit.tables, audit_internal.selection[]) IS
    'A query for the rows before all selections. Needs: read.';

-- What became of the row that had the key at the moment, read through the index: the patch that
-- undoes it all, and the row's present key, or none if it is gone. Neither if there was no such row.
CREATE FUNCTION audit_internal.fate_of(table_id bigint, spans audit_internal.span[],
    moment timestamptz, key jsonb, identity text, OUT present_key jsonb, OUT undo jsonb)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    oldest_seq bigint := spans[cardinality(spans)].after_seq;
    trail audit_internal.trail_step[] := ARRAY(
        SELECT s FROM audit_internal.steps_under(table_id, identity, oldest_seq, spans[1].before_seq) AS s);
    event audit.changes;
    since_seq bigint := spans[1].before_seq;
    step audit_internal.trail_step;
    names jsonb;
BEGIN
    FOR event IN SELECT * FROM audit_internal.events_of(trail) WHERE op <> 'snapshot' ORDER BY seq DESC LOOP
        EXIT WHEN event.at <= moment
            AND audit_internal.instant_of(event.txid, event.tx_at, event.at) <= moment;
        since_seq := event.seq;
    END LOOP;
    SELECT * INTO step FROM unnest(trail) AS s WHERE s.seq = since_seq;
    IF step.op = 'i' OR step.came_from IS NOT NULL THEN
        RETURN;
    END IF;

    present_key := key;
    undo := '{}';
    step := (since_seq - 1, NULL, NULL, NULL, identity);
    FOR event IN SELECT * FROM audit_internal.events_of(ARRAY(
        SELECT s FROM audit_internal.steps_beyond(table_id, step, 0, spans[1].before_seq) AS s))
        WHERE op <> 'snapshot'
    LOOP
        names := (SELECT s.names FROM unnest(spans) AS s WHERE event.seq > s.after_seq LIMIT 1);
        undo := audit_internal.event_patch(event, event.old_values, names) || undo;
        present_key := CASE WHEN event.op <> 'delete'
                            THEN audit_internal.event_patch(event, event.key, names) END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION audit_internal.fate_of(bigint, audit_internal.span[], timestamptz, jsonb, text) IS
    'How to get one row back. Needs: read.';

CREATE FUNCTION audit_internal.event_patch(event audit.changes, part jsonb, names jsonb) RETURNS jsonb
LANGUAGE sql STABLE
RETURN audit_internal.make_patch(
    part::text, jsonb_build_object('masked', event.masked, 'as_text', event.as_text)::text, names);
COMMENT ON FUNCTION audit_internal.event_patch(audit.changes, jsonb, jsonb) IS
    'A part of an event as a patch. Needs: read.';

-- Rows that the caller's policies would have hidden then stay hidden, deleted ones too.
CREATE FUNCTION audit_internal.with_policies_sql(t audit.tables, query text) RETURNS text
LANGUAGE sql STABLE
RETURN CASE WHEN NOT row_security_active(t.relation) THEN query ELSE (
    SELECT format('SELECT r FROM (%s) AS past WHERE (SELECT (%s) AND %s FROM (SELECT (past.r).*) AS %I)', query,
                  coalesce(string_agg(p.condition, ' OR ') FILTER (WHERE p.polpermissive), 'false'),
                  coalesce(string_agg(p.condition, ' AND ') FILTER (WHERE NOT p.polpermissive), 'true'),
                  t.table_name)
    FROM (SELECT polpermissive, '(' || pg_get_expr(polqual, polrelid) || ')' AS condition FROM pg_policy
          WHERE polrelid = t.relation AND polcmd IN ('r', '*')
              AND EXISTS (SELECT FROM unnest(polroles) AS role
                          WHERE CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END)) AS p) END;
COMMENT ON FUNCTION audit_internal.with_policies_sql(audit.tables, text) IS
    'A query filtered by row-level security. Needs: read.';

-- The query for audit.as_of, and its parameters. $2 is the key and $3 the patch that undoes one row.
CREATE FUNCTION audit_internal.plan_as_of(row_type regtype, moment timestamptz, key jsonb,
    OUT query text, OUT selections audit_internal.selection[], OUT key_patch jsonb, OUT undo jsonb)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    relid oid := audit_internal.table_of_type(row_type);
    t audit.tables := (SELECT a FROM audit.tables AS a WHERE a.relation = relid);
    spans audit_internal.span[];
    era audit_internal.key_era;
    key_values jsonb[];
BEGIN
    IF t.table_id IS NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('%s is not an audited table', row_type),
            HINT = 'Pass the table as in audit.as_of(NULL::orders, now()), and not a partition.';
    ELSIF moment IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'the time must not be NULL';
    END IF;
    spans := audit_internal.spans_back_to(t, moment);
    IF key IS NOT NULL THEN
        era := (audit_internal.key_eras(t.table_id))[1];
        key_values := CASE WHEN t.key <> '{}' THEN audit_internal.key_values(era, key) END;
        IF key_values IS NULL THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('%s is not a key of table %s', key, t.relation),
                HINT = format('Pass a JSON object with the columns %s.', to_jsonb(t.key));
        END IF;
        key_patch := (SELECT jsonb_object_agg(k.name, jsonb_build_array(k.value))
                      FROM unnest(t.key, key_values) AS k (name, value));
    END IF;

    -- Equal keys are spelled alike, and so found in the index, only under a unique one.
    IF key IS NOT NULL AND audit_internal.have_one_key(spans)
        AND EXISTS (SELECT FROM audit_internal.unique_index_on(relid, t.key)) THEN
        SELECT f.present_key, f.undo INTO key_patch, undo FROM audit_internal.fate_of(
            t.table_id, spans, moment, key_patch,
            audit_internal.spelled_identity(era.names -> 0, era.columns, key_values)) AS f;
        query := CASE WHEN key_patch IS NULL
            THEN format('SELECT audit_internal.patched(NULL::%s, $3) AS r WHERE $3 IS NOT NULL', t.relation)
            ELSE format('SELECT audit_internal.patched(t.*::%s, $3) AS r FROM %s AS t WHERE %s', t.relation,
                        audit_internal.from_sql(relid), audit_internal.same_key_sql(
                            relid, t.key, 't', format('(audit_internal.patched(NULL::%s, $2))', t.relation))) END;
    ELSE
        selections := audit_internal.selections_since(t.table_id, spans, moment);
        query := audit_internal.past_rows_sql(t, selections);
        IF key IS NOT NULL THEN
            query := format('SELECT r FROM (%s) AS past WHERE %s', query, audit_internal.same_key_sql(
                relid, t.key, '(r)', format('(audit_internal.patched(NULL::%s, $2))', t.relation)));
        END IF;
    END IF;
    query := format(
        'SELECT (r).* FROM (SELECT audit_internal.patched(r, %L) AS r FROM (%s OFFSET 0) AS past OFFSET 0) AS shown',
        (SELECT jsonb_object_agg(attname, '[null]'::jsonb) FROM pg_attribute
         WHERE attrelid = relid AND attnum > 0 AND NOT attisdropped
             AND attname <> ALL (spans[cardinality(spans)].known)),
        audit_internal.with_policies_sql(t, 'SELECT r FROM (' || query || ') AS undone'));
END
$$;
COMMENT ON FUNCTION audit_internal.plan_as_of(regtype, timestamptz, jsonb) IS
    'The query behind audit.as_of. Needs: read.';

CREATE FUNCTION audit.as_of(row_type anyelement, at timestamptz, key jsonb DEFAULT NULL)
RETURNS SETOF anyelement
LANGUAGE plpgsql STABLE SET extra_float_digits = 1 SET jit = off AS $$
DECLARE
    plan record;
BEGIN
    -- The caller's search_path stays, for the functions that policies call.
    SELECT * INTO plan FROM audit_internal.plan_as_of(pg_catalog.pg_typeof(row_type), at, key);
    RETURN QUERY EXECUTE plan.query USING plan.selections, plan.key_patch, plan.undo;
END
$$;
COMMENT ON FUNCTION audit.as_of(anyelement, timestamptz, jsonb) IS
    'The rows of a table, or one row, at an earlier time. Needs: read.';
