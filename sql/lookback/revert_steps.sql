-- Carries out runs: steps of one kind on different rows of one table, each as one statement. Foreign
-- keys may object, since a cascade's events follow its cause: such a run waits until it can be done.

CREATE TYPE audit_internal.revert_run AS (
    steps        audit_internal.revert_step[],
    failure      text,
    failure_code text   -- its SQLSTATE
);

-- The application's triggers may rely on the caller's search_path. The SET clause only undoes ours.
CREATE FUNCTION audit_internal.count_as_caller(caller_path text, query text,
    steps audit_internal.revert_step[], OUT counted bigint)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 AS $$
BEGIN
    PERFORM pg_catalog.set_config('search_path', caller_path, true);
    EXECUTE query USING steps;
    GET DIAGNOSTICS counted = ROW_COUNT;
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
END
$$;
COMMENT ON FUNCTION audit_internal.count_as_caller(text, text, audit_internal.revert_step[]) IS
    'Runs a statement of audit.revert. Needs: read.';

-- The steps of the array `source_sql` as rows: k finds the row, and v has its values.
CREATE FUNCTION audit_internal.steps_sql(relid oid, source_sql text) RETURNS text
LANGUAGE sql STABLE
RETURN format('(SELECT chain, patch, audit_internal.patched(NULL::%1$s, key) AS k,
                       audit_internal.patched(NULL::%1$s, patch) AS v,
                       audit_internal.patched(NULL::%1$s, key OPERATOR(pg_catalog.||) patch) AS moved_k
                FROM pg_catalog.unnest(%2$s) OFFSET 0) AS s', relid::regclass, source_sql);
COMMENT ON FUNCTION audit_internal.steps_sql(oid, text) IS 'Some steps, typed. Needs: read.';

CREATE FUNCTION audit_internal.steps_sql(relid oid) RETURNS text
LANGUAGE sql STABLE RETURN audit_internal.steps_sql(relid, '$1');
COMMENT ON FUNCTION audit_internal.steps_sql(oid) IS 'The steps of a run, typed. Needs: read.';

CREATE FUNCTION audit_internal.columns_in(steps audit_internal.revert_step[]) RETURNS text[]
LANGUAGE sql IMMUTABLE
RETURN ARRAY(SELECT DISTINCT unnest(s.columns) FROM (SELECT columns FROM unnest(steps) GROUP BY 1) AS s);
COMMENT ON FUNCTION audit_internal.columns_in(audit_internal.revert_step[]) IS
    'The columns that any step of a run writes. Needs: read.';

-- What an update gives a column of row t; the steps of a run need not all have the same columns.
CREATE FUNCTION audit_internal.new_value_sql(name text) RETURNS text
LANGUAGE sql STABLE
RETURN format('CASE WHEN s.patch OPERATOR(pg_catalog.?) %L THEN (s.v).%1$I ELSE t.%1$I END', name);
COMMENT ON FUNCTION audit_internal.new_value_sql(text) IS 'One column of an update. Needs: read.';

CREATE FUNCTION audit_internal.differs_sql(name text) RETURNS text
LANGUAGE sql STABLE
RETURN format('(s.patch OPERATOR(pg_catalog.?) %L AND %s OPERATOR(pg_catalog.<>) %s)', name,
              audit_internal.identity_sql('t', ARRAY[name]), audit_internal.identity_sql('(s.v)', ARRAY[name]));
COMMENT ON FUNCTION audit_internal.differs_sql(text) IS
    'Whether a step would change a column. Needs: read.';

CREATE FUNCTION audit_internal.key_of(relid oid) RETURNS text[]
LANGUAGE sql STABLE
RETURN (SELECT (a.settings).key FROM audit_internal.audited_tables AS a WHERE a.relid = key_of.relid);
COMMENT ON FUNCTION audit_internal.key_of(oid) IS 'The key of an audited table. Needs: read.';

