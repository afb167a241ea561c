-- What the search index is fed from. Its place in trail.events is the cursor "search".

CREATE TABLE trail.search_indexes (
    name    text PRIMARY KEY,
    alias   text NOT NULL,
    uuid    text,                          -- another one means that the index was made anew
    current boolean NOT NULL DEFAULT true  -- the others go once this one has caught up
);
CREATE UNIQUE INDEX ON trail.search_indexes (current) WHERE current;
COMMENT ON TABLE trail.search_indexes IS 'The OpenSearch indexes that collectors have made.';

CREATE TABLE trail.search_expiries (
    from_at timestamptz NOT NULL,
    to_at   timestamptz NOT NULL,
    up_to   bigint NOT NULL,  -- later revisions are late events, which stay
    PRIMARY KEY (from_at, up_to)
);
COMMENT ON TABLE trail.search_expiries IS 'Events that have left the store and not yet the index.';
