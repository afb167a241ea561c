-- Where the last whole snapshot began, or the last truncate was. What was lost before no longer matters.
ALTER TABLE trail.mirrors ADD refreshed_seq bigint, ADD refreshed_at timestamptz;

-- For trail.mirror_done_revision.
CREATE INDEX ON trail.mirror_queue (revision) WHERE problem IS NULL;
