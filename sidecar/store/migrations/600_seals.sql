-- Seals, which stay beyond the events' retention, and what verifying them has found.

-- `body` and `signature` are the truth. The other columns repeat what lookups need.
CREATE TABLE trail.seals (
    revision     bigint PRIMARY KEY DEFAULT nextval('trail.revisions'),
    stored_at    timestamptz NOT NULL DEFAULT now(),
    at           timestamptz NOT NULL,
    number       bigint NOT NULL,
    sealed_since timestamptz,
    diverged     boolean NOT NULL,
    is_restored  boolean NOT NULL,  -- from the archive, which may have given only some of its events
    source       text NOT NULL,
    chain        text NOT NULL,
    topic        text NOT NULL,
    hash         text NOT NULL,
    span         tstzrange,         -- of the events that it names
    signature    text NOT NULL,
    body         text NOT NULL,
    UNIQUE (chain, topic, number, hash, signature)
);
-- Digests do not compress.
ALTER TABLE trail.seals ALTER body SET STORAGE EXTERNAL;
CREATE INDEX ON trail.seals USING gist (span) WHERE span IS NOT NULL;
CREATE INDEX ON trail.seals (source, sealed_since) WHERE sealed_since IS NOT NULL;
CREATE INDEX ON trail.seals (source, at) WHERE diverged;
COMMENT ON TABLE trail.seals IS 'Every seal that has come, whether or not it is genuine.';

CREATE TABLE trail.settled (
    revision      bigint NOT NULL DEFAULT 0,
    as_of         timestamptz,
    goal_revision bigint,
    goal_as_of    timestamptz,
    goal_offsets  jsonb
);
CREATE UNIQUE INDEX ON trail.settled ((true));
INSERT INTO trail.settled DEFAULT VALUES;
COMMENT ON TABLE trail.settled IS
    'The store holds all that Kafka held at as_of, and so all that was published with the records up to revision.';

CREATE TABLE trail.seal_problems (
    source       text,
    subject      text,  -- an event's id, or a place in a chain
    kind         text,
    detail       text NOT NULL,
    found_at     timestamptz NOT NULL DEFAULT now(),
    is_announced boolean NOT NULL DEFAULT false,
    PRIMARY KEY (source, subject, kind)
);
COMMENT ON TABLE trail.seal_problems IS 'What did not verify as it was stored. Delete a row once it is explained.';

CREATE TABLE trail.verifications (
    at       timestamptz NOT NULL DEFAULT now(),
    covered  tstzrange NOT NULL,
    events   bigint NOT NULL,
    problems bigint NOT NULL,
    run_by   text NOT NULL DEFAULT session_user
);
COMMENT ON TABLE trail.verifications IS 'The runs of tupletrail verify whose role could write here.';
