-- Admin events: what changes the trail, or access to it. Each is also kept here, beyond retention.

CREATE TABLE audit_internal.admin_log (
    seq         bigint NOT NULL,
    at          timestamptz NOT NULL,
    txid        bigint NOT NULL,
    table_id    bigint NOT NULL,  -- 0 for the whole trail
    schema_name text NOT NULL,
    table_name  text NOT NULL,
    action      text NOT NULL,
    details     jsonb NOT NULL,   -- with action, the event's `new`
    origin      jsonb NOT NULL
);
ALTER TABLE audit_internal.admin_log REPLICA IDENTITY FULL;
CREATE INDEX admin_log_seq_idx ON audit_internal.admin_log (seq);
SELECT pg_catalog.pg_extension_config_dump('audit_internal.admin_log', '');

CREATE VIEW audit.admin_events AS
SELECT seq, at, txid, schema_name, table_name, table_id, action, details,
       origin ->> 'login' AS login, origin ->> 'role' AS role, origin ->> 'actor' AS actor,
       origin -> 'context' AS context, origin ->> 'application' AS application,
       (origin ->> 'client')::inet AS client
FROM audit_internal.admin_log ORDER BY seq;
COMMENT ON VIEW audit.admin_events IS 'Every admin event, whatever the retention. Needs: read.';

CREATE FUNCTION audit_internal.write_admin_event(table_id bigint, schema_name text, table_name text,
    description jsonb) RETURNS bigint
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'tupletrail_write_admin_event';

-- The same, for a session that has the library of version 0.1.0.
CREATE FUNCTION audit_internal.insert_admin_event(table_id bigint, schema_name text, table_name text,
    description jsonb) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- The forwarder's watermark relies on the transaction having its id before it has a seq.
    own_txid CONSTANT bigint := pg_current_xact_id()::text;
    drawn bigint;
BEGIN
    -- No segment goes from here on.
    LOCK TABLE ONLY audit.outbox IN ROW EXCLUSIVE MODE;
    drawn := nextval('audit_internal.event_seq');
    INSERT INTO audit.outbox (seq, at, txid, tx_at, table_id, segment, op, schema_name, table_name,
                              new_values, notes, origin)
    VALUES (drawn, clock_timestamp(), own_txid, now(), table_id, audit_internal.newest_segment(), 'a',
            schema_name, table_name, json_strip_nulls(description::json), '{"tupletrail":2}',
            audit_internal.current_origin());
    RETURN drawn;
END
$$;

CREATE FUNCTION audit_internal.record_admin_event(action text, details jsonb, table_id bigint DEFAULT 0,
    schema_name text DEFAULT 'audit', table_name text DEFAULT 'outbox') RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    description CONSTANT jsonb := jsonb_strip_nulls(details) || jsonb_build_object('action', action);
    drawn bigint;
BEGIN
    PERFORM audit_internal.ensure_segment();
    BEGIN
        drawn := audit_internal.write_admin_event(table_id, schema_name, table_name, description);
    EXCEPTION WHEN undefined_function THEN
        drawn := audit_internal.insert_admin_event(table_id, schema_name, table_name, description);
    END;
    INSERT INTO audit_internal.admin_log
    VALUES (drawn, clock_timestamp(), pg_current_xact_id()::text::bigint, table_id, schema_name, table_name,
            action, description - 'action', audit_internal.current_origin()::jsonb);
END
$$;