-- Whether a foreign key's action would reach a row outside the run: one that was added later, or
-- that is not audited. `target_sql` finds the run's rows.
CREATE FUNCTION audit_internal.check_cascades(step audit_internal.revert_step, target_sql text,
    steps audit_internal.revert_step[], caller_path text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    reference record;
BEGIN
    FOR reference IN
        SELECT k.conrelid, string_agg(format('target.%I OPERATOR(%s.%s) c.%I', p.attname,
                                             o.oprnamespace::regnamespace, o.oprname, c.attname), ' AND ') AS condition
        FROM pg_constraint AS k, unnest(k.confkey, k.conkey, k.conpfeqop) AS pair (parent, child, operator)
        JOIN pg_operator AS o ON o.oid = pair.operator, pg_attribute AS p, pg_attribute AS c
        WHERE k.contype = 'f' AND k.conparentid = 0
            AND k.confrelid = ANY (audit_internal.members_of(step.relid)
                                   || ARRAY(SELECT pg_partition_ancestors(step.relid)::oid))
            AND (p.attrelid, p.attnum) = (k.confrelid, pair.parent)
            AND (c.attrelid, c.attnum) = (k.conrelid, pair.child)
        GROUP BY k.oid, k.conrelid, k.confdeltype, k.confupdtype
        HAVING CASE step.op WHEN 'delete' THEN k.confdeltype IN ('c', 'n', 'd')
               ELSE k.confupdtype IN ('n', 'd') AND bool_or(p.attname = ANY (step.columns)) END
    LOOP
        IF row_security_active(reference.conrelid) THEN
            RAISE foreign_key_violation USING MESSAGE = format(
                'a foreign key could change rows of table %s that its policies hide', reference.conrelid::regclass);
        ELSIF audit_internal.count_as_caller(caller_path, format(
            'WITH target AS (%s) SELECT FROM target JOIN %s AS c ON %s
             WHERE NOT EXISTS (SELECT FROM target AS own WHERE own.tableoid OPERATOR(pg_catalog.=) c.tableoid
                               AND own.ctid OPERATOR(pg_catalog.=) c.ctid) LIMIT 1',
            target_sql, audit_internal.from_sql(reference.conrelid), reference.condition), steps) > 0 THEN
            RAISE foreign_key_violation USING MESSAGE = format(
                'a foreign key could change other rows of table %s', reference.conrelid::regclass);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION audit_internal.check_cascades(audit_internal.revert_step, text,
    audit_internal.revert_step[], text) IS 'Keeps cascades from reaching other rows. Needs: read.';

-- Of the copies of a keyless row, as many as there are steps for it.
CREATE FUNCTION audit_internal.keyless_target_sql(relid oid, known text[], source_sql text) RETURNS text
LANGUAGE sql STABLE
RETURN format(
    'SELECT t.* FROM (SELECT t.tableoid, t.ctid, t.* FROM %1$s AS t) AS t WHERE (t.tableoid, t.ctid) IN (
         SELECT a.tableoid, a.ctid
         FROM (SELECT t.tableoid, t.ctid, %2$s AS identity,
                      pg_catalog.row_number() OVER (PARTITION BY %2$s) AS copy
               FROM %1$s AS t WHERE %2$s IN (SELECT %3$s FROM %4$s)) AS a
         JOIN (SELECT %3$s AS identity, pg_catalog.row_number() OVER (PARTITION BY %3$s) AS copy
               FROM %4$s) AS b USING (identity, copy))',
    audit_internal.from_sql(relid), audit_internal.identity_sql('t', known),
    audit_internal.identity_sql('(s.k)', known), audit_internal.steps_sql(relid, source_sql));
COMMENT ON FUNCTION audit_internal.keyless_target_sql(oid, text[], text) IS
    'A query for the rows of some keyless steps. Needs: read.';

CREATE FUNCTION audit_internal.keyless_target_sql(relid oid, known text[]) RETURNS text
LANGUAGE sql STABLE RETURN audit_internal.keyless_target_sql(relid, known, '$1');
COMMENT ON FUNCTION audit_internal.keyless_target_sql(oid, text[]) IS
    'A query for the rows of a keyless run. Needs: read.';

