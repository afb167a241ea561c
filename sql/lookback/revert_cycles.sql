-- Steps that no order of statements can do, as when rows of two tables refer to each other. Foreign
-- keys are checked when a statement ends, so such steps are done in one statement with several parts.

-- The steps of one kind in one table. `step` is the first, with the columns of them all.
CREATE TYPE audit_internal.statement_part AS (
    step       audit_internal.revert_step,
    source_sql text,  -- the slice of $1 that holds them
    steps      bigint
);

-- Deletes come first and inserts last, so that unique values are free when they are needed.
CREATE FUNCTION audit_internal.split_into_parts(INOUT steps audit_internal.revert_step[],
    OUT parts audit_internal.statement_part[])
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    run audit_internal.revert_step[];
    step audit_internal.revert_step;
    ordered audit_internal.revert_step[] := '{}';
BEGIN
    FOR run IN
        SELECT array_agg(s ORDER BY s.seq DESC) FROM unnest(steps) AS s
        GROUP BY s.op, s.relid, CASE s.op WHEN 'insert' THEN s.columns END
        ORDER BY array_position('{delete,move,update,insert}', s.op), max(s.seq) DESC
    LOOP
        step := run[1];
        step.columns := audit_internal.columns_in(run);
        CONTINUE WHEN step.op IN ('move', 'update') AND step.columns = '{}';
        parts := parts || (step, format('$1[%s:%s]', cardinality(ordered) + 1, cardinality(ordered) + cardinality(run)),
                           cardinality(run))::audit_internal.statement_part;
        ordered := ordered || run;
    END LOOP;
    steps := ordered;
END
$$;
COMMENT ON FUNCTION audit_internal.split_into_parts(audit_internal.revert_step[]) IS
    'Groups steps for one statement. Needs: read.';

-- A FROM list with the part's steps as s and, unless they insert, their rows as t.
CREATE FUNCTION audit_internal.part_rows_sql(part audit_internal.statement_part) RETURNS text
LANGUAGE sql STABLE
RETURN (
    SELECT CASE WHEN s.op = 'insert' THEN rows_sql
                WHEN key = '{}' THEN format('(%s) AS t, (SELECT %s::bigint AS chain) AS s',
                    audit_internal.keyless_target_sql(s.relid, s.columns, part.source_sql), s.chain)
                ELSE format('%s AS t JOIN %s ON %s', audit_internal.from_sql(s.relid), rows_sql,
                            audit_internal.same_key_sql(s.relid, key, 't', '(s.k)')) END
    FROM (SELECT (part.step).*) AS s (seq, later_seq, chain, turn, relid, op, step_key),
         audit_internal.key_of(s.relid) AS key, audit_internal.steps_sql(s.relid, part.source_sql) AS rows_sql);
COMMENT ON FUNCTION audit_internal.part_rows_sql(audit_internal.statement_part) IS
    'The rows of one part of a statement. Needs: read.';

-- WITH queries about one end of a foreign key, whose columns they call k1, k2 and so on: the rows
-- that the parts change, as they are before and after, and the other rows.
CREATE FUNCTION audit_internal.reference_end_sql(label text, relid oid, numbers smallint[],
    parts audit_internal.statement_part[], OUT definitions text, OUT is_readable boolean)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    members oid[] := audit_internal.members_of(relid);
    names text[];
    aliases text;
    nothing text;
    before_sql text;
    after_sql text;
