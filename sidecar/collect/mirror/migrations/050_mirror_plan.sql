-- Which tables are mirrored, and which of their events are still to be applied.

CREATE TABLE trail.mirrors (
    id             integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source         text NOT NULL,
    table_id       bigint NOT NULL,
    schema_name    text NOT NULL,
    table_name     text NOT NULL,
    active         boolean NOT NULL DEFAULT true,
    queued_names   text[] NOT NULL DEFAULT '{}',  -- the table's names whose stored events were queued
    -- Schema and name. A mirror without a claim keeps the names it has until another wants them.
    wanted_copy    text[] NOT NULL,
    wanted_audit   text[] NOT NULL,
    wanted_prefix  text NOT NULL,
    has_claim      boolean NOT NULL,
    copy_table     regclass,
    audit_table    regclass,
    prefix         text,
    layout         jsonb NOT NULL DEFAULT '[]',   -- a list of trail.mirror_column
    key            text[] NOT NULL DEFAULT '{}',
    audit_columns  jsonb NOT NULL DEFAULT '{}',   -- the name of each, by trail.mirror_column.audit_id
    applied_seq    bigint NOT NULL DEFAULT -1,    -- the highest
    needs_snapshot boolean NOT NULL DEFAULT false,
    problem        text,
    retry_at       timestamptz,
    UNIQUE (source, table_id)
);

CREATE TABLE trail.mirror_queue (
    mirror   integer NOT NULL,
    seq      bigint NOT NULL,
    id       uuid NOT NULL,
    at       timestamptz NOT NULL,
    revision bigint NOT NULL,
    op       text NOT NULL,
    problem  text,  -- why it was passed over
    PRIMARY KEY (mirror, seq, id)
);

-- The schema and truncate events that have been applied, each with the layout after it.
CREATE TABLE trail.mirror_marks (
    mirror      integer NOT NULL,
    seq         bigint NOT NULL,
    id          uuid NOT NULL,
    layout      jsonb NOT NULL,
    key         text[] NOT NULL,
    reshapes    boolean NOT NULL,
    truncates   boolean NOT NULL,
    is_baseline boolean NOT NULL,  -- the audit table got every row again
    PRIMARY KEY (mirror, seq, id)
);
