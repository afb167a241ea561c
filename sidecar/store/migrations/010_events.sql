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

CREATE FUNCTION trail.keep_definition() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO trail.definitions
    SELECT NEW.id, NEW.source, NEW.table_id, NEW.seq, NEW.at, NEW.schema_name, NEW.table_name,
           NEW.kafka_topic, NEW.orphaned, definition
    FROM (SELECT NEW.event::jsonb -> 'new') AS e (definition)
    WHERE num_nulls(NEW.table_id, NEW.seq, NEW.schema_name, NEW.table_name) = 0
        AND jsonb_typeof(definition -> 'columns') = 'array'
        AND jsonb_typeof(definition -> 'key') = 'array'
    ON CONFLICT (id) DO UPDATE SET orphaned = excluded.orphaned;
    RETURN NULL;
END
$$;
CREATE TRIGGER keep_definition AFTER INSERT OR UPDATE OF orphaned ON trail.events
FOR EACH ROW WHEN (NEW.op = 'schema') EXECUTE FUNCTION trail.keep_definition();

CREATE FUNCTION trail.last_revision() RETURNS bigint
LANGUAGE sql RETURN coalesce(pg_catalog.pg_sequence_last_value('trail.revisions'), 0);

-- Revisions are drawn in one order and committed in another. So a writer first announces, in a
-- lock that blocks nobody, a number below all that it will draw. The top 16 bits mark such locks.
CREATE FUNCTION trail.begin_writing() RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    below bigint := trail.last_revision();
BEGIN
    PERFORM pg_advisory_xact_lock_shared((x'7472'::bigint << 48) | below);
    RETURN below;
END
$$;

CREATE FUNCTION trail.horizon() RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    drawn bigint := trail.last_revision();
BEGIN
    RETURN least(drawn, (
        SELECT min(((l.classid::bigint & 65535) << 32) | l.objid::bigint) FROM pg_locks AS l
        WHERE l.locktype = 'advisory' AND l.objsubid = 1 AND l.classid::bigint >> 16 = x'7472'::bigint
            AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())));
END
$$;
COMMENT ON FUNCTION trail.horizon() IS
    'A snapshot taken after this call sees every revision up to the result that will ever exist.';

-- How far each reader of trail.events has got.
CREATE TABLE trail.cursors (
    name     text PRIMARY KEY,
    revision bigint NOT NULL
);
