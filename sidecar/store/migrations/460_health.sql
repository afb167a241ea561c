-- What the collectors report, so that the pipeline's health can be judged from the store alone.

CREATE TABLE trail.collectors (
    pid               integer PRIMARY KEY,  -- of the session that reports
    consumer_group    text NOT NULL,
    reported_at       timestamptz NOT NULL,
    started_at        timestamptz NOT NULL,
    kafka_answered_at timestamptz,
    kafka_problem     text,
    store_problem     text,
    caught_up_at      timestamptz,     -- the group has stored all that Kafka held then
    failures          jsonb NOT NULL,  -- the error of each duty whose last round failed
    period_delay      interval         -- how long after its end a period is due in the archive
);
COMMENT ON TABLE trail.collectors IS 'The latest report of each running collector.';

CREATE TABLE trail.forwarders (
    source       text,
    name         text,
    is_retired   boolean NOT NULL DEFAULT false,
    written_at   timestamptz,  -- of its latest position, by its own clock
    heard_at     timestamptz,  -- the same, by the store's
    looked_at    timestamptz,  -- when its position was last read
    source_error text,         -- why it cannot use its database
    complete_to  timestamptz,  -- Kafka holds every event committed before this
    goal_to      timestamptz,  -- and so does the store, once it has reached goal_offsets
    goal_offsets jsonb,
    goal_after   bigint,       -- this revision was stored before goal_offsets were asked for
    PRIMARY KEY (source, name)
);
COMMENT ON TABLE trail.forwarders IS 'The latest heartbeat of each forwarder whose events are collected.';

CREATE TABLE trail.completeness (
    source        text,
    forwarder     text,
    stage         text,         -- store, or a follower
    complete_to   timestamptz,  -- it holds every event committed before this,
    revision      bigint,       -- and none of those has a higher revision
    goal_to       timestamptz,  -- a follower's next such pair
    goal_revision bigint,
    ordered_to    bigint,       -- the store also holds all that was published before this revision
    PRIMARY KEY (source, forwarder, stage),
    FOREIGN KEY (source, forwarder) REFERENCES trail.forwarders ON DELETE CASCADE
);

CREATE TYPE trail.health_part AS (
    stage text, kind text, name text, state text, grade text, age interval, detail text, hint text);
