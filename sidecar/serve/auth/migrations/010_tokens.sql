-- Tokens and nonces. 0.1.0 made these tables without recording a migration, and its servers read
-- trail_api.version.
DO $$
BEGIN
    IF to_regclass('trail_api.version') IS NOT NULL THEN
        RETURN;
    END IF;
    CREATE TABLE trail_api.version (version integer PRIMARY KEY);
    INSERT INTO trail_api.version VALUES (1);
    CREATE TABLE trail_api.tokens (
        name        text PRIMARY KEY,
        role        text NOT NULL CHECK (role IN ('reader', 'admin', 'app')),
        tables      text[],
        secret_hash text UNIQUE,
        signing_key text,
        created_at  timestamptz NOT NULL DEFAULT now(),
        expires_at  timestamptz,
        revoked_at  timestamptz
    );
    CREATE TABLE trail_api.nonces (
        app       text,
        nonce     text,
        signed_at timestamptz NOT NULL,
        PRIMARY KEY (app, nonce)
    );
    CREATE INDEX ON trail_api.nonces (signed_at);
    -- Undoes ALTER DEFAULT PRIVILEGES, which could let others read keys or add tokens.
    EXECUTE 'REVOKE ALL ON ALL TABLES IN SCHEMA trail_api FROM ' || concat_ws(', ', 'PUBLIC', (
        SELECT string_agg(DISTINCT a.grantee::regrole::text, ', ')
        FROM pg_class AS c, aclexplode(c.relacl) AS a
        WHERE c.relnamespace = 'trail_api'::regnamespace AND a.grantee NOT IN (0, c.relowner)));
END
$$;
