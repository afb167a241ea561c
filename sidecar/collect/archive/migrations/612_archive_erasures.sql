-- The erasures that the archive has, each with a digest of what its latest file says.
CREATE TABLE trail.archive_erasures (
    id     uuid,
    source text,
    digest bytea NOT NULL,
    PRIMARY KEY (id, source)
);

CREATE TABLE trail.archive_obstacles (
    id     uuid,
    source text,
    file   text,
    why    text NOT NULL,
    PRIMARY KEY (id, source, file)
);
COMMENT ON TABLE trail.archive_obstacles IS 'The files that may still have the values of an erasure.';
