-- The secret under which hashed columns are recorded. extension/values/hash.cpp reads it.

-- The oldest row counts: a restore may bring its own after one has been made here.
CREATE TABLE audit_internal.hash_secret (
    made_at timestamptz NOT NULL,
    secret  bytea NOT NULL CHECK (length(secret) = 32)
);
ALTER TABLE audit_internal.hash_secret REPLICA IDENTITY FULL;
SELECT pg_catalog.pg_extension_config_dump('audit_internal.hash_secret', '');

CREATE FUNCTION audit_internal.ensure_hash_secret() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF audit.hash(''::text) IS NULL THEN
        LOCK TABLE audit_internal.hash_secret IN SHARE ROW EXCLUSIVE MODE;
        INSERT INTO audit_internal.hash_secret
        SELECT clock_timestamp(), uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())
        WHERE audit.hash(''::text) IS NULL;
    END IF;
END
$$;

CREATE FUNCTION audit.hash(value anyelement) RETURNS text
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'tupletrail_hash';
COMMENT ON FUNCTION audit.hash(anyelement) IS 'A value as hashed columns record it. Needs: read.';

-- For a literal.
CREATE FUNCTION audit.hash(value text) RETURNS text
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'tupletrail_hash';
COMMENT ON FUNCTION audit.hash(text) IS 'A value as hashed columns record it. Needs: read.';

CREATE FUNCTION audit_internal.hash_of_spelling(spelled text) RETURNS text
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'tupletrail_hash_of_spelling';
COMMENT ON FUNCTION audit_internal.hash_of_spelling(text) IS
    'The hash of a value that is given as events spell it. Needs: read.';
