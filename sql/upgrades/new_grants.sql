-- A role that was given a level by an earlier release gets what has since been added to that level:
-- after an update, and while a dump is restored.

-- A role from which a part of the API has been revoked by hand gets only the new inner parts, on which
-- the rest of its API runs.
CREATE FUNCTION audit_internal.grant_new_objects() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    due record;
BEGIN
    FOR due IN
        WITH own AS MATERIALIZED (
            SELECT o.kind, o.identity, o.levels, r.levels AS released_levels,
                   starts_with(o.identity, 'audit_internal') AS is_inner,
                   ARRAY(SELECT a.grantee FROM aclexplode(o.privileges) AS a
                         WHERE a.grantee NOT IN (0, a.grantor)
                             AND a.privilege_type IN ('SELECT', 'USAGE', 'EXECUTE')) AS grantees
            FROM audit_internal.own_objects AS o LEFT JOIN audit_internal.released_grants AS r USING (identity)
        ), holders AS (
            SELECT g.role, level, bool_and(g.role = ANY (o.grantees)) AS holds_all
            FROM (SELECT DISTINCT unnest(grantees) FROM own) AS g (role), own AS o,
                 unnest(o.released_levels) AS level
            GROUP BY 1, 2
            HAVING bool_and(g.role = ANY (o.grantees))
                OR (bool_and(g.role = ANY (o.grantees)) FILTER (WHERE o.is_inner)
                    -- Or they may all have come with another level.
                    AND bool_or(o.is_inner AND o.released_levels = ARRAY[level]))
        )
        SELECT DISTINCT o.kind, o.identity, h.role FROM holders AS h JOIN own AS o ON h.level = ANY (o.levels)
        WHERE h.level <> ALL (coalesce(o.released_levels, '{}')) AND h.role <> ALL (o.grantees)
            AND (h.holds_all OR o.is_inner)
    LOOP
        PERFORM audit_internal.grant_use(due.kind, due.identity, due.role::regrole::text);
    END LOOP;
END
$$;

-- The update script cannot make these grants itself: PostgreSQL would take them for part of the
-- extension, and leave them out of dumps. Turning check_function_bodies on keeps them from coming
-- back here.
CREATE FUNCTION audit_internal.on_grant() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    bodies_are_checked CONSTANT text := current_setting('check_function_bodies');
BEGIN
    IF current_setting('is_superuser') = 'off' THEN
        RETURN;
    ELSIF tg_tag = 'ALTER EXTENSION' THEN
        IF coalesce(current_setting('tupletrail.members_before_update', true), '') = '' THEN
            RETURN;
        END IF;
        PERFORM set_config('tupletrail.members_before_update', '', true);
    -- A restore turns the check off. Event triggers are not told what a GRANT names.
    ELSIF bodies_are_checked = 'on' OR current_query() !~ 'GRANT [A-Z, ]+ ON [A-Z]+ "?audit(_internal)?[". ]' THEN
        RETURN;
    ELSIF tg_event = 'ddl_command_start' THEN
        -- The jobs of a parallel restore take turns, so that the last one sees the grants of all.
        PERFORM pg_advisory_xact_lock(1953788979, 0);
        RETURN;
    END IF;
    PERFORM set_config('check_function_bodies', 'on', true);
    PERFORM audit_internal.grant_new_objects();
    PERFORM set_config('check_function_bodies', bodies_are_checked, true);
END
$$;
