-- A column of a mirror's two tables.

CREATE TYPE trail.mirror_column AS (
    id         text,  -- the same through renames
    name       text,
    type       text,
    masked     boolean,
    audit_type text,  -- without length or precision, so that old values always fit
    audit_id   text
);
