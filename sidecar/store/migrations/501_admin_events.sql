CREATE TABLE trail.admin_events (
    id          uuid NOT NULL,
    source      text NOT NULL,
    seq         bigint,
    at          timestamptz NOT NULL,
    schema_name text,
    table_name  text,
    action      text,
    details     jsonb,  -- the rest of `new`
    login       text,
    role        text,
    actor       text,
    orphaned    boolean NOT NULL,
    PRIMARY KEY (id, source)
);
COMMENT ON TABLE trail.admin_events IS 'Every admin event, kept beyond retention.';
