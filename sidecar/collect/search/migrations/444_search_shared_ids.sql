-- A document has its event's id, unless another source's event was indexed under that id first.
CREATE TABLE trail.search_shared_ids (
    id     uuid,
    source text,
    at     timestamptz NOT NULL,
    PRIMARY KEY (id, source)
);
COMMENT ON TABLE trail.search_shared_ids IS 'Events whose documents have a longer id than they do.';