BEGIN
    SELECT array_agg(a.attname::text ORDER BY n.place), string_agg('k' || n.place, ', ' ORDER BY n.place),
           string_agg('NULL::' || format_type(a.atttypid, a.atttypmod), ', ' ORDER BY n.place) || ' WHERE false'
    INTO names, aliases, nothing
    FROM unnest(numbers) WITH ORDINALITY AS n (number, place)
    JOIN pg_attribute AS a ON a.attrelid = relid AND a.attnum = n.number;
    is_readable := has_table_privilege(relid, 'SELECT') AND NOT row_security_active(relid)
        AND has_schema_privilege((SELECT relnamespace FROM pg_class WHERE oid = relid), 'USAGE');

    SELECT string_agg(format(
               'SELECT s.chain, t.tableoid, t.ctid, %L::boolean, %s FROM %s
                WHERE t.tableoid OPERATOR(pg_catalog.=) ANY (%L::pg_catalog.oid[])', (p.step).op = 'delete',
               audit_internal.columns_sql('t', names), audit_internal.part_rows_sql(p), members), ' UNION ALL ')
               FILTER (WHERE (p.step).op <> 'insert'),
           string_agg(format('SELECT s.chain, %s FROM %s',
               CASE (p.step).op WHEN 'insert' THEN audit_internal.columns_sql('(s.v)', names)
                   ELSE (SELECT string_agg(audit_internal.new_value_sql(name), ', ') FROM unnest(names) AS name) END,
               audit_internal.part_rows_sql(p)), ' UNION ALL ')
               -- Which partition a row will go to is not known, so a key of just one is left to the server.
               FILTER (WHERE (p.step).op <> 'delete' AND (label = 'parents' OR (p.step).relid = ANY (members)))
    INTO before_sql, after_sql FROM unnest(parts) AS p
    WHERE members && audit_internal.members_of((p.step).relid);

    definitions := format(
        '%1$s_before (chain, relid, place, is_deleted, %2$s) AS MATERIALIZED (%3$s),
         %1$s_after (chain, %2$s) AS MATERIALIZED (%4$s),
         %1$s_untouched (%2$s) AS NOT MATERIALIZED (%5$s)', label, aliases,
        coalesce(before_sql, 'SELECT 0::bigint, 0::pg_catalog.oid, NULL::pg_catalog.tid, false, ' || nothing),
        coalesce(after_sql, 'SELECT 0::bigint, ' || nothing),
        CASE WHEN NOT is_readable THEN 'SELECT ' || nothing ELSE format(
            'SELECT %s FROM %s AS t WHERE NOT EXISTS (
                 SELECT FROM %s_before AS b
                 WHERE b.relid OPERATOR(pg_catalog.=) t.tableoid AND b.place OPERATOR(pg_catalog.=) t.ctid)',
            audit_internal.columns_sql('t', names), audit_internal.from_sql(relid), label) END);
END
$$;
COMMENT ON FUNCTION audit_internal.reference_end_sql(text, oid, smallint[], audit_internal.statement_part[]) IS
    'The rows at one end of a foreign key, before and after a statement. Needs: read.';

-- A query for the rows to which a foreign key would object even so: those that would refer to
-- nothing, and those whose key other rows still need. That keeps its actions from other rows too.
CREATE FUNCTION audit_internal.unsupported_rows_sql(constraint_oid oid, parts audit_internal.statement_part[])
RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    k pg_constraint := (SELECT c FROM pg_constraint AS c WHERE c.oid = constraint_oid);
    parents record := audit_internal.reference_end_sql('parents', k.confrelid, k.confkey, parts);
    children record := audit_internal.reference_end_sql('children', k.conrelid, k.conkey, parts);
    names text[];
    refers text;
BEGIN
    SELECT array_agg('k' || pair.place),
           string_agg(format('p.k%1$s OPERATOR(%2$s.%3$s) c.k%1$s', pair.place, o.oprnamespace::regnamespace,
                             o.oprname), ' AND ')
    INTO names, refers
    FROM unnest(k.conpfeqop) WITH ORDINALITY AS pair (operator, place) JOIN pg_operator AS o ON o.oid = pair.operator;
    RETURN format($query$
        WITH %1$s, %2$s,
        removed AS MATERIALIZED (
            SELECT p.*, CASE WHEN is_deleted THEN %7$L ELSE %8$L END::pg_catalog.text AS action
            FROM parents_before AS p WHERE NOT EXISTS (
                SELECT FROM parents_after AS kept WHERE %4$s OPERATOR(pg_catalog.=) %5$s
                    AND CASE WHEN is_deleted THEN %7$L OPERATOR(pg_catalog.=) 'a'::pg_catalog.text
                             ELSE kept.chain OPERATOR(pg_catalog.=) p.chain END))
        SELECT pg_catalog.array_agg(chain) FROM (
            SELECT c.chain FROM children_after AS c JOIN removed AS p ON %3$s
            UNION SELECT c.chain FROM children_after AS c
            WHERE %9$L AND ROW(%6$s) IS NOT NULL AND NOT EXISTS (SELECT FROM parents_untouched AS p WHERE %3$s)
                AND NOT EXISTS (SELECT FROM parents_after AS p WHERE %3$s)
            UNION SELECT p.chain FROM removed AS p
            WHERE (is_deleted OR action OPERATOR(pg_catalog.<>) 'c')
                AND CASE WHEN %10$L THEN false ELSE action OPERATOR(pg_catalog.=) ANY ('{c,n,d}') END
            UNION SELECT p.chain FROM removed AS p
            WHERE (is_deleted OR action OPERATOR(pg_catalog.<>) 'c')
                AND EXISTS (SELECT FROM children_untouched AS c WHERE %3$s)) AS unsupported
        $query$, parents.definitions, children.definitions, refers,
        audit_internal.identity_sql('kept', names), audit_internal.identity_sql('p', names),
        audit_internal.columns_sql('c', names), k.confdeltype, k.confupdtype,
        parents.is_readable, children.is_readable);
