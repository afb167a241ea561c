-- The store as people read it. All of it runs with the reader's rights.

CREATE OR REPLACE FUNCTION trail.texts(list jsonb) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN jsonb_typeof(list) = 'array' THEN ARRAY(SELECT jsonb_array_elements_text(list)) END;

-- OFFSET 0 makes it parse an event once, and only if a column asks for that.
CREATE OR REPLACE VIEW trail.changes AS
SELECT e.id, e.seq, e.at, e.txid, (j ->> 'tx_at')::timestamptz AS tx_at, e.schema_name, e.table_name,
       e.table_id, e.op, e.key, e.old_key, nullif(j -> 'old', 'null') AS old_values,
       nullif(j -> 'new', 'null') AS new_values, trail.texts(j -> 'masked') AS masked,
       trail.texts(j -> 'as_text') AS as_text, e.login, j ->> 'role' AS role, e.actor,
       j -> 'context' AS context, j ->> 'application' AS application, (j ->> 'client')::inet AS client,
       j ->> 'statement' AS statement, e.source, (j ->> 'committed_at')::timestamptz AS committed_at,
       e.kafka_topic, e.kafka_partition, e.kafka_offset, e.orphaned
FROM trail.events AS e LEFT JOIN LATERAL (SELECT e.event::jsonb OFFSET 0) AS parsed (j) ON true;
COMMENT ON VIEW trail.changes IS 'Every stored event.';

-- One row for each key that a table of this name has had. Renaming a column does not make a new key.
CREATE OR REPLACE FUNCTION trail.tables_named(schema_name text, table_name text) RETURNS SETOF trail.keyed_table
LANGUAGE sql STABLE BEGIN ATOMIC
    WITH entries AS (
        SELECT d.source, d.table_id, d.seq, d.definition -> 'key' AS key,
               array_agg(d.table_name) OVER (PARTITION BY d.source, d.table_id) AS names,
               d.definition -> 'key' <> lag(d.definition -> 'key')
                   OVER (PARTITION BY d.source, d.table_id ORDER BY d.seq)
                   AND NOT d.definition ? 'renamed_columns' AS is_new_key
        FROM trail.definitions AS d
        WHERE (d.source, d.table_id) IN (
            SELECT n.source, n.table_id FROM trail.definitions AS n
            WHERE n.table_name = tables_named.table_name
                AND n.schema_name = coalesce(tables_named.schema_name, n.schema_name))),
    eras AS (
        SELECT *, count(*) FILTER (WHERE is_new_key) OVER (PARTITION BY source, table_id ORDER BY seq) AS era
        FROM entries)
    SELECT source, table_id, NULL::text, names, jsonb_agg(DISTINCT key) FROM eras
    GROUP BY source, table_id, names, era;
END;

-- The key under each list of names. It may be given under any of them, or as one bare value.
CREATE OR REPLACE FUNCTION trail.spellings(keys jsonb, key jsonb) RETURNS jsonb[]
LANGUAGE sql IMMUTABLE
RETURN ARRAY(
    SELECT DISTINCT (SELECT jsonb_object_agg(name, CASE WHEN jsonb_typeof(key) = 'object'
                                                        THEN key -> known ELSE key END)
                     FROM unnest(trail.texts(wanted), given) AS pair (name, known))
    FROM jsonb_array_elements(keys) AS wanted, jsonb_array_elements(keys) AS list, trail.texts(list) AS given
    WHERE jsonb_array_length(wanted) = cardinality(given)
        AND CASE WHEN jsonb_typeof(key) = 'object' THEN key ?& given AND key - given = '{}'
                 ELSE cardinality(given) = 1 END);

CREATE OR REPLACE FUNCTION trail.steps_under(t trail.keyed_table, wanted jsonb) RETURNS SETOF trail.row_step
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    spellings jsonb[] := trail.spellings(t.keys, wanted);
    hashes bigint[] := ARRAY(SELECT jsonb_hash_extended(s, 0) FROM unnest(spellings) AS s);
