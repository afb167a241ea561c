-- The collector that has such a partition writes its row again every few seconds.

CREATE TABLE trail.unreadable_partitions (
    consumer_group  text NOT NULL,
    kafka_topic     text NOT NULL,
    kafka_partition integer NOT NULL,
    reason          text NOT NULL,
    since           timestamptz NOT NULL DEFAULT now(),
    seen_at         timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (consumer_group, kafka_topic, kafka_partition)
);
COMMENT ON TABLE trail.unreadable_partitions IS 'Kafka partitions that the collectors cannot read now, and why.';

CREATE TABLE trail.kafka_gaps (
    kafka_topic     text NOT NULL,
    kafka_partition integer NOT NULL,
    from_offset     bigint NOT NULL,
    to_offset       bigint NOT NULL,  -- inclusive
    noticed_at      timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (kafka_topic, kafka_partition, from_offset)
);
COMMENT ON TABLE trail.kafka_gaps IS 'Offsets that Kafka deleted before they were stored. Delete a row once it is made good.';
