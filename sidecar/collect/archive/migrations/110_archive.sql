-- What has been archived, and what retention may drop.

CREATE TABLE trail.archive_files (
    file            text PRIMARY KEY,
    kind            text NOT NULL,
    number          bigint NOT NULL,  -- the order of event files
    manifest_sha256 text NOT NULL,
    bytes           bigint NOT NULL,
    lines           bigint NOT NULL,
    first_at        timestamptz NOT NULL,
    last_at         timestamptz NOT NULL,
    adopted         boolean NOT NULL,  -- found in the archive, not recorded as it was written
    recorded_at     timestamptz NOT NULL DEFAULT now()
);
COMMENT ON TABLE trail.archive_files IS 'The files that the archive should hold.';

-- Each period's events are archived up to a revision.
CREATE TABLE trail.archive_periods (
    name     text PRIMARY KEY,
    revision bigint NOT NULL
);

-- The log files that need no archiving again.
CREATE TABLE trail.archive_logs (
    name     text,
    identity text,
    file     text NOT NULL REFERENCES trail.archive_files ON DELETE CASCADE,
    PRIMARY KEY (name, identity)
);

CREATE TABLE trail.retention_holds (
    from_at timestamptz NOT NULL,
    to_at   timestamptz NOT NULL,
    until   timestamptz NOT NULL
);
COMMENT ON TABLE trail.retention_holds IS 'Retention drops no period that overlaps one of these.';
