-- audit.revert does the steps newest first, which keeps unique indexes content. Foreign keys may
-- object, since a cascade's events follow its cause: such a run waits until it can be done.

-- Consecutive steps of one kind, on different rows.
CREATE FUNCTION audit_internal.runs_of(steps audit_internal.revert_step[])
RETURNS SETOF audit_internal.revert_run
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    most_steps CONSTANT integer := 10000;
    step audit_internal.revert_step;
    first audit_internal.revert_step;
    run audit_internal.revert_step[] := '{}';
BEGIN
    FOREACH step IN ARRAY steps LOOP
        IF step.relid <> first.relid OR step.op <> first.op OR step.columns <> first.columns
            OR step.later_seq <= first.seq OR cardinality(run) = most_steps THEN
            RETURN NEXT (run, NULL::text);
            run := '{}';
        END IF;
        IF cardinality(run) = 0 THEN
            first := step;
        END IF;
        run := array_append(run, step);
    END LOOP;
    IF cardinality(run) > 0 THEN
        RETURN NEXT (run, NULL::text);
    END IF;
END
$$;
COMMENT ON FUNCTION audit_internal.runs_of(audit_internal.revert_step[]) IS
    'Groups steps into statements. Needs: read.';

-- Like attempt, but steps wait for those of the same row that are still waiting.
CREATE FUNCTION audit_internal.attempt_in_turn(run audit_internal.revert_run,
    waiting audit_internal.revert_run[], caller_path text, to_single_steps boolean)
