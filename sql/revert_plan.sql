-- The steps that undo a transaction, and what stands in their way. Runs with the caller's rights.

CREATE TYPE audit_internal.revert_step AS (
    seq       bigint,  -- of the event that it undoes; negative for a settling step
    later_seq bigint,  -- the step of the same row that must come first
    relid     oid,
    op        text,    -- insert, update, delete or settle
    key       jsonb,   -- patches
    patch     jsonb,
    columns   text[],  -- those of the patch that can be written
    conflict  text
);

CREATE FUNCTION audit_internal.find_transaction(txid bigint, tx_at timestamptz)
RETURNS audit_internal.transaction
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    horizon timestamptz := audit_internal.retention_horizon();
    starts timestamptz[] := ARRAY(
        SELECT DISTINCT o.tx_at FROM audit.outbox AS o
        WHERE o.txid = find_transaction.txid AND o.tx_at = coalesce(find_transaction.tx_at, o.tx_at)
        ORDER BY 1);
BEGIN
    IF cardinality(starts) = 0 THEN
        RAISE no_data_found USING MESSAGE = format('transaction %s has no events', txid),
            HINT = 'Take txid from audit.changes.';
    ELSIF cardinality(starts) > 1 THEN
        RAISE cardinality_violation USING MESSAGE = format('txid %s is ambiguous', txid),
            DETAIL = format('Transactions with it started at %s.', array_to_string(starts, ' and ')),
            HINT = 'Pass tx_at as well.';
    ELSIF starts[1] <= horizon THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE =
            format('cannot revert transaction %s: retention may have dropped some of its events', txid);
    END IF;
    RETURN (txid, starts[1]);
END
$$;
COMMENT ON FUNCTION audit_internal.find_transaction(bigint, timestamptz) IS
    'The transaction with this id. Needs: read.';

-- The transactions that have been reverted since, and those that reverted them.
CREATE FUNCTION audit_internal.reverts_since(table_id bigint, since timestamptz)
RETURNS TABLE (reverted bigint, reverting bigint)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT (r.link -> 'txid')::bigint, r.txid
    FROM (SELECT d.txid, d.origin::jsonb -> 'context' -> 'reverts' AS link
          FROM (SELECT DISTINCT o.txid, o.origin FROM audit.outbox AS o
                WHERE o.at >= since AND o.table_id = reverts_since.table_id
                    AND strpos(o.origin, '"reverts":{') > 0) AS d) AS r
    WHERE r.link ->> 'txid' ~ '^[0-9]{1,18}$' AND jsonb_typeof(r.link -> 'txid') = 'number';
END
$$;
COMMENT ON FUNCTION audit_internal.reverts_since(bigint, timestamptz) IS
    'Pairs of transactions that cancel out. Needs: read.';

-- The later changes of the table that still stand, by the key under which each found its row.
CREATE FUNCTION audit_internal.changes_after(chosen audit_internal.selection)
RETURNS TABLE (seq bigint, txid bigint, identity text, columns text[])
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    own audit_internal.transaction := chosen.transactions[1];
    cancelled bigint[] := own.txid || ARRAY(
        SELECT unnest(ARRAY[r.reverted, r.reverting])
        FROM audit_internal.reverts_since(chosen.table_id, own.tx_at) AS r);
    span audit_internal.span;
BEGIN
    FOREACH span IN ARRAY chosen.spans LOOP
        RETURN QUERY
        SELECT o.seq, o.txid, audit_internal.key_identity(coalesce(o.old_key, o.key)),
               CASE o.op WHEN 'u' THEN ARRAY(SELECT jsonb_object_keys(audit_internal.make_patch(
                   o.new_values, o.notes, span.names, o.old_values))) END
        FROM audit.outbox AS o
        WHERE o.at >= own.tx_at AND o.seq > span.after_seq AND o.seq < span.before_seq
            AND o.table_id = chosen.table_id AND o.op IN ('u', 'd') AND o.txid <> ALL (cancelled);
    END LOOP;
END
$$;
COMMENT ON FUNCTION audit_internal.changes_after(audit_internal.selection) IS
    'What was changed after a transaction. Needs: read.';

