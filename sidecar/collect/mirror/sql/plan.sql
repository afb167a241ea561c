-- Which tables are mirrored, and which of their events are still to be applied.

-- A dead letter counts by as much as could be read of it.
CREATE OR REPLACE FUNCTION trail.mirror_needs_snapshot(m trail.mirrors) RETURNS boolean
LANGUAGE sql STABLE
RETURN m.needs_snapshot OR EXISTS (
    SELECT FROM trail.dead_letters AS d
    WHERE (d.table_id = m.table_id
           OR d.table_id IS NULL AND d.table_name = m.table_name AND (d.schema_name = m.schema_name) IS NOT FALSE)
        AND (d.source = m.source) IS NOT FALSE
        AND coalesce(d.seq > m.refreshed_seq, d.stored_at > m.refreshed_at, true));

CREATE OR REPLACE VIEW trail.mirror_status AS
SELECT m.source, m.schema_name, m.table_name, m.table_id, m.copy_table, m.audit_table, q.queued,
       q.failed, trail.mirror_needs_snapshot(m) AS needs_snapshot, m.problem
FROM trail.mirrors AS m,
     LATERAL (SELECT count(*) - count(problem), count(problem) FROM trail.mirror_queue
              WHERE mirror = m.id) AS q (queued, failed)
WHERE m.active;
COMMENT ON VIEW trail.mirror_status IS 'Each mirrored table, and what it lacks.';

-- A name of at most 63 bytes. Names that are cut stay different.
CREATE OR REPLACE FUNCTION trail.fit_name(name text, suffix text DEFAULT '') RETURNS text
LANGUAGE sql STABLE
RETURN CASE WHEN octet_length(name || suffix) <= 63 THEN name || suffix ELSE (
    SELECT cut FROM generate_series(0, 54) AS n,
        concat(left(name, n), '_', left(encode(sha256(convert_to(name, 'UTF8')), 'hex'), 8), suffix) AS cut
    WHERE octet_length(cut) <= 63 ORDER BY n DESC LIMIT 1) END;

CREATE OR REPLACE FUNCTION trail.mirror_name(template text, d trail.definitions) RETURNS text[]
LANGUAGE sql STABLE
RETURN ARRAY(SELECT replace(replace(replace(part, '{source}', d.source), '{schema}', d.schema_name),
                            '{table}', d.table_name)
             FROM unnest(string_to_array(template, '.')) AS part);

CREATE OR REPLACE FUNCTION trail.fits_pattern(name text, pattern text) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN name LIKE replace(regexp_replace(pattern, '([\\%_])', '\\\1', 'g'), '*', '%');

-- The first of the settings' `tables` that picks this one.
CREATE OR REPLACE FUNCTION trail.mirror_choice(settings jsonb, d trail.definitions) RETURNS jsonb
LANGUAGE sql STABLE
RETURN (SELECT choice FROM jsonb_array_elements(settings -> 'tables') WITH ORDINALITY AS c (choice, place)
        WHERE trail.fits_pattern(d.source, choice ->> 'source')
            AND trail.fits_pattern(d.kafka_topic, choice ->> 'topic')
            AND trail.fits_pattern(concat(CASE WHEN choice ->> 'table' LIKE '%.%' THEN d.schema_name || '.' END,
                                          d.table_name), choice ->> 'table')
        ORDER BY place LIMIT 1);

CREATE OR REPLACE FUNCTION trail.is_mirrored_op(op text) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN op IN ('insert', 'update', 'delete', 'snapshot', 'truncate', 'schema');

CREATE OR REPLACE FUNCTION trail.mirror_enqueue(m trail.mirrors, names text[], from_seq bigint, from_at timestamptz)
RETURNS void LANGUAGE sql BEGIN ATOMIC
    INSERT INTO trail.mirror_queue
    SELECT m.id, e.seq, e.id, e.at, e.revision, e.op FROM trail.table_events(m.source, m.table_id, names, from_at) AS e
    WHERE e.seq >= from_seq AND trail.is_mirrored_op(e.op)
    ON CONFLICT (mirror, seq, id) DO UPDATE SET problem = NULL;
    -- Those that have outlived their events.
    INSERT INTO trail.mirror_queue
    SELECT m.id, d.seq, d.id, d.at, trail.last_revision(), 'schema' FROM trail.definitions AS d
    WHERE (d.source, d.table_id) = (m.source, m.table_id) AND d.seq >= from_seq
    ON CONFLICT DO NOTHING;
END;

