-- The mirrors that need attention, for trail.health.

CREATE OR REPLACE FUNCTION trail.mirror_health() RETURNS SETOF trail.health_part
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'mirror', 'mirror', concat_ws('.', source, schema_name, table_name),
           CASE WHEN problem IS NULL AND failed = 0 THEN 'incomplete' ELSE 'stuck' END,
           CASE WHEN problem IS NULL THEN 'troubled' ELSE 'down' END, NULL::interval,
           concat_ws('; ', problem, 'events that could not be applied: ' || nullif(failed, 0),
                     (SELECT q.problem FROM trail.mirrors AS m JOIN trail.mirror_queue AS q ON q.mirror = m.id
                      WHERE s.failed > 0 AND (m.source, m.table_id) = (s.source, s.table_id) AND q.problem IS NOT NULL
                      ORDER BY q.seq LIMIT 1),
                     CASE WHEN needs_snapshot THEN 'the mirror may differ from its table' END),
           CASE WHEN problem IS NULL AND failed = 0 THEN 'Call audit.snapshot for the table, at the source.'
                ELSE 'Read trail.mirror_status.' END
    FROM trail.mirror_status AS s WHERE problem IS NOT NULL OR failed > 0 OR needs_snapshot
    ORDER BY 5, 3 LIMIT 100
$$;
