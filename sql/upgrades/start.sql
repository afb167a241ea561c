\echo Use "ALTER EXTENSION tupletrail UPDATE" to load this file. \quit

-- The start of an update script. The hand-written steps follow, then every definition.

SET LOCAL search_path = pg_catalog, pg_temp;

-- Takes every lock at once or none, so that it neither deadlocks with DDL and readers nor keeps them
-- queued behind a long one. Writers need none of these locks.
DO $$
DECLARE
    callers_timeout CONSTANT text := current_setting('lock_timeout');
    deadline CONSTANT timestamptz :=
        clock_timestamp() + coalesce(nullif(callers_timeout::interval, '0'), '1 minute');
    own record;
BEGIN
    PERFORM set_config('lock_timeout', '50ms', true);
    LOOP
        BEGIN
            FOR own IN
                SELECT c.oid::regclass AS relation, c.relkind, c.relowner::regrole AS owner
                FROM pg_extension AS e
                JOIN pg_depend AS d ON d.refclassid = e.tableoid AND d.refobjid = e.oid AND d.deptype = 'e'
                JOIN pg_class AS c ON c.tableoid = d.classid AND c.oid = d.objid
                WHERE e.extname = 'tupletrail' AND c.relkind IN ('r', 'p', 'v')
                    AND c.relname <> 'actor_sources'  -- which writers read
                ORDER BY c.oid
            LOOP
                EXECUTE format(CASE own.relkind
                    WHEN 'r' THEN 'LOCK TABLE %s IN ACCESS EXCLUSIVE MODE'
                    WHEN 'p' THEN 'LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE'
                    -- LOCK would go on to the tables under the view.
                    ELSE 'ALTER VIEW %s OWNER TO %s' END, own.relation, own.owner);
            END LOOP;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            IF clock_timestamp() > deadline THEN
                RAISE lock_not_available USING
                    MESSAGE = format('cannot update extension tupletrail: %s is in use', own.relation),
                    DETAIL = (SELECT 'It is locked by '
                                     || string_agg(DISTINCT coalesce('process ' || l.pid,
                                                                     'a prepared transaction'), ', ') || '.'
                              FROM pg_locks AS l JOIN pg_database AS d ON d.oid = l.database
                              WHERE d.datname = current_database() AND l.relation = own.relation
                                  AND l.granted AND l.pid IS DISTINCT FROM pg_backend_pid()),
                    HINT = 'Nothing has changed. Try again when that transaction or dump has ended.';
            END IF;
        END;
        PERFORM pg_sleep(0.05 + random() / 10);
    END LOOP;
    PERFORM set_config('lock_timeout', callers_timeout, true);
END
$$;

-- The event triggers must not run half-replaced functions. They and the comments are made anew.
DO $$
DECLARE
    member record;
    members oid[] := '{}';
BEGIN
    FOR member IN
        SELECT d.objid, o.type, o.identity
        FROM pg_extension AS e
        JOIN pg_depend AS d ON d.refclassid = e.tableoid AND d.refobjid = e.oid AND d.deptype = 'e'
        CROSS JOIN pg_identify_object(d.classid, d.objid, 0) AS o
        WHERE e.extname = 'tupletrail' ORDER BY o.type <> 'event trigger'
    LOOP
        members := members || member.objid;
        IF member.type = 'event trigger' THEN
            EXECUTE format('DROP EVENT TRIGGER %s', member.identity);
        ELSE
            EXECUTE format('COMMENT ON %s %s IS NULL', member.type, member.identity);
        END IF;
    END LOOP;
    PERFORM set_config('tupletrail.members_before_update', members::text, true);
END
$$;

