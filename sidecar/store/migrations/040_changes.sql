-- The types that trail.history works with.

-- A table, with the names that it and its key's columns have had. `keys` holds lists of names.
CREATE TYPE trail.keyed_table AS (
    source      text,
    table_id    bigint,
    schema_name text,
    names       text[],
    keys        jsonb
);

CREATE TYPE trail.row_step AS (
    at        timestamptz,
    id        uuid,
    seq       bigint,
    op        text,
    came_from jsonb,  -- the key that the row had before, if that was another
    went_to   jsonb
);
