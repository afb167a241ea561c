-- Every follower keeps its place in one table.

CREATE TABLE trail.followers (
    name            text PRIMARY KEY,
    reads_by_period boolean NOT NULL,
    is_configured   boolean NOT NULL DEFAULT false  -- in the elected collector's file
);
COMMENT ON TABLE trail.followers IS 'Everything that can keep a copy of stored events.';

CREATE TABLE trail.follower_cursors (
    follower text,
    part     text,  -- empty, or the name of a check or a period that has a cursor of its own
    revision bigint NOT NULL,
    PRIMARY KEY (follower, part)
);
INSERT INTO trail.follower_cursors SELECT name, '', revision FROM trail.cursors;

ALTER TABLE trail.free_ids RENAME TO untimed_ids;
ALTER INDEX trail.free_ids_pkey RENAME TO untimed_ids_pkey;
ALTER INDEX trail.free_ids_at_idx RENAME TO untimed_ids_at_idx;

-- A store from 0.1.0 has these.
DROP FUNCTION IF EXISTS trail.horizon, trail.align_free_ids, trail.awaits_mirror, trail.expire,
    trail.drop_partition, trail.mirror_off, trail.has_mirrored;
DROP TABLE trail.cursors;