-- A table stays mirrored when it is renamed. A later table of the same name takes over its claim.
CREATE OR REPLACE FUNCTION trail.mirror_choose(settings jsonb) RETURNS void
LANGUAGE sql BEGIN ATOMIC
    WITH latest AS (
        SELECT DISTINCT ON (source, table_id) d, trail.mirror_choice(settings, d) AS choice,
               bool_or(trail.mirror_choice(settings, d) IS NOT NULL) OVER (PARTITION BY source, table_id) AS chosen
        FROM trail.definitions AS d ORDER BY source, table_id, orphaned, seq DESC),
    claims AS (
        SELECT *, choice IS NOT NULL AND 1 = row_number() OVER (
            PARTITION BY (d).source, (d).schema_name, (d).table_name
            ORDER BY (d).orphaned, (d).definition ->> 'action' IN ('dropped', 'disabled'), (d).seq DESC) AS has_claim
        FROM latest WHERE chosen),
    named AS (
        SELECT d, has_claim, copy, trail.mirror_name(choice ->> 'audit_table', d) AS audit,
               CASE WHEN has_claim THEN '' ELSE '_' || (d).table_id END AS tag
        FROM claims, trail.mirror_name(coalesce(choice ->> 'target', settings ->> 'target'), d) AS copy),
    wanted AS (
        INSERT INTO trail.mirrors AS m (source, table_id, schema_name, table_name, has_claim, wanted_prefix,
                                        wanted_copy, wanted_audit)
        SELECT (d).source, (d).table_id, (d).schema_name, (d).table_name, has_claim, settings ->> 'column_prefix',
               ARRAY[trail.fit_name(copy[1]), trail.fit_name(copy[2], tag)],
               CASE WHEN audit = '{}'
                    THEN ARRAY[trail.fit_name(copy[1]), trail.fit_name(copy[2], (settings ->> 'audit_suffix') || tag)]
                    ELSE ARRAY[trail.fit_name(audit[1]), trail.fit_name(audit[2], tag)] END
        FROM named
        ON CONFLICT (source, table_id) DO UPDATE
        SET (active, schema_name, table_name, has_claim, wanted_prefix, wanted_copy, wanted_audit)
          = (true, excluded.schema_name, excluded.table_name, excluded.has_claim, excluded.wanted_prefix,
             excluded.wanted_copy, excluded.wanted_audit))
    UPDATE trail.mirrors SET active = false, has_claim = false, queued_names = '{}'
    WHERE active AND (source, table_id) NOT IN (SELECT (d).source, (d).table_id FROM claims);
END;

-- Events that were stored before their table was known by that name have not been queued.
CREATE OR REPLACE FUNCTION trail.mirror_plan(settings jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    m trail.mirrors;
    names text[];
BEGIN
    PERFORM trail.move_cursor('mirror', coalesce(trail.cursor_of('mirror'), trail.committed_revision()));
    PERFORM trail.mirror_choose(settings);
    DELETE FROM trail.mirror_queue WHERE mirror = ANY (ARRAY(SELECT id FROM trail.mirrors WHERE NOT active));
    FOR m IN SELECT * FROM trail.mirrors WHERE active LOOP
        names := ARRAY(SELECT DISTINCT table_name FROM trail.definitions
                       WHERE (source, table_id) = (m.source, m.table_id) AND table_name <> ALL (m.queued_names));
        IF names <> '{}' THEN
            PERFORM trail.mirror_enqueue(m, names, 0, '-infinity');
            UPDATE trail.mirrors SET queued_names = queued_names || names WHERE id = m.id;
        END IF;
    END LOOP;
END
$$;

-- Moves the cursor on by up to `most` events, and says whether one of them described a table.
CREATE OR REPLACE FUNCTION trail.mirror_take(up_to bigint, most integer, OUT reached bigint, OUT saw_schema boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    SELECT revision, false INTO STRICT reached, saw_schema FROM trail.cursors WHERE name = 'mirror';
    IF reached >= up_to THEN
        RETURN;
    END IF;
    WITH taken AS (SELECT source, table_id, seq, id, at, revision, op FROM trail.feed(reached, up_to, most)),
    queued AS (
        INSERT INTO trail.mirror_queue
        SELECT m.id, t.seq, t.id, t.at, t.revision, t.op
        FROM taken AS t JOIN trail.mirrors AS m USING (source, table_id)
        WHERE m.active AND t.seq IS NOT NULL AND trail.is_mirrored_op(t.op)
        ON CONFLICT (mirror, seq, id) DO UPDATE SET problem = NULL)
    SELECT CASE WHEN count(*) = most THEN max(revision) ELSE up_to END, bool_or(op = 'schema') IS TRUE
    INTO reached, saw_schema FROM taken;
    PERFORM trail.move_cursor('mirror', reached);
END
$$;