RETURNS audit_internal.revert_run[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    ready audit_internal.revert_step[] := run.steps;
    held audit_internal.revert_step[];
BEGIN
    IF cardinality(waiting) > 0 AND EXISTS (SELECT FROM unnest(run.steps) WHERE later_seq IS NOT NULL) THEN
        SELECT array_agg(s.step) FILTER (WHERE NOT s.is_held), array_agg(s.step) FILTER (WHERE s.is_held)
        INTO ready, held
        FROM (SELECT r AS step, coalesce(r.later_seq IN (
                  SELECT (unnest(w.steps)).seq FROM unnest(waiting) AS w), false) AS is_held
              FROM unnest(run.steps) AS r) AS s;
    END IF;
    RETURN CASE WHEN ready IS NULL THEN '{}' ELSE audit_internal.attempt(ready, caller_path, to_single_steps) END
        || CASE WHEN held IS NULL THEN '{}' ELSE ARRAY[(held, run.failure)::audit_internal.revert_run] END;
END
$$;
COMMENT ON FUNCTION audit_internal.attempt_in_turn(audit_internal.revert_run, audit_internal.revert_run[],
    text, boolean) IS 'Tries the steps of a run whose turn it is. Needs: read.';

CREATE FUNCTION audit_internal.step_count(runs audit_internal.revert_run[]) RETURNS bigint
LANGUAGE sql IMMUTABLE RETURN (SELECT coalesce(sum(cardinality(r.steps)), 0) FROM unnest(runs) AS r);
COMMENT ON FUNCTION audit_internal.step_count(audit_internal.revert_run[]) IS 'Counts steps. Needs: read.';

-- Tries the waiting runs for as long as that helps, causes before their cascades. With `done_in`,
-- only once a step in that table can have helped them.
CREATE FUNCTION audit_internal.retry(waiting audit_internal.revert_run[], caller_path text, done_in oid)
RETURNS audit_internal.revert_run[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    count_before bigint;
BEGIN
    IF done_in IS NOT NULL AND NOT EXISTS (
        SELECT FROM (SELECT DISTINCT w.steps[1].relid FROM unnest(waiting) AS w) AS w
        WHERE w.relid = done_in OR EXISTS (
            SELECT FROM pg_constraint AS k WHERE k.conrelid IN (w.relid, done_in)
                AND ARRAY[k.conrelid, k.confrelid] @> ARRAY[w.relid, done_in])) THEN
        RETURN waiting;
    END IF;
    WHILE audit_internal.step_count(waiting) IS DISTINCT FROM count_before LOOP
        count_before := audit_internal.step_count(waiting);
        FOR place IN REVERSE cardinality(waiting) .. 1 LOOP
            waiting := waiting[:place - 1]
                || audit_internal.attempt_in_turn(waiting[place], waiting, caller_path, done_in IS NULL)
                || waiting[place + 1:];
        END LOOP;
    END LOOP;
    RETURN waiting;
END
$$;
COMMENT ON FUNCTION audit_internal.retry(audit_internal.revert_run[], text, oid) IS
    'Tries waiting runs again. Needs: read.';

-- Returns the runs that could not be done.
CREATE FUNCTION audit_internal.carry_out_all(steps audit_internal.revert_step[], caller_path text)
RETURNS audit_internal.revert_run[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    run audit_internal.revert_run;
    failed audit_internal.revert_run[];
    waiting audit_internal.revert_run[] := '{}';
BEGIN
    FOR run IN SELECT * FROM audit_internal.runs_of(steps) LOOP
        failed := audit_internal.attempt_in_turn(run, waiting, caller_path, false);
        waiting := waiting || failed;
        IF cardinality(waiting) > 0 AND audit_internal.step_count(failed) < cardinality(run.steps) THEN
            waiting := audit_internal.retry(waiting, caller_path, run.steps[1].relid);
        END IF;
    END LOOP;
    RETURN audit_internal.retry(waiting, caller_path, NULL);
END
$$;
COMMENT ON FUNCTION audit_internal.carry_out_all(audit_internal.revert_step[], text) IS
    'Does all steps that can be done. Needs: read.';

CREATE FUNCTION audit_internal.shown(patch jsonb) RETURNS jsonb
LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'tupletrail_patch_values';
COMMENT ON FUNCTION audit_internal.shown(jsonb) IS 'A patch as an event would show it. Needs: read.';

CREATE TYPE audit_internal.revert_report AS (
    step        bigint,
    seq         bigint,
    schema_name text,
    table_name  text,
    op          text,
    key         jsonb,
    new_values  jsonb,
    conflict    text
);

CREATE FUNCTION audit_internal.report(steps audit_internal.revert_step[],
    failed audit_internal.revert_run[]) RETURNS SETOF audit_internal.revert_report
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT row_number() OVER (ORDER BY s.seq DESC), s.seq, coalesce(n.nspname::text, s.key ->> 0),
           coalesce(c.relname::text, s.key ->> 1), s.op,
           CASE WHEN s.op IS NOT NULL THEN audit_internal.shown(s.key) END, audit_internal.shown(s.patch),
           coalesce(s.conflict, f.failure)
    FROM unnest(steps) AS s
    LEFT JOIN pg_class AS c ON c.oid = s.relid
    LEFT JOIN pg_namespace AS n ON n.oid = c.relnamespace
    LEFT JOIN (SELECT abs(w.seq) AS seq, w.relid,
                      coalesce(min(r.failure), 'an earlier step of this row failed') AS failure
               FROM unnest(failed) AS r, unnest(r.steps) AS w GROUP BY 1, 2) AS f
        ON (f.seq, f.relid) = (s.seq, s.relid)
    WHERE s.seq > 0 ORDER BY 1;
END;
COMMENT ON FUNCTION audit_internal.report(audit_internal.revert_step[], audit_internal.revert_run[]) IS
    'What audit.revert returns. Needs: read.';

CREATE FUNCTION audit_internal.refuse_conflicts(txid bigint, steps audit_internal.revert_step[],
    failed audit_internal.revert_run[]) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    first record;
BEGIN
    IF cardinality(failed) > 0 OR EXISTS (SELECT FROM unnest(steps) WHERE conflict IS NOT NULL) THEN
        SELECT r.*, count(*) OVER () AS conflicts INTO first FROM audit_internal.report(steps, failed) AS r
        WHERE r.conflict IS NOT NULL ORDER BY r.step LIMIT 1;
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot revert transaction %s: conflict in table %I.%I%s: %s', txid,
                             first.schema_name, first.table_name, ' at key ' || left(first.key::text, 200),
                             first.conflict),
            DETAIL = format('Steps in conflict: %s. Nothing has been changed.', first.conflicts),
            HINT = 'A dry run lists the steps. skip_conflicts => true reverts the other rows.';
    END IF;
END
$$;
COMMENT ON FUNCTION audit_internal.refuse_conflicts(bigint, audit_internal.revert_step[],
    audit_internal.revert_run[]) IS 'Raises the first conflict. Needs: read.';

-- The caller's context with the link to the reverted transaction.
CREATE FUNCTION audit_internal.linked_context(own audit_internal.transaction) RETURNS jsonb
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET timezone = 'UTC'
RETURN (SELECT CASE WHEN c IS NULL THEN '{}' WHEN jsonb_typeof(c) = 'object' THEN c
                    ELSE jsonb_build_object('context', c) END || jsonb_build_object('reverts', own)
        FROM jsonb_extract_path(audit_internal.current_origin()::jsonb, 'context') AS c);
COMMENT ON FUNCTION audit_internal.linked_context(audit_internal.transaction) IS
    'The context for the events of a revert. Needs: read.';

CREATE FUNCTION audit_internal.revert(txid bigint, tx_at timestamptz, relation regclass, dry_run boolean,
    skip_conflicts boolean, caller_path text) RETURNS SETOF audit_internal.revert_report
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    own audit_internal.transaction;
    only_table_id bigint := audit_internal.table_id_of(relation);
    steps audit_internal.revert_step[];
    failed audit_internal.revert_run[] := '{}';
    context text;
BEGIN
    IF num_nulls(txid, dry_run, skip_conflicts) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'txid, dry_run and skip_conflicts must not be NULL';
    END IF;
    own := audit_internal.find_transaction(txid, tx_at);
    steps := ARRAY(
        SELECT s FROM audit_internal.revert_steps(own, only_table_id, NOT dry_run) AS s
        WHERE relation IS NULL OR only_table_id IS NOT NULL
        ORDER BY greatest(s.seq, 0) DESC, s.relid, s.columns, s.op);
    IF cardinality(steps) = 0 THEN
        RAISE NOTICE 'transaction % has left nothing to undo%', txid, coalesce(' in table ' || relation, '');
    ELSIF NOT dry_run THEN
        PERFORM audit_internal.refuse_conflicts(txid, steps, '{}') WHERE NOT skip_conflicts;
        context := coalesce(current_setting('audit.context', true), '');
        PERFORM set_config('audit.context', audit_internal.linked_context(own)::text, true);
        failed := audit_internal.carry_out_all(
            ARRAY(SELECT s FROM unnest(steps) AS s WHERE s.conflict IS NULL), caller_path);
        PERFORM set_config('audit.context', context, true);
        PERFORM audit_internal.refuse_conflicts(txid, steps, failed) WHERE NOT skip_conflicts;
    END IF;
    RETURN QUERY SELECT * FROM audit_internal.report(steps, failed);
END
$$;
COMMENT ON FUNCTION audit_internal.revert(bigint, timestamptz, regclass, boolean, boolean, text) IS
    'The body of audit.revert. Needs: read.';

CREATE FUNCTION audit.revert(txid bigint, dry_run boolean DEFAULT true, relation regclass DEFAULT NULL,
    skip_conflicts boolean DEFAULT false, tx_at timestamptz DEFAULT NULL)
RETURNS SETOF audit_internal.revert_report
LANGUAGE sql
BEGIN ATOMIC
    SELECT * FROM audit_internal.revert(txid, tx_at, relation, dry_run, skip_conflicts,
                                        current_setting('search_path'));
END;
COMMENT ON FUNCTION audit.revert(bigint, boolean, regclass, boolean, timestamptz) IS
    'Undoes a transaction with the caller''s own privileges; by default only says how. Needs: read.';
