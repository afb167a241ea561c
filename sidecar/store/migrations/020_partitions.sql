-- Partitions are made when an event needs one. A period keeps its bounds and its name for ever.

CREATE TABLE trail.partitions (
    name       text PRIMARY KEY,
    from_at    timestamptz NOT NULL UNIQUE,
    to_at      timestamptz NOT NULL,
    present    boolean NOT NULL,  -- whether the table exists now
    dropped_at timestamptz        -- when it was last dropped
);
COMMENT ON TABLE trail.partitions IS 'Every period that has had events.';

-- The period around `moment`, cut to fit between those that were made with another span.
CREATE FUNCTION trail.new_period(moment timestamptz, span text) RETURNS trail.partitions
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET TimeZone = UTC AS $$
DECLARE
    period trail.partitions;
BEGIN
    SELECT greatest(date_trunc(span, moment), max(p.to_at) FILTER (WHERE p.to_at <= moment)),
           least(date_trunc(span, moment) + ('1 ' || span)::interval,
                 min(p.from_at) FILTER (WHERE p.from_at > moment))
    INTO period.from_at, period.to_at FROM trail.partitions AS p;
    period.name := 'events_' || to_char(period.from_at, 'YYYYMMDD');
    period.present := false;
    INSERT INTO trail.partitions SELECT (period).*;
    RETURN period;
END
$$;

-- Someone may have dropped or detached it by hand.
CREATE FUNCTION trail.is_attached(partition_name text) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM pg_catalog.pg_inherits
               WHERE inhrelid = to_regclass('trail.' || partition_name) AND inhparent = 'trail.events'::regclass);

-- Call it before the transaction that writes. Attaching waits for neither readers nor writers.
CREATE FUNCTION trail.ensure_partition(moment timestamptz, span text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET TimeZone = UTC SET DateStyle = ISO AS $$
DECLARE
    period trail.partitions;
    detached oid;
BEGIN
    IF trail.is_attached((SELECT name FROM trail.partitions WHERE from_at <= moment AND moment < to_at)) THEN
        RETURN;
    END IF;
    LOCK TABLE ONLY trail.events IN SHARE UPDATE EXCLUSIVE MODE;
    SELECT * INTO period FROM trail.partitions WHERE from_at <= moment AND moment < to_at;
    IF NOT FOUND THEN
        period := trail.new_period(moment, span);
    END IF;
    IF NOT trail.is_attached(period.name) THEN
        detached := to_regclass('trail.' || period.name);
        IF detached IS NOT NULL THEN
            EXECUTE format('ALTER TABLE trail.%I RENAME TO %I', period.name, period.name || '_detached_' || detached);
        END IF;
        EXECUTE format('CREATE TABLE trail.%I (LIKE trail.events INCLUDING DEFAULTS INCLUDING CONSTRAINTS)',
                       period.name);
        EXECUTE format('ALTER TABLE trail.events ATTACH PARTITION trail.%I FOR VALUES FROM (%L) TO (%L)',
                       period.name, period.from_at, period.to_at);
        UPDATE trail.partitions SET present = true, dropped_at = CASE WHEN present THEN now() ELSE dropped_at END
        WHERE name = period.name;
    END IF;
END
$$;

CREATE FUNCTION trail.awaits_mirror(period_from timestamptz, period_to timestamptz) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN EXISTS (SELECT FROM trail.mirror_queue WHERE at >= period_from AND at < period_to AND problem IS NULL);
END
$$;

-- Drops a partition unless it holds a revision above `up_to`, or one that the mirror has not
-- applied. Also returns false rather than keep writers waiting behind a long reader.
CREATE FUNCTION trail.drop_partition(partition_name text, up_to bigint) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '500ms' AS $$
DECLARE
    period trail.partitions;
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE invalid_transaction_state USING MESSAGE = 'trail.drop_partition needs READ COMMITTED';
    END IF;
    LOCK TABLE ONLY trail.events IN ACCESS EXCLUSIVE MODE;
    SELECT * INTO period FROM trail.partitions WHERE name = partition_name AND present;
    up_to := least(coalesce(up_to, 0), (SELECT revision FROM trail.cursors WHERE name = 'mirror'));
    IF period.name IS NULL
        OR (SELECT max(revision) > up_to FROM trail.events WHERE at >= period.from_at AND at < period.to_at)
        OR trail.awaits_mirror(period.from_at, period.to_at) THEN
        RETURN false;
    END IF;
    -- The archive has not seen what a detached table holds.
    IF trail.is_attached(period.name) THEN
        EXECUTE format('DROP TABLE trail.%I', period.name);
    END IF;
    DELETE FROM trail.free_ids WHERE at >= period.from_at AND at < period.to_at;
    UPDATE trail.partitions SET present = false, dropped_at = now() WHERE name = period.name;
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END
$$;