BEGIN
    RETURN QUERY
    SELECT e.at, e.id, e.seq, e.op, CASE WHEN e.old_key <> ALL (spellings) THEN e.old_key END,
           CASE WHEN e.key <> ALL (spellings) THEN e.key END
    FROM trail.events AS e
    WHERE (e.key IS NOT NULL AND jsonb_hash_extended(e.key, 0) = ANY (hashes) AND e.key = ANY (spellings)
           OR e.old_key IS NOT NULL AND jsonb_hash_extended(e.old_key, 0) = ANY (hashes)
               AND e.old_key = ANY (spellings))
        AND e.table_name = ANY (t.names) AND (t.source IS NULL OR e.source = t.source)
        AND (t.table_id IS NULL OR e.table_id = t.table_id)
        AND (t.schema_name IS NULL OR e.schema_name = t.schema_name);
END
$$;

-- From a change of key back to the row's insert, or on to its delete. Other rows may have had the
-- same keys at other times.
CREATE OR REPLACE FUNCTION trail.steps_beyond(t trail.keyed_table, change trail.row_step) RETURNS SETOF trail.row_step
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    goes_back boolean := change.came_from IS NOT NULL;
    step trail.row_step;
    begins boolean;
    ends boolean;
BEGIN
    <<keys>>
    WHILE coalesce(change.came_from, change.went_to) IS NOT NULL LOOP
        FOR step IN
            SELECT * FROM trail.steps_under(t, coalesce(change.came_from, change.went_to)) AS s
            WHERE CASE WHEN goes_back THEN s.seq < change.seq ELSE s.seq > change.seq END
            ORDER BY CASE WHEN goes_back THEN -s.seq ELSE s.seq END
        LOOP
            begins := step.op = 'insert' OR step.came_from IS NOT NULL;
            ends := step.op = 'delete' OR step.went_to IS NOT NULL;
            EXIT keys WHEN CASE WHEN goes_back THEN ends ELSE begins END;
            RETURN NEXT step;
            IF begins OR ends THEN
                change := step;
                CONTINUE keys;
            END IF;
        END LOOP;
        EXIT;
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION trail.history(relation text, key jsonb, source text DEFAULT NULL)
RETURNS SETOF trail.changes
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    path text[] := parse_ident(relation);
    name text := path[cardinality(path)];
    in_schema text := path[cardinality(path) - 1];
    -- Other services describe no tables, so their events are found by the key as it is given.
    own_key jsonb := CASE WHEN jsonb_typeof(key) = 'object'
                          THEN to_jsonb(ARRAY(SELECT jsonb_object_keys(key))) ELSE '["id"]' END;
    tables trail.keyed_table[] := ARRAY(
        SELECT t FROM trail.tables_named(in_schema, name) AS t
        WHERE t.source = coalesce(history.source, t.source))
        || (source, NULL, in_schema, ARRAY[name], jsonb_build_array(own_key))::trail.keyed_table;
BEGIN
    RETURN QUERY
    WITH own AS (
        SELECT t, s, s.seq = max(s.seq) OVER (PARTITION BY t) AS is_last
        FROM unnest(tables) AS t, trail.steps_under(t, history.key) AS s),
    steps AS (
        SELECT (s).at, (s).id FROM own
        UNION
        SELECT b.at, b.id FROM own, trail.steps_beyond(t, s) AS b
        WHERE (t).table_id IS NOT NULL AND ((s).came_from IS NOT NULL OR (s).went_to IS NOT NULL AND is_last))
    SELECT c.* FROM steps,
        LATERAL (SELECT * FROM trail.changes AS f WHERE f.at = steps.at AND f.id = steps.id LIMIT 1) AS c
    ORDER BY min(c.at) OVER (PARTITION BY c.source, c.table_id), c.seq, c.at;
END
$$;
COMMENT ON FUNCTION trail.history(text, jsonb, text) IS 'The events of one row, oldest first.';
