INSERT INTO trail.follower_cursors SELECT 'archive', name, revision FROM trail.archive_periods;
DROP TABLE trail.archive_periods;

-- Each of an expired period's events, up to a revision, was found in a file that was read again.
CREATE TABLE trail.archive_read_backs (
    name     text PRIMARY KEY,
    revision bigint NOT NULL,
    read_at  timestamptz NOT NULL DEFAULT now()
);
