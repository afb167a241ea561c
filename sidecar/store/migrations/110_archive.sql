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

CREATE FUNCTION trail.is_held(period_from timestamptz, period_to timestamptz) RETURNS boolean
LANGUAGE sql STABLE RETURN EXISTS (
    SELECT FROM trail.retention_holds
    WHERE from_at < period_to AND to_at > period_from AND until > now());

-- As trail.drop_partition, and has the search index follow.
CREATE FUNCTION trail.expire(partition_name text, up_to bigint) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    period trail.partitions;
BEGIN
    LOCK TABLE trail.retention_holds IN SHARE MODE;
    SELECT * INTO STRICT period FROM trail.partitions WHERE name = partition_name;
    IF trail.is_held(period.from_at, period.to_at) THEN
        RETURN false;
    ELSIF NOT trail.drop_partition(partition_name, up_to) THEN
        RETURN false;
    END IF;
    INSERT INTO trail.search_expiries
    SELECT period.from_at, period.to_at, up_to WHERE EXISTS (SELECT FROM trail.search_indexes)
    ON CONFLICT DO NOTHING;
    RETURN true;
END
$$;
