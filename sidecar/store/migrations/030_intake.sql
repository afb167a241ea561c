-- What the collectors keep about Kafka's records. Each step here may be done twice.

-- Kafka has the group's offsets too, and the lower one counts: so a store that is restored from a
-- backup reads again what it has lost.
CREATE TABLE trail.offsets (
    consumer_group  text NOT NULL,
    kafka_topic     text NOT NULL,
    kafka_partition integer NOT NULL,
    next_offset     bigint NOT NULL,
    highest_offset  bigint NOT NULL,  -- that next_offset has ever been
    PRIMARY KEY (consumer_group, kafka_topic, kafka_partition)
);

CREATE TABLE trail.dead_letters (
    stored_at       timestamptz NOT NULL DEFAULT now(),
    kafka_topic     text NOT NULL,
    kafka_partition integer NOT NULL,
    kafka_offset    bigint NOT NULL,
    reason          text NOT NULL,
    key             bytea NOT NULL,
    value           bytea NOT NULL
);
-- A topic that is made again has other records at the same offsets.
CREATE UNIQUE INDEX ON trail.dead_letters (kafka_topic, kafka_partition, kafka_offset, sha256(value));
COMMENT ON TABLE trail.dead_letters IS 'Records that are not events, and why.';

-- The records of events that are too big for one, until the last has come.
CREATE TABLE trail.parts (
    id              uuid NOT NULL,
    kafka_topic     text NOT NULL,
    kafka_partition integer NOT NULL,
    kafka_offset    bigint NOT NULL,
    part            bigint NOT NULL,  -- 0 for the shortened event that comes first
    parts           bigint NOT NULL,
    stored_at       timestamptz NOT NULL DEFAULT now(),
    record          text NOT NULL,
    PRIMARY KEY (id, kafka_topic, kafka_partition, kafka_offset)
);

-- The refill records that said "diverged".
CREATE TABLE trail.divergences (
    id              uuid NOT NULL,
    kafka_topic     text NOT NULL,
    kafka_partition integer NOT NULL,
    kafka_offset    bigint NOT NULL,
    source          text NOT NULL,
    at              timestamptz NOT NULL,
    watermark       bigint NOT NULL,
    PRIMARY KEY (id, kafka_topic, kafka_partition)
);
