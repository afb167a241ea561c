-- The outbox as people read it.

-- UUID version 7: milliseconds, then the microseconds within them, then seq.
CREATE FUNCTION audit_internal.event_id(at timestamptz, seq bigint) RETURNS uuid
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (lpad(to_hex(floor(extract(epoch FROM at) * 1000)::bigint), 12, '0') || '7'
        || lpad(to_hex(extract(microseconds FROM at)::integer % 1000), 3, '0')
        || to_hex(seq | (1::bigint << 63)))::uuid;
COMMENT ON FUNCTION audit_internal.event_id(timestamptz, bigint) IS
    'The id of an event. Needs: read, forward.';

CREATE VIEW audit_internal.events AS
SELECT audit_internal.event_id(o.at, o.seq) AS id, o.seq, o.at, o.txid, o.tx_at,
       o.schema_name, o.table_name, o.table_id,
       CASE o.op WHEN 'i' THEN 'insert' WHEN 'u' THEN 'update' WHEN 'd' THEN 'delete'
                 WHEN 't' THEN 'truncate' WHEN 'r' THEN 'snapshot' WHEN 's' THEN 'schema'
                 WHEN 'a' THEN 'admin' WHEN 'e' THEN 'erase' END AS op,
       o.key::jsonb, o.old_key::jsonb, o.old_values::jsonb, o.new_values::jsonb,
       CASE WHEN o.notes::jsonb ? 'masked'
            THEN ARRAY(SELECT jsonb_array_elements_text(o.notes::jsonb -> 'masked')) END AS masked,
       CASE WHEN o.notes::jsonb ? 'as_text'
            THEN ARRAY(SELECT jsonb_array_elements_text(o.notes::jsonb -> 'as_text')) END AS as_text,
       o.origin::jsonb ->> 'login' AS login, o.origin::jsonb ->> 'role' AS role,
       o.origin::jsonb ->> 'actor' AS actor, o.origin::jsonb -> 'context' AS context,
       o.origin::jsonb ->> 'application' AS application,
       (o.origin::jsonb ->> 'client')::inet AS client, o.origin::jsonb ->> 'statement' AS statement,
       o.row_locator, o.notes::jsonb -> 'tags' AS tags, o.notes::jsonb -> 'old_tags' AS old_tags,
       CASE WHEN o.notes::jsonb ? 'hashed'
            THEN ARRAY(SELECT jsonb_array_elements_text(o.notes::jsonb -> 'hashed')) END AS hashed,
       CASE WHEN o.notes::jsonb ? 'masked_json'
            THEN ARRAY(SELECT jsonb_array_elements_text(o.notes::jsonb -> 'masked_json')) END AS masked_json,
       CASE WHEN o.notes::jsonb ? 'erased'
            THEN ARRAY(SELECT jsonb_array_elements_text(o.notes::jsonb -> 'erased')) END AS erased,
       CASE WHEN o.notes::jsonb ? 'erased_by'
            THEN ARRAY(SELECT jsonb_array_elements_text(o.notes::jsonb -> 'erased_by')) END AS erased_by
FROM audit.outbox AS o;
COMMENT ON VIEW audit_internal.events IS 'audit.changes with each event''s locator. Needs: read.';

CREATE VIEW audit.changes AS
SELECT id, seq, at, txid, tx_at, schema_name, table_name, table_id, op, key, old_key, old_values,
       new_values, masked, as_text, login, role, actor, context, application, client, statement,
       tags, old_tags, hashed, masked_json, erased, erased_by
FROM audit_internal.events;
COMMENT ON VIEW audit.changes IS 'Every retained event. Needs: read, forward.';
COMMENT ON TABLE audit.outbox IS 'Every retained event, as it is stored. Needs: read, forward.';