-- $1 is the selection, $2 the key, $3 the columns that no event has a value for, $4 the generated
-- ones, $5 the identity columns that cannot be set, $6 whether to lock the rows, and $7 whether to
-- end with a settling step for each row, which sets it right again if something has moved it.
CREATE FUNCTION audit_internal.keyed_steps_sql(t audit.tables) RETURNS text
LANGUAGE sql STABLE
RETURN format($query$
    WITH events AS MATERIALIZED (SELECT * FROM audit_internal.chained_events($1)),
    net AS MATERIALIZED (
        SELECT n.*, CASE WHEN n.op <> 'd' THEN %2$s END AS now_at,
               CASE WHEN n.chain < 0 AND (n.op = 'd' OR n.first_key <> n.key) THEN %3$s END AS back_at
        FROM (SELECT e.*, audit_internal.patched(NULL::%1$s, e.key) AS k,
                     CASE WHEN e.op = 'd' OR e.first_key <> e.key
                          THEN audit_internal.patched(NULL::%1$s, e.first_key) END AS first_k
              FROM events AS e WHERE e.later_seq IS NULL AND (e.chain < 0 OR e.op <> 'd') OFFSET 0) AS n),
    present AS MATERIALIZED (
        SELECT p.*::%1$s AS r, %4$s AS identity
        FROM audit_internal.rows_by_key(
            ARRAY(SELECT k FROM net WHERE now_at IS NOT NULL
                  UNION ALL SELECT first_k FROM net WHERE back_at IS NOT NULL), $2, $6) AS p),
    verdict AS MATERIALIZED (
        SELECT n.chain, coalesce(
            min('transaction ' || l.txid || ' changed the same values later'),
            CASE WHEN count(DISTINCT p.place) > 1 THEN 'several rows have this key' END,
            min(CASE WHEN n.now_at IS NOT NULL AND p.identity IS NULL THEN 'the row is gone'
                     WHEN taken.identity IS NOT NULL THEN 'another row has its key now'
                     WHEN n.chain < 0 AND n.masked - $4 <> '{}' THEN format(
                         'column "%%s" is masked', (SELECT min(c) FROM jsonb_object_keys(n.masked - $4) AS c))
                     WHEN n.op = 'd' AND $3 <> '{}' THEN format('column "%%s" is not recorded', $3[1])
                     WHEN n.op = 'd' OR audit_internal.patched(p.r, n.after) *= p.r THEN NULL
                     WHEN audit_internal.patched(p.r, n.after)::text <> p.r::text
                         THEN 'the row has other values now' END)) AS conflict
        FROM net AS n
        LEFT JOIN (SELECT *, row_number() OVER () AS place FROM present) AS p ON p.identity = n.now_at
        LEFT JOIN (SELECT identity FROM present EXCEPT SELECT now_at FROM net) AS taken
            ON taken.identity = n.back_at
        LEFT JOIN audit_internal.changes_after($1) AS l ON l.identity = n.identity AND l.seq > n.seq
            AND n.op <> 'd' AND (n.chain > 0 OR l.columns IS NULL OR (n.after - $4) ?| l.columns)
        GROUP BY n.chain)
    SELECT e.seq, e.later_seq, CASE e.op WHEN 'i' THEN 'delete' WHEN 'd' THEN 'insert' ELSE 'update' END,
           e.key, e.old_patch, coalesce(v.conflict, max(CASE WHEN e.op = 'u' AND e.old_patch ?| $5
               THEN 'an identity column cannot be set back' END) OVER (PARTITION BY e.chain))
    FROM events AS e JOIN verdict AS v USING (chain)
    UNION ALL
    SELECT n.chain, -n.chain, 'settle', n.first_key, n.before - $5, v.conflict
    FROM net AS n JOIN verdict AS v USING (chain)
    WHERE $7 AND n.chain < 0 AND v.conflict IS NULL AND (n.op = 'd' OR NOT n.before ?| $5)
    $query$, t.relation, audit_internal.identity_sql('(n.k)', t.key),
    audit_internal.identity_sql('(n.first_k)', t.key), audit_internal.identity_sql('p', t.key));
