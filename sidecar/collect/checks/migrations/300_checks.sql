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
