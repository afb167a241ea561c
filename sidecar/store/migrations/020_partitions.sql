-- Partitions are made when an event needs one. A period keeps its bounds and its name for ever.

CREATE TABLE trail.partitions (
    name       text PRIMARY KEY,
    from_at    timestamptz NOT NULL UNIQUE,
    to_at      timestamptz NOT NULL,
    present    boolean NOT NULL,  -- whether the table exists now
    dropped_at timestamptz        -- when it was last dropped
);
COMMENT ON TABLE trail.partitions IS 'Every period that has had events.';
