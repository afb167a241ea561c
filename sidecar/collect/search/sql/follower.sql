-- The search index as a follower of the store.

SELECT trail.add_follower('search');

-- What it has not seen would have to leave it again anyway.
CREATE OR REPLACE FUNCTION trail.search_needs_period(period trail.partitions) RETURNS boolean
LANGUAGE sql IMMUTABLE RETURN false;

CREATE OR REPLACE FUNCTION trail.search_forget_period(period trail.partitions) RETURNS void
LANGUAGE sql BEGIN ATOMIC
    INSERT INTO trail.search_expiries
    SELECT period.from_at, period.to_at, trail.last_revision() WHERE EXISTS (SELECT FROM trail.search_indexes)
    ON CONFLICT DO NOTHING;
    DELETE FROM trail.search_shared_ids WHERE at >= period.from_at AND at < period.to_at;
END;

-- A blanked event has a new revision, and so replaces its document.
CREATE OR REPLACE FUNCTION trail.search_erase(e trail.erasures, OUT state text, OUT detail text)
LANGUAGE sql STABLE BEGIN ATOMIC
    SELECT CASE WHEN indexes = 0 THEN 'none' WHEN why IS NULL THEN 'done' ELSE 'pending' END, why
    FROM (SELECT count(*), count(*) FILTER (WHERE NOT current) FROM trail.search_indexes) AS i (indexes, former),
    LATERAL (SELECT CASE
        WHEN NOT trail.is_following('search')
            THEN 'an index is left from an earlier configuration; delete it, and the rows of trail.search_indexes'
        WHEN former > 0 THEN 'an earlier index is yet to be deleted'
        WHEN EXISTS (SELECT FROM trail.search_expiries) THEN 'expired events are yet to leave the index'
        WHEN coalesce(trail.cursor_of('search'), 0) < (trail.copy_of(e, 'store')).revision THEN 'the index is behind' END) AS w (why);
END;

-- Call it for each batch, in the snapshot that reads it. The choice is kept, so that a later revision
-- of an event replaces its document.
CREATE OR REPLACE FUNCTION trail.note_shared_ids(after bigint, up_to bigint, most integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    INSERT INTO trail.search_shared_ids
    SELECT e.id, e.source, e.at FROM trail.feed(after, up_to, most) AS e
    WHERE (SELECT true FROM trail.events_with_id(e.id) AS other
           WHERE other.revision < e.revision AND NOT EXISTS (
               SELECT FROM trail.search_shared_ids AS s WHERE (s.id, s.source) = (other.id, other.source))
           LIMIT 1)
    ON CONFLICT DO NOTHING;
END
$$;

CREATE OR REPLACE FUNCTION trail.document_id(event_id uuid, of_source text) RETURNS text
LANGUAGE sql STABLE
RETURN event_id || coalesce((SELECT ':' || left(encode(sha256(convert_to(source, 'UTF8')), 'hex'), 32)
                             FROM trail.search_shared_ids WHERE (id, source) = (event_id, of_source)), '');
