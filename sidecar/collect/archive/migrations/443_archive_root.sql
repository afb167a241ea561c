-- Empty until the archive's root has been marked.
CREATE TABLE trail.archive_root (
    id        uuid NOT NULL,
    marked_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX ON trail.archive_root ((true));
COMMENT ON TABLE trail.archive_root IS 'The id that the root of this store''s archive has in its mark.';
