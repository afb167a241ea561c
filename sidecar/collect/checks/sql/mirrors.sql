-- How scheduled checks find their mirror tables, and the events behind their rows.

-- Whether the mirrors of some tables, or of all, have all events up to a revision. One that is
-- stuck is not waited for.
CREATE OR REPLACE FUNCTION trail.has_mirrored(up_to bigint, tables jsonb) RETURNS boolean
LANGUAGE sql STABLE
RETURN coalesce(trail.cursor_of('mirror'), 0) >= up_to AND NOT EXISTS (
    SELECT FROM trail.mirrors AS m JOIN trail.mirror_queue AS q ON q.mirror = m.id
    WHERE m.problem IS NULL AND q.problem IS NULL AND q.revision <= up_to
        AND (tables = '[]' OR tables ? (m.schema_name || '.' || m.table_name)));

CREATE OR REPLACE FUNCTION trail.in_first_snapshot(m trail.mirrors) RETURNS boolean
LANGUAGE sql STABLE
RETURN (SELECT bool_or(d.definition ->> 'action' = 'snapshot_started') AND NOT bool_or(
                   d.definition ->> 'action' = 'snapshot_completed' AND d.seq <= m.applied_seq)
        FROM trail.definitions AS d WHERE (d.source, d.table_id) = (m.source, m.table_id) AND NOT d.orphaned);

-- Why a verdict on these columns of a mirror could not be trusted, if there is a reason.
CREATE OR REPLACE FUNCTION trail.mirror_flaw(m trail.mirrors, columns jsonb) RETURNS text
LANGUAGE sql STABLE
RETURN coalesce(
    'its mirror is stuck: ' || m.problem,
    (SELECT 'it is no longer audited' FROM (
         SELECT definition FROM trail.definitions AS d
         WHERE (d.source, d.table_id) = (m.source, m.table_id) AND NOT d.orphaned ORDER BY d.seq DESC LIMIT 1) AS d
     WHERE definition -> 'capturing' = 'false' OR definition ->> 'action' IN ('dropped', 'disabled')),
    CASE WHEN trail.in_first_snapshot(m) THEN 'its snapshot is not complete'
         WHEN trail.mirror_needs_snapshot(m) THEN 'its mirror is incomplete; run audit.snapshot on it' END,
    (SELECT format('column %s is %s', wanted,
                   CASE WHEN c.masked THEN 'masked' WHEN c.hashed THEN 'hashed'
                        WHEN c.json_masks IS NOT NULL THEN 'partly masked'
                        ELSE 'excluded from the events, or does not exist' END)
     FROM jsonb_array_elements_text(columns) AS wanted LEFT JOIN trail.columns_in(m.layout) AS c ON c.name = wanted
     WHERE c.masked IS NOT FALSE OR c.hashed OR c.json_masks IS NOT NULL LIMIT 1));

CREATE OR REPLACE FUNCTION trail.checked_mirror(of_source text, in_schema text, named text, columns jsonb)
RETURNS trail.mirrors LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    mirrors trail.mirrors[] := ARRAY(
        SELECT m FROM trail.mirrors AS m WHERE active AND has_claim AND (schema_name, table_name) = (in_schema, named)
            AND source = coalesce(of_source, source) AND (copy_table IS NOT NULL OR problem IS NOT NULL));
    flaw text := CASE cardinality(mirrors) WHEN 1 THEN trail.mirror_flaw(mirrors[1], columns)
                 ELSE 'several sources have it; give the check a "source"' END;
BEGIN
    IF mirrors = '{}' THEN
        RAISE undefined_table USING MESSAGE = format('table %s.%s has no mirror', in_schema, named);
    ELSIF flaw IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('table %s.%s: %s', in_schema, named, flaw);
    END IF;
    RETURN mirrors[1];
END
$$;

-- The last events under a key that the mirror has applied, newest first.
CREATE OR REPLACE FUNCTION trail.mirrored_events(of_source text, in_schema text, named text, wanted jsonb)
RETURNS SETOF trail.events LANGUAGE sql STABLE AS $$
    SELECT * FROM trail.events_near_key(wanted) AS e
    WHERE (source, schema_name, table_name) = (of_source, in_schema, named) AND wanted IN (key, old_key)
        AND NOT orphaned AND revision <= (SELECT trail.cursor_of('mirror'))
        AND NOT EXISTS (SELECT FROM trail.mirrors AS m JOIN trail.mirror_queue AS q ON q.mirror = m.id
                        WHERE (m.source, m.table_id, q.seq) = (e.source, e.table_id, e.seq))
    ORDER BY seq DESC LIMIT 1000
$$;

-- The last event that set one of some columns, or any if none is named, in one of some rows. For a
-- row that is `gone` only its removal will do. If one row's history does not tell, none is named.
CREATE OR REPLACE FUNCTION trail.cause_among(suspects jsonb, OUT event_at timestamptz, OUT event_id uuid)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    s record;
    e trail.events;
    explains boolean;
BEGIN
    FOR s IN SELECT * FROM jsonb_to_recordset(suspects)
        AS r (source text, schema_name text, table_name text, key jsonb, columns text[], gone boolean)
    LOOP
        FOR e IN SELECT * FROM trail.mirrored_events(s.source, s.schema_name, s.table_name, s.key) LOOP
            explains := CASE WHEN s.gone THEN e.op = 'delete' OR e.key <> s.key ELSE s.columns = '{}' OR EXISTS (
                SELECT FROM unnest(s.columns) AS name
                WHERE trail.sets_column(trail.event_to_check(e.event, ARRAY[name]), name)) END;
            EXIT WHEN explains OR s.gone OR e.op <> 'update' OR e.old_key IS NOT NULL;
        END LOOP;
        CONTINUE WHEN NOT FOUND;
        IF NOT explains THEN
            SELECT NULL, NULL INTO event_at, event_id;
            RETURN;
        ELSIF e.at > coalesce(event_at, '-infinity') THEN
            SELECT e.at, e.id INTO event_at, event_id;
        END IF;
    END LOOP;
END
$$;
