-- Checks as people and the API see them.

CREATE OR REPLACE VIEW trail.check_status AS
SELECT c.name, c.kind, c.scheduled, c.description, c.source, c.tables,
       extract(epoch FROM c.every)::float8 AS every_seconds,
       CASE WHEN c.scheduled THEN coalesce(run.status, 'pending')
            WHEN newest.found_at > now() - interval '1 day' THEN 'failed'
            WHEN c.problem_at > now() - interval '1 day' THEN 'undecided'
            WHEN c.judged > 0 THEN 'passed'
            ELSE 'pending' END AS status,
       CASE WHEN c.scheduled THEN run.message
            WHEN newest.found_at > now() - interval '1 day' THEN newest.message
            WHEN c.problem_at > now() - interval '1 day' THEN c.problem
            WHEN c.judged = 0 THEN format('no change to %s has concerned it yet', c.tables[1]) END AS message,
       c.judged, c.undecided, c.violations, newest.found_at AS last_violation_at,
       run.id AS last_run_id, run.finished_at AS last_run_at, run.observed
FROM trail.checks AS c
LEFT JOIN LATERAL (SELECT * FROM trail.check_runs AS r
                   WHERE r.check_name = c.name AND r.finished_at IS NOT NULL
                   ORDER BY r.id DESC LIMIT 1) AS run ON true
LEFT JOIN LATERAL (SELECT * FROM trail.violations AS v WHERE v.check_name = c.name AND NOT v.orphaned
                   ORDER BY v.id DESC LIMIT 1) AS newest ON true
WHERE c.active;
COMMENT ON VIEW trail.check_status IS 'Every configured check, and how it stands.';

CREATE OR REPLACE FUNCTION trail.request_check_run(check_name text, requested_by text DEFAULT session_user)
RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
    wanted text := request_check_run.check_name;
    is_scheduled boolean := (SELECT scheduled FROM trail.checks WHERE name = wanted AND active);
    run bigint;
BEGIN
    IF is_scheduled IS NULL THEN
        RAISE undefined_object USING MESSAGE = format('there is no check named "%s"', wanted);
    ELSIF NOT is_scheduled THEN
        RAISE wrong_object_type USING
            MESSAGE = format('check "%s" judges each change as it arrives, and has no runs', wanted);
    END IF;
    INSERT INTO trail.check_runs AS r (check_name, requested_by)
    VALUES (wanted, request_check_run.requested_by)
    ON CONFLICT (check_name) WHERE status = 'queued'
        DO UPDATE SET requested_by = coalesce(r.requested_by, excluded.requested_by)
    RETURNING id INTO run;
    RETURN run;
END
$$;
COMMENT ON FUNCTION trail.request_check_run(text, text) IS
    'Queues a run of a scheduled check, or joins the one that is queued, and returns its id.';
