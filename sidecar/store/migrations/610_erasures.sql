-- Erasures and holds, which stay beyond the events' retention, and how far each copy has got.

CREATE TABLE trail.erasures (
    id          uuid,
    source      text,
    at          timestamptz NOT NULL,
    event       text NOT NULL,
    orphaned    boolean NOT NULL,
    stored_at   timestamptz NOT NULL DEFAULT now(),
    is_verified boolean NOT NULL DEFAULT false,
    approved_at timestamptz,
    approved_by text,
    awaits      text,                          -- seal or approval, until it is in force
    in_force_at timestamptz,
    round       integer NOT NULL DEFAULT 1,    -- rises whenever the copies must apply it again
    finished_round integer,                    -- the last in which no copy was pending
    followed    jsonb NOT NULL DEFAULT '{}',   -- further keys of its row, which the copies have found
    topics      text[] NOT NULL DEFAULT '{}',  -- that have had its values
    PRIMARY KEY (id, source)
);
COMMENT ON TABLE trail.erasures IS 'Every erase event. Read trail.erasure_status instead.';

CREATE TABLE trail.erasure_copies (
    id       uuid,
    source   text,
    copy     text,  -- store, kafka, or a follower
    round    integer NOT NULL,
    state    text NOT NULL,
    detail   text,
    events   bigint NOT NULL DEFAULT 0,  -- that it has blanked there
    revision bigint NOT NULL,            -- the store's latest when this was noted
    noted_at timestamptz NOT NULL DEFAULT now(),
    gone_at  timestamptz,                -- when Kafka's retention will have removed its records
    PRIMARY KEY (id, source, copy),
    FOREIGN KEY (id, source) REFERENCES trail.erasures ON DELETE CASCADE
);

-- Of erasures that choose by tags or by a hash, which a mirror's rows do not always show.
CREATE TABLE trail.erased_events (
    erasure  uuid,
    source   text,
    table_id bigint,
    seq      bigint,
    PRIMARY KEY (erasure, source, table_id, seq)
);

-- The events up to this revision have been held against the erasures in force. Empty without any.
CREATE TABLE trail.erasure_sweep (revision bigint NOT NULL);
CREATE UNIQUE INDEX ON trail.erasure_sweep ((true));

CREATE TABLE trail.holds (
    source      text,
    name        text,
    placed_at   timestamptz,
    scope       jsonb NOT NULL,
    released_at timestamptz,
    PRIMARY KEY (source, name, placed_at)
);
COMMENT ON TABLE trail.holds IS 'Every hold. It is in force until released_at.';

-- Only of releases.
ALTER TABLE trail.admin_events ADD is_verified boolean NOT NULL DEFAULT false;
CREATE INDEX ON trail.admin_events (source, at) WHERE action = 'release';

-- The period has expired, and the events up to this revision are there because they are held.
CREATE TABLE trail.held_periods (
    name     text PRIMARY KEY,
    revision bigint NOT NULL,
    is_stale boolean NOT NULL DEFAULT false  -- a hold has been released since
);

-- The size that it had tells the same record from another when its topic is read again.
ALTER TABLE trail.dead_letters ADD is_swept boolean, ADD erased_by uuid[], ADD bytes_before integer;
CREATE INDEX ON trail.dead_letters (is_swept) WHERE is_swept IS NOT TRUE;
