ALTER TABLE audit_internal.stored_settings ADD min_retention interval NOT NULL DEFAULT '0';
ALTER TYPE audit_internal.coverage_period ADD ATTRIBUTE whole_since timestamptz;
