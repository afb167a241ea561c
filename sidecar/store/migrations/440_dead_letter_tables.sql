-- A dead letter says whose it is, as far as that can be read.

ALTER TABLE trail.dead_letters ADD source text, ADD schema_name text, ADD table_name text,
    ADD table_id bigint, ADD seq bigint, ADD event_id uuid;
CREATE INDEX ON trail.dead_letters (table_id) WHERE table_id IS NOT NULL;
CREATE INDEX ON trail.dead_letters (table_name) WHERE table_name IS NOT NULL;

-- The earlier ones are read only if a forwarder wrote them. A part has its table from the shortened
-- event that came before it.
WITH heads AS (
    SELECT ctid AS place, found[1]::uuid AS event_id, found[2] AS source, found[3]::bigint AS seq,
           substring(head FROM ',"table_id":(\d{1,18}),"op":')::bigint AS table_id
    FROM trail.dead_letters, encode(substring(value FOR 2000), 'escape') AS head,
        regexp_match(head, '^\{"v":1,"id":"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})",'
                           '"source":"([^"\\]+)"(?:,"seq":(\d{1,18}),)?') AS found
    WHERE found IS NOT NULL),
letters AS (
    SELECT place, event_id, source, max(seq) OVER one_event AS seq, max(table_id) OVER one_event AS table_id
    FROM heads WINDOW one_event AS (PARTITION BY source, event_id))
UPDATE trail.dead_letters AS d
SET (event_id, source, seq, table_id) = (l.event_id, l.source, l.seq, l.table_id),
    (schema_name, table_name) = (
        SELECT t.schema_name, t.table_name FROM trail.definitions AS t
        WHERE (t.source, t.table_id) = (l.source, l.table_id) AND t.seq <= l.seq ORDER BY t.seq DESC LIMIT 1)
FROM letters AS l WHERE d.ctid = l.place;

ALTER TABLE trail.parts ADD source text, ADD schema_name text, ADD table_name text,
    ADD table_id bigint, ADD seq bigint;
UPDATE trail.parts SET (source, schema_name, table_name, table_id, seq) = (
    SELECT j ->> 'source', left(j ->> 'schema', 255), left(j ->> 'table', 255),
           substring(j ->> 'table_id' FROM '^\d{1,18}$')::bigint, substring(j ->> 'seq' FROM '^\d{1,18}$')::bigint
    FROM (SELECT record::jsonb OFFSET 0) AS parsed (j));
ALTER TABLE trail.parts ALTER source SET NOT NULL;

DROP FUNCTION IF EXISTS trail.give_up_parts(uuid, text);
