-- Finds the events of one row, through changes of its key's value. Runs with the reader's rights.

CREATE TYPE audit_internal.trail_step AS (
    seq         bigint,
    row_locator bigint,
    op          "char",
    came_from   text,  -- the identity of the key that the row had before, if that was another
    went_to     text
);

-- The events under one key, between two seqs that are themselves left out.
CREATE FUNCTION audit_internal.steps_under(table_id bigint, identity text, after_seq bigint,
    before_seq bigint) RETURNS SETOF audit_internal.trail_step
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    locator bigint := audit_internal.row_locator(table_id, identity);
BEGIN
    RETURN QUERY
    SELECT o.seq, o.row_locator, o.op, nullif(audit_internal.key_identity(o.old_key), identity),
           nullif(audit_internal.key_identity(o.key), identity)
    FROM audit_internal.events_at(ARRAY[locator], locator) AS o
    WHERE o.table_id = steps_under.table_id AND o.seq > after_seq AND o.seq < before_seq
        AND identity IN (audit_internal.key_identity(o.key), audit_internal.key_identity(o.old_key));
END
$$;
COMMENT ON FUNCTION audit_internal.steps_under(bigint, text, bigint, bigint) IS
    'The events under one key. Needs: read.';

-- From a change of key back to the row's insert, or on to its delete. Other rows may have had the
-- same keys at other times.
CREATE FUNCTION audit_internal.steps_beyond(table_id bigint, change audit_internal.trail_step,
    after_seq bigint, before_seq bigint) RETURNS SETOF audit_internal.trail_step
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    goes_back boolean := change.came_from IS NOT NULL;
    identity text := coalesce(change.came_from, change.went_to);
    step audit_internal.trail_step;
    begins boolean;
    ends boolean;
BEGIN
    <<keys>>
    LOOP
        FOR step IN
            SELECT * FROM audit_internal.steps_under(table_id, identity,
                CASE WHEN goes_back THEN after_seq ELSE change.seq END,
                CASE WHEN goes_back THEN change.seq ELSE before_seq END) AS s
            ORDER BY CASE WHEN goes_back THEN -s.seq ELSE s.seq END
        LOOP
            begins := step.op = 'i' OR step.came_from IS NOT NULL;
            ends := step.op = 'd' OR step.went_to IS NOT NULL;
            EXIT keys WHEN CASE WHEN goes_back THEN ends ELSE begins END;
            RETURN NEXT step;
            IF begins OR ends THEN
                change := step;
                identity := coalesce(step.came_from, step.went_to);
                EXIT keys WHEN identity IS NULL;
                CONTINUE keys;
            END IF;
        END LOOP;
        EXIT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION audit_internal.steps_beyond(bigint, audit_internal.trail_step, bigint, bigint) IS
    'The events of a row under its other keys. Needs: read.';

-- All that happened under the key, where those rows came from, and where the last one went.
CREATE FUNCTION audit_internal.row_trail(table_id bigint, identity text, after_seq bigint,
    before_seq bigint) RETURNS audit_internal.trail_step[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(
        WITH own AS (SELECT s FROM audit_internal.steps_under(table_id, identity, after_seq,
                                                              before_seq) AS s)
        SELECT s FROM own
        UNION
        SELECT b FROM own, audit_internal.steps_beyond(table_id, s, after_seq, before_seq) AS b
        WHERE (s).came_from IS NOT NULL
            OR ((s).went_to IS NOT NULL AND (s).seq = (SELECT max((s).seq) FROM own))
        ORDER BY 1);
END
$$;
COMMENT ON FUNCTION audit_internal.row_trail(bigint, text, bigint, bigint) IS
    'The events of a row while its table had one key. Needs: read.';
