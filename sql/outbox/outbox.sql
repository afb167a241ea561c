-- The outbox: one row per event. extension/outbox/row.hpp mirrors its columns.

CREATE SEQUENCE audit_internal.event_seq AS bigint CACHE 1;
SELECT pg_catalog.pg_extension_config_dump('audit_internal.event_seq', '');

-- The JSON is stored as text, so that capture writes it and the forwarder splices it without
-- parsing. It holds no white space outside strings. The parent has no index, because pg_restore
-- would then create each segment's twice.
CREATE TABLE audit.outbox (
    seq             bigint NOT NULL,
    at              timestamptz NOT NULL,
    txid            bigint NOT NULL,
    tx_at           timestamptz NOT NULL,
    table_id        bigint NOT NULL,
    row_locator     bigint,           -- a digest of table_id and key, for audit.history
    old_row_locator bigint,           -- the same of old_key
    segment         integer NOT NULL,
    op              "char" NOT NULL,  -- i insert, u update, d delete, t truncate, r snapshot, s schema, a admin, e erase
    schema_name     text NOT NULL,
    table_name      text NOT NULL,
    key             text,             -- this and the rest: a JSON object, never an empty one
    old_key         text,
    old_values      text,
    new_values      text,
    notes           text,             -- tupletrail, tags, old_tags, masked, hashed, masked_json, as_text, salt;
                                      -- after an erasure also erased, erased_by, salts, hashes
    origin          text NOT NULL     -- login, role, actor, context, application, client, statement
) PARTITION BY LIST (segment);
