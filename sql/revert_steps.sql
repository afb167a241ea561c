-- Carries out a run: steps of one kind on different rows of one table, as one statement.

CREATE TYPE audit_internal.revert_run AS (steps audit_internal.revert_step[], failure text);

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

-- The steps of $1 as rows: k finds the row, and v has its values.
CREATE FUNCTION audit_internal.steps_sql(relid oid) RETURNS text
LANGUAGE sql STABLE
RETURN format('(SELECT audit_internal.patched(NULL::%1$s, key) AS k,
                       audit_internal.patched(NULL::%1$s, patch) AS v,
                       audit_internal.patched(NULL::%1$s, key OPERATOR(pg_catalog.||) patch) AS moved_k
                FROM pg_catalog.unnest($1) OFFSET 0) AS s', relid::regclass);
COMMENT ON FUNCTION audit_internal.steps_sql(oid) IS 'The steps of a run, typed. Needs: read.';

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
            AND k.confrelid = ANY (audit_internal.members_of(step.relid))
            AND (p.attrelid, p.attnum) = (k.confrelid, pair.parent)
            AND (c.attrelid, c.attnum) = (k.conrelid, pair.child)
        GROUP BY k.oid, k.conrelid, k.confdeltype, k.confupdtype
        HAVING CASE step.op WHEN 'delete' THEN k.confdeltype IN ('c', 'n', 'd')
               ELSE k.confupdtype IN ('n', 'd') AND bool_or(p.attname = ANY (step.columns)) END
    LOOP
        IF row_security_active(reference.conrelid) OR audit_internal.count_as_caller(caller_path, format(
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
CREATE FUNCTION audit_internal.keyless_target_sql(relid oid, known text[]) RETURNS text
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
    audit_internal.identity_sql('(s.k)', known), audit_internal.steps_sql(relid));
COMMENT ON FUNCTION audit_internal.keyless_target_sql(oid, text[]) IS
    'A query for the rows of a keyless run. Needs: read.';

-- Raises an integrity violation if the run cannot be done, or not yet.
CREATE FUNCTION audit_internal.carry_out(steps audit_internal.revert_step[], caller_path text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    step audit_internal.revert_step := steps[1];
    key text[] := (SELECT (a.settings).key FROM audit_internal.audited_tables AS a WHERE a.relid = step.relid);
    source text := audit_internal.from_sql(step.relid);
    rows_sql text := audit_internal.steps_sql(step.relid);
    found_sql text := audit_internal.same_key_sql(step.relid, key, 't', '(s.k)');
    target_sql text := CASE key WHEN '{}' THEN audit_internal.keyless_target_sql(step.relid, step.columns)
        ELSE format('SELECT t.tableoid, t.ctid, t.* FROM %s AS t, %s WHERE %s', source, rows_sql, found_sql) END;
    names text := (SELECT string_agg(quote_ident(name), ', ') FROM unnest(step.columns) AS name);
    new_values text := audit_internal.columns_sql('(s.v)', step.columns);
    done bigint;
BEGIN
    IF step.op IN ('delete', 'update') THEN
        PERFORM audit_internal.check_cascades(step, target_sql, steps, caller_path);
    END IF;
    IF names IS NULL AND step.op IN ('update', 'settle') THEN
        RETURN;
    END IF;
    done := audit_internal.count_as_caller(caller_path, CASE
        WHEN step.op = 'insert' THEN format('INSERT INTO %s %s OVERRIDING SYSTEM VALUE SELECT %s FROM %s',
                                            step.relid::regclass, '(' || names || ')', new_values, rows_sql)
        WHEN step.op = 'delete' AND key = '{}' THEN format(
            'DELETE FROM %s AS d WHERE (d.tableoid, d.ctid) IN (SELECT tableoid, ctid FROM (%s) AS target)',
            source, target_sql)
        WHEN step.op = 'delete' THEN format('DELETE FROM %s AS t USING %s WHERE %s', source, rows_sql, found_sql)
        ELSE format('UPDATE %s AS t SET (%s) = ROW(%s) FROM %s WHERE %s', source, names, new_values, rows_sql, found_sql)
             || CASE step.op WHEN 'settle' THEN format(' AND %s OPERATOR(pg_catalog.<>) %s',
                                                       audit_internal.identity_sql('t', step.columns),
                                                       audit_internal.identity_sql('(s.v)', step.columns))
                             ELSE '' END
    END, steps);

    -- Fewer rows are fine where a cascade or a trigger has done the work already.
    IF done <> cardinality(steps) AND NOT (CASE
        WHEN step.op = 'delete' AND key <> '{}'
            THEN audit_internal.count_as_caller(caller_path, target_sql, steps) = 0
        WHEN step.op = 'settle' OR (step.op = 'update' AND step.columns && key)
            THEN audit_internal.count_as_caller(caller_path, format(
                'SELECT FROM %s AS t, %s WHERE %s', source, rows_sql,
                audit_internal.same_key_sql(step.relid, key, 't', '(s.moved_k)')), steps) = cardinality(steps)
        ELSE false END) THEN
        RAISE integrity_constraint_violation USING MESSAGE = format(
            'a row of table %s is missing, or a policy or trigger keeps it as it is', step.relid::regclass);
    END IF;
END
$$;
COMMENT ON FUNCTION audit_internal.carry_out(audit_internal.revert_step[], text) IS
    'Does the steps of a run. Needs: read.';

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
    EXCEPTION WHEN integrity_constraint_violation THEN
        IF half = 0 OR NOT (to_single_steps OR SQLSTATE IN ('23505', '23P01')) THEN
            RETURN ARRAY[(steps, SQLERRM)::audit_internal.revert_run];
        END IF;
    END;
    RETURN audit_internal.attempt(steps[:half], caller_path, to_single_steps)
        || audit_internal.attempt(steps[half + 1:], caller_path, to_single_steps);
END
$$;
COMMENT ON FUNCTION audit_internal.attempt(audit_internal.revert_step[], text, boolean) IS
    'Tries a run. Needs: read.';
