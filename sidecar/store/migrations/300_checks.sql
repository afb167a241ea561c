-- Data-quality checks, their runs and what they found. The collector fills these tables.

CREATE TABLE trail.checks (
    name            text PRIMARY KEY,
    kind            text NOT NULL,
    scheduled       boolean NOT NULL,
    description     text NOT NULL,
    source          text,             -- null for every source
    tables          text[] NOT NULL,  -- as schema.table; empty if it may read any
    every           interval,
    keep            integer NOT NULL DEFAULT 10000,
    definition      text NOT NULL DEFAULT '',       -- differs when it tests something else
    active          boolean NOT NULL DEFAULT true,  -- whether the configuration still has it
    retired_at      timestamptz,
    revision        bigint NOT NULL DEFAULT 0,      -- how far it has read trail.events
    judged          bigint NOT NULL DEFAULT 0,      -- changes that passed or failed
    undecided       bigint NOT NULL DEFAULT 0,      -- changes that hid a value it needs
    problem         text,                           -- why it last could not decide
    problem_at      timestamptz,
    due_at          timestamptz NOT NULL DEFAULT now(),
    errors          integer NOT NULL DEFAULT 0,     -- runs in a row that could not decide
    error_announced boolean NOT NULL DEFAULT false,
    violations      bigint NOT NULL DEFAULT 0,      -- ever found, kept or not, without repeats
    announced       bigint NOT NULL DEFAULT 0,      -- how many of them the webhook has been told of
    announced_id    bigint NOT NULL DEFAULT 0,
    announced_at    timestamptz
);

CREATE TABLE trail.check_runs (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    check_name   text NOT NULL REFERENCES trail.checks ON DELETE CASCADE,
    status       text NOT NULL DEFAULT 'queued'
        CHECK (status IN ('queued', 'running', 'passed', 'failed', 'error')),
    requested_by text,  -- null if the schedule started it
    requested_at timestamptz NOT NULL DEFAULT now(),
    started_at   timestamptz,
    finished_at  timestamptz,
    observed     text,  -- the count, sum or other value that was measured
    violations   bigint,
    message      text
);
CREATE INDEX ON trail.check_runs (check_name, id);
CREATE UNIQUE INDEX ON trail.check_runs (check_name) WHERE status = 'queued';
COMMENT ON TABLE trail.check_runs IS 'The recent runs of scheduled checks.';

CREATE TABLE trail.violations (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    check_name  text NOT NULL REFERENCES trail.checks ON DELETE CASCADE,
    run_id      bigint REFERENCES trail.check_runs ON DELETE CASCADE,
    found_at    timestamptz NOT NULL DEFAULT now(),
    message     text NOT NULL,
    detail      jsonb NOT NULL,
    identity    bigint,                          -- the same in each run that finds it
    repeated    boolean NOT NULL DEFAULT false,  -- whether the run before found it too
    -- The rest is from the event that caused it, if there is one.
    event_id    uuid,
    event_at    timestamptz,
    source      text,
    schema_name text,
    table_name  text,
    op          text,
    key         jsonb,
    txid        bigint,
    login       text,
    actor       text,
    orphaned    boolean NOT NULL DEFAULT false
);
CREATE INDEX ON trail.violations (check_name, id);
CREATE INDEX ON trail.violations (run_id) WHERE run_id IS NOT NULL;
CREATE UNIQUE INDEX ON trail.violations (event_id, check_name) WHERE run_id IS NULL;
COMMENT ON TABLE trail.violations IS 'The recent violations of checks, with who caused them.';

CREATE VIEW trail.check_status AS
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

CREATE FUNCTION trail.request_check_run(check_name text, requested_by text DEFAULT session_user)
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
