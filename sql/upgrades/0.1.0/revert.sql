ALTER TYPE audit_internal.revert_run ADD ATTRIBUTE failure_code text;