CREATE FUNCTION audit_internal.statement_sql(step audit_internal.revert_step, found_sql text,
    keyless_target_sql text, source_sql text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source text := audit_internal.from_sql(step.relid);
    rows_sql text := audit_internal.steps_sql(step.relid, source_sql);
    c record;
BEGIN
    SELECT '(' || string_agg(quote_ident(name), ', ') || ')' AS names,
           string_agg(audit_internal.new_value_sql(name), ', ') AS new_values,
           string_agg(audit_internal.differs_sql(name), ' OR ') FILTER (WHERE step.op = 'settle') AS differs
    INTO c FROM unnest(step.columns) AS name;
    RETURN CASE
        WHEN step.op = 'insert' THEN format(
            'INSERT INTO %s %s OVERRIDING SYSTEM VALUE SELECT %s FROM %s', step.relid::regclass, c.names,
            audit_internal.columns_sql('(s.v)', step.columns), rows_sql)
        WHEN keyless_target_sql IS NOT NULL THEN format(
            'DELETE FROM %s AS d WHERE (d.tableoid, d.ctid) IN (SELECT tableoid, ctid FROM (%s) AS target)',
            source, keyless_target_sql)
        WHEN step.op = 'delete' THEN format('DELETE FROM %s AS t USING %s WHERE %s', source, rows_sql, found_sql)
        ELSE format('UPDATE %s AS t SET %s = ROW(%s) FROM %s WHERE %s AND (%s)', source, c.names, c.new_values,
                    rows_sql, found_sql, coalesce(c.differs, 'true')) END;
END
$$;
COMMENT ON FUNCTION audit_internal.statement_sql(audit_internal.revert_step, text, text, text) IS
    'The statement for some steps of one kind. Needs: read.';

CREATE FUNCTION audit_internal.statement_sql(step audit_internal.revert_step, found_sql text,
    keyless_target_sql text) RETURNS text
LANGUAGE sql STABLE RETURN audit_internal.statement_sql(step, found_sql, keyless_target_sql, '$1');
COMMENT ON FUNCTION audit_internal.statement_sql(audit_internal.revert_step, text, text) IS
    'The statement for a run. Needs: read.';

-- Raises an integrity violation if the run cannot be done, or not yet.
CREATE FUNCTION audit_internal.carry_out(steps audit_internal.revert_step[], caller_path text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    step audit_internal.revert_step := steps[1];
    key text[] := audit_internal.key_of(step.relid);
    both_sql text := format('%s AS t, %s', audit_internal.from_sql(step.relid),
                            audit_internal.steps_sql(step.relid));
    found_sql text := audit_internal.same_key_sql(step.relid, key, 't', '(s.k)');
    target_sql text := CASE key WHEN '{}' THEN audit_internal.keyless_target_sql(step.relid, step.columns)
        ELSE format('SELECT t.tableoid, t.ctid, t.* FROM %s WHERE %s', both_sql, found_sql) END;
    done bigint;
BEGIN
    IF step.op NOT IN ('insert', 'delete') THEN
        step.columns := audit_internal.columns_in(steps);
        IF step.columns = '{}' THEN
            RETURN;
        END IF;
    END IF;
    IF step.op NOT IN ('insert', 'settle') THEN
        PERFORM audit_internal.check_cascades(step, target_sql, steps, caller_path);
    END IF;
    done := audit_internal.count_as_caller(caller_path, audit_internal.statement_sql(
        step, found_sql, CASE key WHEN '{}' THEN target_sql END), steps);

    -- Fewer rows are fine where a cascade or a trigger has done the work already.
    IF done <> cardinality(steps) AND NOT (CASE
        WHEN step.op = 'delete' AND key <> '{}'
            THEN done < cardinality(steps) AND audit_internal.count_as_caller(caller_path, target_sql, steps) = 0
        WHEN step.op IN ('settle', 'move')
            THEN audit_internal.count_as_caller(caller_path, format(
                'SELECT FROM %s WHERE %s', both_sql,
                audit_internal.same_key_sql(step.relid, key, 't', '(s.moved_k)')), steps) = cardinality(steps)
        ELSE false END) THEN
        RAISE integrity_constraint_violation USING MESSAGE = format(
            'a row of table %s is missing, or a policy or trigger keeps it as it is', step.relid::regclass);
    END IF;
END
$$;
COMMENT ON FUNCTION audit_internal.carry_out(audit_internal.revert_step[], text) IS
    'Does the steps of a run. Needs: read.';

-- A trigger that keeps a time or a version has the last word. `steps` are a run of settling steps.
CREATE FUNCTION audit_internal.overridden_columns(steps audit_internal.revert_step[], caller_path text)
RETURNS text[] LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 AS $$
DECLARE
    relid oid := steps[1].relid;
    checks text := (SELECT string_agg(format('(%L, %s)', name, audit_internal.differs_sql(name)), ', ')
                    FROM unnest(audit_internal.columns_in(steps)) AS name);
    query text := format(
        'SELECT pg_catalog.array_agg(DISTINCT c.name)
         FROM %s AS t, %s, LATERAL (VALUES %s) AS c (name, differs) WHERE %s AND c.differs',
        audit_internal.from_sql(relid), audit_internal.steps_sql(relid), coalesce(checks, '(NULL, false)'),
        audit_internal.same_key_sql(relid, audit_internal.key_of(relid), 't', '(s.k)'));
    names text[];
BEGIN
    PERFORM set_config('search_path', caller_path, true);
    EXECUTE query INTO names USING steps;
    RETURN names;
END
$$;
COMMENT ON FUNCTION audit_internal.overridden_columns(audit_internal.revert_step[], text) IS
    'Names the columns that a revert could not set. Needs: read.';

-- Returns the parts of the run that failed. One statement changes rows in no set order, so a run
-- is halved when a unique index objects; `to_single_steps` halves it after any failure.
CREATE FUNCTION audit_internal.attempt(steps audit_internal.revert_step[], caller_path text,
    to_single_steps boolean) RETURNS audit_internal.revert_run[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    half integer := cardinality(steps) / 2;
BEGIN
    BEGIN
        PERFORM audit_internal.carry_out(steps, caller_path);
        RETURN '{}';
    EXCEPTION WHEN integrity_constraint_violation OR raise_exception THEN
        IF half = 0 OR NOT (to_single_steps OR SQLSTATE IN ('23505', '23P01')) THEN
            RETURN ARRAY[(steps, SQLERRM, SQLSTATE)::audit_internal.revert_run];
        END IF;
    END;
    RETURN audit_internal.attempt(steps[:half], caller_path, to_single_steps)
        || audit_internal.attempt(steps[half + 1:], caller_path, to_single_steps);
END
$$;
COMMENT ON FUNCTION audit_internal.attempt(audit_internal.revert_step[], text, boolean) IS
    'Tries a run. Needs: read.';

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
        || CASE WHEN held IS NULL THEN '{}'
                ELSE ARRAY[(held, run.failure, run.failure_code)::audit_internal.revert_run] END;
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
    tried audit_internal.revert_run[];
    run audit_internal.revert_run;
    failed audit_internal.revert_run;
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
        tried := ARRAY(SELECT w FROM unnest(waiting) AS w ORDER BY w.steps[1].seq);
        waiting := '{}';
        FOREACH run IN ARRAY tried LOOP
            FOREACH failed IN ARRAY audit_internal.attempt_in_turn(run, tried, caller_path, done_in IS NULL) LOOP
                waiting := array_append(waiting, failed);
            END LOOP;
        END LOOP;
    END LOOP;
    RETURN waiting;
END
$$;
COMMENT ON FUNCTION audit_internal.retry(audit_internal.revert_run[], text, oid) IS
    'Tries waiting runs again. Needs: read.';

-- Returns the runs that could not be done.
CREATE FUNCTION audit_internal.carry_out_all(runs audit_internal.revert_run[], caller_path text)
RETURNS audit_internal.revert_run[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    run audit_internal.revert_run;
    failed audit_internal.revert_run[];
    waiting audit_internal.revert_run[] := '{}';
    done_in oid;
    is_continued boolean;
    may_close_cycle boolean;
    count_before bigint;
BEGIN
    FOREACH run IN ARRAY runs LOOP
        -- Not between the parts of one large run.
        IF done_in IS NOT NULL AND cardinality(waiting) > 0 AND NOT is_continued THEN
            waiting := audit_internal.retry(waiting, caller_path, done_in);
        END IF;
        -- A key that should be gone by now must not be taken for that of an earlier row.
        IF may_close_cycle AND run.steps[1].op <> 'delete' AND cardinality(waiting) > 1
            AND EXISTS (SELECT FROM unnest(waiting) AS w WHERE w.steps[1].op IN ('delete', 'move')) THEN
            waiting := audit_internal.break_cycles(waiting, caller_path);
        END IF;
        failed := audit_internal.attempt_in_turn(run, waiting, caller_path, false);
        may_close_cycle := run.steps[1].op = 'delete' OR cardinality(failed) > 0;
        IF cardinality(failed) > 0 THEN
            waiting := waiting || failed;
        END IF;
        done_in := CASE WHEN audit_internal.step_count(failed) < cardinality(run.steps) THEN run.steps[1].relid END;
        is_continued := cardinality(run.steps) = audit_internal.most_steps_in_run();
    END LOOP;
    IF done_in IS NOT NULL AND cardinality(waiting) > 0 THEN
        waiting := audit_internal.retry(waiting, caller_path, done_in);
    END IF;
    -- Trying steps one by one is slow, so it comes last.
    waiting := audit_internal.break_cycles(waiting, caller_path);
    WHILE cardinality(waiting) > 0 LOOP
        waiting := audit_internal.retry(waiting, caller_path, NULL);
        count_before := audit_internal.step_count(waiting);
        waiting := audit_internal.break_cycles(waiting, caller_path);
        EXIT WHEN audit_internal.step_count(waiting) = count_before;
    END LOOP;
    RETURN waiting;
END
$$;
COMMENT ON FUNCTION audit_internal.carry_out_all(audit_internal.revert_run[], text) IS
    'Does all steps that can be done. Needs: read.';
