-- A session keeps the library that it loaded first. That of version 0.1.0 fails every write to a
-- table whose settings have v 2.

-- When the extension was updated from that version, and by which session. No dump carries it.
CREATE TABLE audit_internal.library_change (at timestamptz NOT NULL, pid integer NOT NULL);
ALTER TABLE audit_internal.library_change REPLICA IDENTITY FULL;

CREATE FUNCTION audit_internal.refuse_old_sessions() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    most_named CONSTANT integer := 20;
    sessions text[];
    updated_at timestamptz;
BEGIN
    PERFORM pg_stat_clear_snapshot() FROM audit_internal.library_change;
    SELECT array_agg(format('process %s (%s)', a.pid, concat_ws(', ', a.usename, nullif(a.application_name, '')))
                     ORDER BY a.pid), min(c.at)
    INTO sessions, updated_at
    FROM audit_internal.library_change AS c JOIN pg_stat_activity AS a ON a.backend_start < c.at AND a.pid <> c.pid
    WHERE a.datname = current_database()
        AND a.backend_type NOT IN ('autovacuum worker', 'parallel worker', 'walsender');
    IF sessions IS NOT NULL THEN
        RAISE object_in_use USING
            MESSAGE = 'cannot use tags, hash, mask_json or require_actor while sessions from before the update '
                      'of tupletrail are open',
            DETAIL = format('They may run the earlier library, and their writes would fail: %s%s.',
                            array_to_string(sessions[:most_named], ', '),
                            ' and ' || nullif(greatest(cardinality(sessions) - most_named, 0), 0) || ' more'),
            HINT = format('Reconnect every session of this database that started before %s.', updated_at);
    END IF;
END
$$;
