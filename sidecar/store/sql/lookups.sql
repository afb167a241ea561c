-- How followers look up single events. The planner puts these into the queries that call them.

CREATE OR REPLACE FUNCTION trail.event_at(event_at timestamptz, event_id uuid) RETURNS SETOF trail.events
LANGUAGE sql STABLE BEGIN ATOMIC
    SELECT * FROM trail.events WHERE at = event_at AND id = event_id;
END;

-- Those that may have `wanted` as their key or their old key. OFFSET 0 keeps to the two indexes.
CREATE OR REPLACE FUNCTION trail.events_near_key(wanted jsonb) RETURNS SETOF trail.events
LANGUAGE sql STABLE BEGIN ATOMIC
    SELECT * FROM trail.events
    WHERE key IS NOT NULL AND jsonb_hash_extended(key, 0) = jsonb_hash_extended(wanted, 0)
        OR old_key IS NOT NULL AND jsonb_hash_extended(old_key, 0) = jsonb_hash_extended(wanted, 0)
    OFFSET 0;
END;

-- `names` are those that the table has had.
CREATE OR REPLACE FUNCTION trail.table_events(of_source text, of_table bigint, names text[], from_at timestamptz)
RETURNS SETOF trail.events LANGUAGE sql STABLE BEGIN ATOMIC
    SELECT * FROM trail.events
    WHERE table_name = ANY (names) AND at >= from_at AND (source, table_id) = (of_source, of_table);
END;

CREATE OR REPLACE FUNCTION trail.latest_event() RETURNS SETOF trail.events
LANGUAGE sql STABLE BEGIN ATOMIC
    SELECT * FROM trail.events ORDER BY revision DESC LIMIT 1;
END;
