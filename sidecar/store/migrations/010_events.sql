-- The events, and the order in which they were stored.

CREATE SEQUENCE trail.revisions AS bigint CACHE 1;

-- `event` is the truth. The columns before it repeat what searches need.
CREATE TABLE trail.events (
    at              timestamptz NOT NULL,
    id              uuid NOT NULL,
    revision        bigint NOT NULL DEFAULT nextval('trail.revisions'),
    stored_at       timestamptz NOT NULL DEFAULT now(),
    seq             bigint,
    txid            bigint,
    table_id        bigint,
    kafka_time      timestamptz,
    kafka_offset    bigint NOT NULL,
    kafka_partition integer NOT NULL,
    orphaned        boolean NOT NULL DEFAULT false,
    kafka_topic     text NOT NULL,
    source          text NOT NULL,
    schema_name     text,
    table_name      text,
    op              text NOT NULL,
    login           text,
    actor           text,
    key             jsonb,
    old_key         jsonb,
    event           text NOT NULL,
    PRIMARY KEY (at, id),
    -- The collector checks what jsonb refuses in a short text; only the server knows its sizes.
    CONSTRAINT event_is_readable CHECK (octet_length(event) < 1000000 OR event::jsonb IS NOT NULL)
) PARTITION BY RANGE (at);
COMMENT ON TABLE trail.events IS 'Every event, as it is stored. Read trail.changes instead.';

-- Keys and actors can be longer than an index entry.
CREATE INDEX ON trail.events (revision);
CREATE INDEX ON trail.events (table_name, at);
CREATE INDEX ON trail.events (login, at) WHERE login IS NOT NULL;
CREATE INDEX ON trail.events (left(actor, 256), at) WHERE actor IS NOT NULL;
CREATE INDEX ON trail.events (txid) WHERE txid IS NOT NULL;
CREATE INDEX ON trail.events (jsonb_hash_extended(key, 0), table_name) WHERE key IS NOT NULL;
CREATE INDEX ON trail.events (jsonb_hash_extended(old_key, 0), table_name) WHERE old_key IS NOT NULL;

-- The primary key keeps an id unique only if the id spells out `at`. The others are listed here.
CREATE TABLE trail.free_ids (
    id uuid PRIMARY KEY,
    at timestamptz NOT NULL
);
CREATE INDEX ON trail.free_ids (at);

-- Every schema event, kept beyond retention.
CREATE TABLE trail.definitions (
    id          uuid PRIMARY KEY,
    source      text NOT NULL,
    table_id    bigint NOT NULL,
    seq         bigint NOT NULL,
    at          timestamptz NOT NULL,
    schema_name text NOT NULL,
    table_name  text NOT NULL,
    kafka_topic text NOT NULL,
    orphaned    boolean NOT NULL,
    definition  jsonb NOT NULL
);
CREATE INDEX ON trail.definitions (source, table_id, seq);
CREATE INDEX ON trail.definitions (table_name);

-- How far each reader of trail.events has got.
CREATE TABLE trail.cursors (
    name     text PRIMARY KEY,
    revision bigint NOT NULL
);
