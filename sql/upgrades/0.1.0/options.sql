ALTER TYPE audit_internal.table_settings
    ADD ATTRIBUTE tags jsonb,
    ADD ATTRIBUTE hash text[],
    ADD ATTRIBUTE mask_json jsonb,
    ADD ATTRIBUTE require_actor boolean,
    ADD ATTRIBUTE dormant_tags jsonb,
    ADD ATTRIBUTE dormant_hash text[],
    ADD ATTRIBUTE dormant_mask_json jsonb;

ALTER TYPE audit_internal.table_facts
    ADD ATTRIBUTE json_columns text[],
    ADD ATTRIBUTE imposed_hash text[],
    ADD ATTRIBUTE imposed_mask_json jsonb,
    ADD ATTRIBUTE imposed_tags jsonb,
    ADD ATTRIBUTE rule_requires_actor boolean;

ALTER TABLE audit_internal.schema_rules
    ADD COLUMN tags jsonb NOT NULL DEFAULT '{}',
    ADD COLUMN hash_like text[] NOT NULL DEFAULT '{}',
    ADD COLUMN require_actor boolean NOT NULL DEFAULT false;

CREATE TABLE audit_internal.library_change (at timestamptz NOT NULL, pid integer NOT NULL);
INSERT INTO audit_internal.library_change VALUES (clock_timestamp(), pg_backend_pid());

