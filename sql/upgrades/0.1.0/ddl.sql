ALTER TYPE audit_internal.ddl_command
    ADD ATTRIBUTE empty_partitions oid[],
    ADD ATTRIBUTE copied_tables oid[],
    ADD ATTRIBUTE cast_columns text[],
    ADD ATTRIBUTE computed_columns text[],
    ADD ATTRIBUTE dropped_partitions oid[],
    ADD ATTRIBUTE their_ancestors oid[];
