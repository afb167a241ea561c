-- Stores records that need more than a COPY. Each step here may be done twice.

-- The time that an id spells out, if it is laid out as the extension's are.
CREATE OR REPLACE FUNCTION trail.time_in(id uuid) RETURNS timestamptz
LANGUAGE sql STABLE
RETURN CASE WHEN substr(id::text, 15, 4) COLLATE "C" BETWEEN '7000' AND '73e7' THEN
    to_timestamp(('x' || left(replace(id::text, '-', ''), 12))::bit(48)::bigint / 1000)
    + (('x' || left(replace(id::text, '-', ''), 12))::bit(48)::bigint % 1000 * 1000
       + ('x' || substr(id::text, 16, 3))::bit(12)::integer) * interval '1 microsecond' END;

-- No index finds an event by its id alone.
CREATE OR REPLACE FUNCTION trail.give_up_parts(event_id uuid, reason text) RETURNS bigint
LANGUAGE sql BEGIN ATOMIC
    WITH gone AS (DELETE FROM trail.parts WHERE id = event_id RETURNING *),
    buried AS (
        INSERT INTO trail.dead_letters (kafka_topic, kafka_partition, kafka_offset, reason, key, value)
        SELECT kafka_topic, kafka_partition, kafka_offset, reason, '', convert_to(record, 'UTF8') FROM gone
        WHERE NOT EXISTS (SELECT FROM trail.events WHERE at = trail.time_in(event_id) AND id = event_id)
            AND NOT EXISTS (SELECT FROM trail.untimed_ids WHERE id = event_id)
        ON CONFLICT DO NOTHING RETURNING 1)
    SELECT count(*) FROM buried;
END;

-- Nothing marks the end of a refill. So all that it must bring again is flagged at its start, and
-- each event loses the flag when it does come again.
CREATE OR REPLACE FUNCTION trail.note_divergence(d trail.divergences) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    since timestamptz;
    flagged bigint;
BEGIN
    INSERT INTO trail.divergences SELECT (d).* ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        RETURN 0;
    END IF;
    -- seq follows the clock, give or take a day, which spares reading years.
    since := coalesce((SELECT at - interval '1 day' FROM trail.events
                       WHERE source = d.source AND seq <= d.watermark AND at <= d.at AND NOT orphaned
                       ORDER BY at DESC LIMIT 1), '-infinity');
    PERFORM trail.begin_writing();
    UPDATE trail.events SET orphaned = true, revision = DEFAULT
    WHERE at >= since AND source = d.source AND seq > d.watermark AND NOT orphaned
        AND (kafka_topic, kafka_partition) = (d.kafka_topic, d.kafka_partition)
        AND kafka_offset < d.kafka_offset;
    GET DIAGNOSTICS flagged = ROW_COUNT;
    RETURN flagged;
END
$$;

-- The functions below work on the session's table `incoming`, a batch that may hold repeats.

-- Gives a repeat the time under which its id is already stored.
CREATE OR REPLACE FUNCTION trail.align_untimed_ids() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE incoming AS i SET at = trail.time_in(i.id), is_untimed = false
    WHERE is_untimed AND (SELECT true FROM trail.events AS e
                           WHERE e.at = trail.time_in(i.id) AND e.id = i.id);
    INSERT INTO trail.untimed_ids SELECT id, at FROM incoming WHERE is_untimed ORDER BY id, place
    ON CONFLICT DO NOTHING;
    UPDATE incoming AS i SET at = (SELECT f.at FROM trail.untimed_ids AS f WHERE f.id = i.id)
    WHERE (SELECT f.at <> i.at FROM trail.untimed_ids AS f WHERE f.id = i.id);
END
$$;

-- A repeat that follows a divergence shows that the database still has the event.
CREATE OR REPLACE FUNCTION trail.clear_orphans() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE trail.events AS e
    SET (orphaned, kafka_topic, kafka_partition, kafka_offset, kafka_time, revision)
      = (false, i.kafka_topic, i.kafka_partition, i.kafka_offset, i.kafka_time, DEFAULT)
    FROM incoming AS i
    WHERE (e.at, e.id, e.source) = (i.at, i.id, i.source)
        -- If it has changed partitions, the old one's refill record may be still to come.
        AND (e.orphaned OR (e.kafka_topic, e.kafka_partition) <> (i.kafka_topic, i.kafka_partition))
        AND (SELECT max(d.kafka_offset) < i.kafka_offset FROM trail.divergences AS d
             WHERE (d.source, d.kafka_topic, d.kafka_partition) = (i.source, i.kafka_topic, i.kafka_partition)
                 AND d.watermark < i.seq);
END
$$;

CREATE OR REPLACE FUNCTION trail.merge_incoming(restoring boolean, OUT stored bigint, OUT refused bigint)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    has_diverged boolean := NOT restoring AND EXISTS (SELECT FROM trail.divergences);
BEGIN
    PERFORM trail.align_untimed_ids();
    -- An orphan is read anew when its period has expired and the topic is replayed.
    UPDATE incoming AS i SET orphaned = true FROM trail.divergences AS d
    WHERE has_diverged AND d.kafka_offset > i.kafka_offset AND d.watermark < i.seq AND d.at > i.at
        AND (d.source, d.kafka_topic, d.kafka_partition) = (i.source, i.kafka_topic, i.kafka_partition);

    INSERT INTO trail.events (at, id, seq, txid, table_id, kafka_time, kafka_offset, kafka_partition,
        orphaned, kafka_topic, source, schema_name, table_name, op, login, actor, key, old_key, event)
    SELECT at, id, seq, txid, table_id, kafka_time, kafka_offset, kafka_partition,
        orphaned, kafka_topic, source, schema_name, table_name, op, login, actor, key, old_key, event
    FROM incoming ORDER BY place
    ON CONFLICT DO NOTHING;
    GET DIAGNOSTICS stored = ROW_COUNT;

    INSERT INTO trail.dead_letters (kafka_topic, kafka_partition, kafka_offset, reason, key, value)
    SELECT i.kafka_topic, i.kafka_partition, i.kafka_offset,
           'its id is that of an event from another source', '', convert_to(i.event, 'UTF8')
    FROM incoming AS i
    WHERE (SELECT e.source <> i.source FROM trail.events AS e WHERE e.at = i.at AND e.id = i.id)
    ON CONFLICT DO NOTHING;
    GET DIAGNOSTICS refused = ROW_COUNT;

    IF has_diverged THEN
        PERFORM trail.clear_orphans();
    END IF;
END
$$;