END
$$;
COMMENT ON FUNCTION audit_internal.unsupported_rows_sql(oid, audit_internal.statement_part[]) IS
    'A query for the rows that a foreign key keeps out of a statement. Needs: read.';

CREATE FUNCTION audit_internal.foreign_keys_of(steps audit_internal.revert_step[]) RETURNS oid[]
LANGUAGE sql STABLE
RETURN ARRAY(
    SELECT DISTINCT k.oid FROM (SELECT DISTINCT relid FROM unnest(steps)) AS s, pg_constraint AS k
    WHERE k.contype = 'f' AND k.conparentid = 0 AND ARRAY[k.conrelid, k.confrelid]
        && (audit_internal.members_of(s.relid) || ARRAY(SELECT pg_partition_ancestors(s.relid)::oid)));
COMMENT ON FUNCTION audit_internal.foreign_keys_of(audit_internal.revert_step[]) IS
    'The foreign keys from and to the tables of some steps. Needs: read.';

-- The most of these steps that satisfy the foreign keys when they are done together.
CREATE FUNCTION audit_internal.supported_steps(steps audit_internal.revert_step[], caller_path text)
RETURNS audit_internal.revert_step[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 AS $$
DECLARE
    statement record;
    foreign_key oid;
    query text;
    chains bigint[];
BEGIN
    <<rounds>>
    WHILE cardinality(steps) > 0 LOOP
        statement := audit_internal.split_into_parts(steps);
        FOREACH foreign_key IN ARRAY audit_internal.foreign_keys_of(steps) LOOP
            query := audit_internal.unsupported_rows_sql(foreign_key, statement.parts);
            PERFORM set_config('search_path', caller_path, true);
            EXECUTE query INTO chains USING statement.steps;
            PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
            IF chains IS NOT NULL THEN
                steps := ARRAY(SELECT s FROM unnest(steps) AS s WHERE s.chain NOT IN (SELECT unnest(chains)));
                CONTINUE rounds;
            END IF;
        END LOOP;
        EXIT;
    END LOOP;
    RETURN steps;
END
$$;
COMMENT ON FUNCTION audit_internal.supported_steps(audit_internal.revert_step[], text) IS
    'Leaves out the steps to which foreign keys object. Needs: read.';

-- Does all the steps in one statement, or none and says why. Each row has at most one step.
CREATE FUNCTION audit_internal.attempt_together(steps audit_internal.revert_step[], caller_path text,
    OUT failure text, OUT failure_code text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    statement record := audit_internal.split_into_parts(steps);
    query text := (
        -- Counting the parts' rows also runs the parts in their order.
        SELECT 'WITH ' || string_agg(format('part_%s AS (%s RETURNING 1)', p.place, audit_internal.statement_sql(
                   p.step, audit_internal.same_key_sql((p.step).relid, key, 't', '(s.k)'),
                   CASE key WHEN '{}' THEN audit_internal.keyless_target_sql(
                       (p.step).relid, (p.step).columns, p.source_sql) END, p.source_sql)), ', ' ORDER BY p.place)
               || format(' SELECT WHERE ARRAY[%s] OPERATOR(pg_catalog.=) %L',
                         string_agg(format('(SELECT pg_catalog.count(*) FROM part_%s)', p.place), ', ' ORDER BY p.place),
                         array_agg(p.steps ORDER BY p.place))
        FROM unnest(statement.parts) WITH ORDINALITY AS p (step, source_sql, steps, place),
             audit_internal.key_of((p.step).relid) AS key);
BEGIN
    IF query IS NOT NULL AND audit_internal.count_as_caller(caller_path, query, statement.steps) = 0 THEN
        RAISE integrity_constraint_violation USING
            MESSAGE = 'a row is missing, or a policy or trigger keeps it as it is';
    END IF;
-- A trigger may change a row of another part, and a table with rules cannot be a part at all.
EXCEPTION WHEN integrity_constraint_violation OR raise_exception OR triggered_data_change_violation
    OR feature_not_supported THEN
    failure := SQLERRM;
    failure_code := SQLSTATE;
END
$$;
COMMENT ON FUNCTION audit_internal.attempt_together(audit_internal.revert_step[], text) IS
    'Tries steps in one statement. Needs: read.';

-- One step for all that is left to do to a row, past values in between that may refer to nothing.
CREATE FUNCTION audit_internal.merged_steps(steps audit_internal.revert_step[])
RETURNS audit_internal.revert_step[]
LANGUAGE sql STABLE
RETURN ARRAY(
    WITH by_row AS (
        SELECT array_agg(s ORDER BY s.seq DESC) AS steps, array_agg(s.op) AS ops,
               audit_internal.keep_last(s.patch ORDER BY s.seq DESC) AS patch
        FROM unnest(steps) AS s GROUP BY s.chain HAVING max(s.turn) > 1)
    SELECT (first.seq, first.later_seq, first.chain, first.turn, first.relid, merged.op, first.key, r.patch,
            CASE merged.op WHEN 'delete' THEN r.steps[cardinality(r.steps)].columns
                           ELSE audit_internal.columns_in(r.steps) END, NULL::text)::audit_internal.revert_step
    FROM by_row AS r, unnest(r.steps[:1]) AS first, LATERAL (
        SELECT op FROM unnest('{delete,insert,move,update}'::text[]) AS op WHERE op = ANY (r.ops) LIMIT 1) AS merged
    UNION ALL
    SELECT s FROM unnest(steps) AS s
    WHERE s.chain NOT IN (SELECT r.steps[1].chain FROM by_row AS r));
COMMENT ON FUNCTION audit_internal.merged_steps(audit_internal.revert_step[]) IS
    'The steps of each row as one. Needs: read.';

-- Does what can be done of the waiting runs in one statement, and returns the rest. It tries the next
-- step of each row that a foreign key has stopped, then all steps of those rows, then those of all rows.
CREATE FUNCTION audit_internal.break_cycle(waiting audit_internal.revert_run[], caller_path text)
RETURNS audit_internal.revert_run[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    pending audit_internal.revert_step[] := ARRAY(SELECT unnest(w.steps) FROM unnest(waiting) AS w);
    stopped audit_internal.revert_step[] := ARRAY(
        SELECT s FROM unnest(waiting) AS w, unnest(w.steps) AS s
        WHERE w.failure_code IN ('23503', '23001')
            AND (s.later_seq IN (SELECT seq FROM unnest(pending))) IS NOT TRUE);
    choice text;
    chosen audit_internal.revert_step[];
    tried audit_internal.revert_step[];
    outcome record;
BEGIN
    IF cardinality(stopped) = 0 OR stopped[1].op = 'settle' THEN
        RETURN waiting;
    END IF;
    FOREACH choice IN ARRAY '{next steps,stopped rows,all rows}'::text[] LOOP
        chosen := CASE choice WHEN 'next steps' THEN stopped ELSE audit_internal.merged_steps(ARRAY(
            SELECT s FROM unnest(pending) AS s
            WHERE choice = 'all rows' OR s.chain IN (SELECT chain FROM unnest(stopped)))) END;
        CONTINUE WHEN chosen = tried;
        tried := chosen;
        chosen := audit_internal.supported_steps(chosen, caller_path);
        CONTINUE WHEN cardinality(chosen) = 0;
        outcome := audit_internal.attempt_together(chosen, caller_path);
        IF outcome.failure IS NULL THEN
            RETURN ARRAY(
                SELECT (array_agg(s ORDER BY s.seq DESC), w.failure, w.failure_code)::audit_internal.revert_run
                FROM unnest(waiting) WITH ORDINALITY AS w, unnest(w.steps) AS s
                WHERE CASE choice WHEN 'next steps' THEN (s.seq, s.op) NOT IN (SELECT seq, op FROM unnest(chosen))
                                  ELSE s.chain NOT IN (SELECT chain FROM unnest(chosen)) END
                GROUP BY w.ordinality, w.failure, w.failure_code ORDER BY w.ordinality);
        ELSIF choice = 'next steps' AND outcome.failure_code NOT IN ('23503', '23001') THEN
            waiting := ARRAY(
                SELECT (w.steps, CASE WHEN w.steps[1].chain NOT IN (SELECT chain FROM unnest(chosen)) THEN w.failure
                        ELSE 'rows that refer to each other must be reverted in one statement, which failed: '
                             || outcome.failure END, w.failure_code)::audit_internal.revert_run
                FROM unnest(waiting) AS w);
        END IF;
    END LOOP;
    RETURN waiting;
END
$$;
COMMENT ON FUNCTION audit_internal.break_cycle(audit_internal.revert_run[], text) IS
    'Does waiting steps that need each other. Needs: read.';

-- Breaks cycles for as long as that helps, and tries what has waited behind each.
CREATE FUNCTION audit_internal.break_cycles(waiting audit_internal.revert_run[], caller_path text)
RETURNS audit_internal.revert_run[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    count_before bigint;
BEGIN
    WHILE cardinality(waiting) > 0 LOOP
        count_before := audit_internal.step_count(waiting);
        waiting := audit_internal.break_cycle(waiting, caller_path);
        EXIT WHEN audit_internal.step_count(waiting) IN (0, count_before);
        waiting := audit_internal.retry(waiting, caller_path, waiting[1].steps[1].relid);
    END LOOP;
    RETURN waiting;
END
$$;
COMMENT ON FUNCTION audit_internal.break_cycles(audit_internal.revert_run[], text) IS
    'Does all waiting steps that need each other. Needs: read.';