COMMENT ON FUNCTION audit_internal.keyed_steps_sql(audit.tables) IS
    'A query for the steps in a keyed table. Needs: read.';

-- Rows without a key can only be counted: surplus copies are deleted, and missing ones inserted.
CREATE FUNCTION audit_internal.keyless_steps_sql(t audit.tables, known text[]) RETURNS text
LANGUAGE sql STABLE
RETURN format($query$
    WITH balance AS MATERIALIZED (%1$s),
    present AS (
        SELECT %3$s AS identity, count(*) AS copies
        FROM audit_internal.rows_by_key(
            ARRAY(SELECT audit_internal.patched(NULL::%2$s, patch) FROM balance WHERE surplus < 0), $2, $6) AS p
        GROUP BY 1),
    -- Which delete goes with which insert is not known, so they stand or fall together.
    verdict AS (
        SELECT min(CASE
            WHEN ($1).transactions[1].txid IN (SELECT reverted FROM audit_internal.reverts_since(
                     ($1).table_id, ($1).transactions[1].tx_at)) THEN 'it has been reverted before'
            WHEN b.surplus > 0 AND $3 <> '{}' THEN format('column "%%s" is masked or not recorded', $3[1])
            WHEN coalesce(p.copies, 0) + b.surplus < 0 THEN 'a row is gone or has other values now'
            END) AS conflict
        FROM balance AS b LEFT JOIN present AS p USING (identity))
    SELECT CASE WHEN surplus > 0 THEN first_seq ELSE last_seq END, NULL::bigint,
           CASE WHEN surplus > 0 THEN 'insert' ELSE 'delete' END, patch,
           CASE WHEN surplus > 0 THEN patch END, (SELECT conflict FROM verdict)
    FROM (SELECT *, generate_series(1, abs(surplus)) FROM balance) AS b
    $query$, audit_internal.balance_sql(t.relation, known, '$1'), t.relation,
    audit_internal.identity_sql('p', known));
COMMENT ON FUNCTION audit_internal.keyless_steps_sql(audit.tables, text[]) IS
    'A query for the steps in a keyless table. Needs: read.';

-- Why none of the table's events since `first_seq` can be undone, or NULL.
CREATE FUNCTION audit_internal.table_conflict(t audit.tables, spans audit_internal.span[],
    first_seq bigint) RETURNS text
LANGUAGE sql STABLE
RETURN CASE
    WHEN t.capturing IS NOT TRUE THEN 'the table has been dropped, or is not audited now'
    WHEN (spans[cardinality(spans)].after_seq <= first_seq) IS NOT TRUE THEN 'its columns then are not known'
    WHEN EXISTS (SELECT FROM audit_internal.truncates_of(t.table_id) WHERE seq >= first_seq)
        THEN 'it was truncated'
    ELSE coalesce((SELECT min(s.barrier) FROM unnest(spans) AS s),
                  CASE WHEN NOT audit_internal.have_one_key(spans) THEN 'the table has another key now' END)
END;
COMMENT ON FUNCTION audit_internal.table_conflict(audit.tables, audit_internal.span[], bigint) IS
    'What keeps a whole table from being reverted. Needs: read.';

CREATE FUNCTION audit_internal.table_steps(t audit.tables, chosen audit_internal.selection,
    locks boolean, settles boolean) RETURNS SETOF audit_internal.revert_step
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off
SET extra_float_digits = 1 AS $$
DECLARE
    known text[] := chosen.spans[cardinality(chosen.spans)].known;
    generated text[];
    fixed text[];
    unrecorded text[];
BEGIN
    SELECT coalesce(array_agg(attname::text) FILTER (WHERE attgenerated <> ''), '{}'),
           coalesce(array_agg(attname::text) FILTER (WHERE attidentity = 'a'), '{}')
    INTO generated, fixed FROM pg_attribute WHERE attrelid = t.relation AND attnum > 0 AND NOT attisdropped;
    unrecorded := ARRAY(
        SELECT n.now FROM unnest(chosen.spans) AS s, jsonb_each_text(s.names) AS n (name, now)
        WHERE n.now <> ALL (s.recorded || generated) AND s.after_seq < (
            SELECT max(o.seq) FROM audit.outbox AS o
            WHERE o.txid = chosen.transactions[1].txid AND o.tx_at = chosen.transactions[1].tx_at));
    RETURN QUERY EXECUTE format(
        'SELECT s.seq, s.later_seq, %s::oid, s.op, s.key, s.patch,
                CASE WHEN s.op = ''delete'' THEN $2 ELSE ARRAY(SELECT jsonb_object_keys(s.patch - $4)) END,
                s.conflict
         FROM (%s) AS s (seq, later_seq, op, key, patch, conflict)', t.relation::oid,
        CASE t.key WHEN '{}' THEN audit_internal.keyless_steps_sql(t, known)
                   ELSE audit_internal.keyed_steps_sql(t) END)
    USING chosen, CASE t.key WHEN '{}' THEN known ELSE t.key END, unrecorded, generated, fixed, locks, settles;
END
$$;
COMMENT ON FUNCTION audit_internal.table_steps(audit.tables, audit_internal.selection, boolean, boolean) IS
    'The steps in one table. Needs: read.';

-- A table that cannot be reverted at all has one step, which holds its name as the key.
CREATE FUNCTION audit_internal.revert_steps(own audit_internal.transaction, only_table_id bigint,
    locks boolean) RETURNS SETOF audit_internal.revert_step
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    touched record;
    t audit.tables;
    spans audit_internal.span[];
    conflict text;
BEGIN
    FOR touched IN
        SELECT e.*, a AS audited,
               -- Triggers and cascades may move a row that has been set right already.
               locks AND bool_or(EXISTS (
                   SELECT FROM pg_trigger AS g WHERE g.tgrelid = ANY (audit_internal.members_of(a.relation))
                       AND NOT starts_with(g.tgname, 'tupletrail_')
                       AND (NOT g.tgisinternal OR g.tgfoid::regproc::text ~ '_(cascade|setnull|setdefault)_')
               )) OVER () AS settles
        FROM audit_internal.tables_changed_by(own) AS e LEFT JOIN audit.tables AS a USING (table_id)
        WHERE e.table_id = coalesce(only_table_id, e.table_id) ORDER BY e.table_id
    LOOP
        t := touched.audited;
        IF locks AND t.relation IS NOT NULL THEN
            EXECUTE format('SELECT FROM %s LIMIT 0', audit_internal.from_sql(t.relation));
        END IF;
        spans := audit_internal.spans_since(t.relation, t.table_id, touched.first_seq - 1);
        conflict := audit_internal.table_conflict(t, spans, touched.first_seq);
        IF conflict IS NULL THEN
            RETURN QUERY SELECT * FROM audit_internal.table_steps(
                t, (t.table_id, 'infinity', ARRAY[own], spans), locks, touched.settles);
        ELSE
            RETURN NEXT (touched.first_seq, NULL::bigint, t.relation::oid, NULL::text,
                         jsonb_build_array(touched.schema_name, touched.table_name), NULL::jsonb,
                         NULL::text[], conflict);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION audit_internal.revert_steps(audit_internal.transaction, bigint, boolean) IS
    'The steps that undo a transaction. Needs: read.';

-- Those whose rows it changed, with or without row events.
CREATE FUNCTION audit_internal.tables_changed_by(own audit_internal.transaction)
RETURNS TABLE (table_id bigint, schema_name text, table_name text, first_seq bigint)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT o.table_id, min(o.schema_name), min(o.table_name), min(o.seq) FROM audit.outbox AS o
    WHERE o.txid = own.txid AND o.tx_at = own.tx_at
        AND CASE o.op WHEN 's' THEN o.new_values::jsonb ->> 'action' = 'dropped'
                                    OR (o.new_values::jsonb ? 'rows_changed'
                                        AND o.new_values::jsonb ->> 'action' <> 'altered')
                      ELSE o.op <> 'r' END
    GROUP BY o.table_id;
END
$$;
COMMENT ON FUNCTION audit_internal.tables_changed_by(audit_internal.transaction) IS
    'The tables whose rows a transaction changed. Needs: read.';
