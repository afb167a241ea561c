-- What the event triggers do. "rows_changed" in an event says that rows changed without row events.

CREATE FUNCTION audit_internal.cause_of(command audit_internal.ddl_command) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- Until a restore has set the sequence, an event would take the seq of a restored one.
    -- With several jobs it may go on switching triggers off and on after that.
    IF command.may_be_restore AND NOT (
        SELECT s.is_called AND (u.is_called OR num_nulls(command.disables_triggers,
                                                         command.enables_triggers) = 2)
        FROM audit_internal.event_seq AS s, audit_internal.trail_in_use AS u) THEN
        RETURN '{"quiet": true}';
    END IF;
    RETURN jsonb_build_object('command', command.tag);
END
$$;

CREATE FUNCTION audit_internal.partition_cause(action text, partition text) RETURNS jsonb
LANGUAGE sql IMMUTABLE
RETURN jsonb_build_object('action', action, 'partition', partition, 'rows_changed', true);

CREATE FUNCTION audit_internal.after_partition_truncate(root oid, partition oid) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM audit_internal.follow_table(root, '{"command": "TRUNCATE"}'
        || audit_internal.partition_cause('rewritten', partition::regclass::text));
END
$$;

CREATE FUNCTION audit_internal.follow_rewrite(command audit_internal.ddl_command) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    for_logging CONSTANT integer := 1;
    for_default_or_type CONSTANT integer := 2 | 4;
    relid oid := pg_event_trigger_table_rewrite_oid();
    reason integer := pg_event_trigger_table_rewrite_reason();
    root oid := audit_internal.audited_table_of(relid);
BEGIN
    -- Other rewrites keep every value, but a crash may have emptied a table while it was unlogged.
    IF root IS NOT NULL AND (reason & for_default_or_type <> 0 OR (reason & for_logging <> 0
        AND (SELECT relpersistence FROM pg_class WHERE oid = relid) = 'u')) THEN
        PERFORM audit_internal.follow_table(root, audit_internal.cause_of(command)
            || audit_internal.partition_cause('rewritten', NULL));
    END IF;
END
$$;

CREATE FUNCTION audit_internal.follow_dropped_trigger(command audit_internal.ddl_command,
    table_id bigint, relation text, with_its_table boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    root oid := audit_internal.table_with_id(table_id);
    cause jsonb := audit_internal.cause_of(command);
BEGIN
    IF NOT (with_its_table OR command.by_superuser) THEN
        PERFORM audit_internal.refuse_tampering(relation);
    ELSIF root IS NULL THEN
        PERFORM audit_internal.record_end(
            table_id, CASE WHEN with_its_table THEN 'dropped' ELSE 'disabled' END, cause)
        WHERE NOT cause ? 'quiet';
    ELSIF with_its_table THEN
        PERFORM audit_internal.follow_table(
            root, cause || audit_internal.partition_cause('detached', relation));
    ELSE
        PERFORM audit_internal.follow_table(root, cause || '{"action": "trigger"}');
    END IF;
END
$$;

CREATE FUNCTION audit_internal.follow_drops(command audit_internal.ddl_command) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dropped record;
BEGIN
    FOR dropped IN
        SELECT d.object_type, d.original, min(d.objid) AS relid,
               format('%I.%I', d.address_names[1], d.address_names[2]) AS relation,
               audit_internal.table_id_of_trigger(d.address_names[3]) AS table_id,
               array_agg(d.address_names[3]) AS names
        FROM pg_event_trigger_dropped_objects() AS d
        WHERE d.object_type = 'table column'
            OR (d.object_type = 'trigger' AND starts_with(d.address_names[3], 'tupletrail_'))
            OR (d.object_type = 'table' AND d.schema_name = 'audit'
                AND d.object_name ~ '^outbox_[0-9]{8}$')
        GROUP BY 1, 2, d.address_names[1], d.address_names[2], 5 ORDER BY 1, 4
    LOOP
        IF dropped.object_type = 'table' THEN
            PERFORM audit_internal.refuse_damage() WHERE NOT command.by_superuser;
        ELSIF dropped.object_type = 'trigger' THEN
            PERFORM audit_internal.follow_dropped_trigger(command, dropped.table_id, dropped.relation,
                                                          NOT dropped.original)
            WHERE dropped.table_id IS NOT NULL;
        ELSE
            IF audit_internal.audited_table_of(dropped.relid) = dropped.relid THEN
                PERFORM audit_internal.follow_table(dropped.relid, audit_internal.cause_of(command)
                    || jsonb_build_object('action', 'altered', 'dropped_columns', dropped.names));
            END IF;
        END IF;
    END LOOP;
END
$$;

CREATE FUNCTION audit_internal.follow_detach(parent oid, partition oid, cause jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    root oid := audit_internal.audited_table_of(parent);
BEGIN
    IF root IS NOT NULL THEN
        PERFORM audit_internal.remove_triggers(partition, ((audit_internal.facts_of(root)).settings).id);
        PERFORM audit_internal.follow_table(
            root, cause || audit_internal.partition_cause('detached', partition::regclass::text));
    END IF;
    -- It is a table of its own now, and its schema's rule may call for it.
    PERFORM audit_internal.follow_table(partition, cause, root);
END
$$;

CREATE FUNCTION audit_internal.follow_attach(partition oid, is_new boolean, cause jsonb)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    root oid := audit_internal.audited_table_of(partition);
    f audit_internal.table_facts;
BEGIN
    IF root <> partition THEN
        f := audit_internal.facts_of(root);
        PERFORM audit_internal.add_triggers(partition, (f.settings).id, NULL) WHERE f.refusal IS NULL;
        PERFORM audit_internal.follow_table(root, cause
            || audit_internal.partition_cause('attached', partition::regclass::text)
            || jsonb_build_object('rows_changed', nullif(NOT is_new, false)));
    END IF;
END
$$;

-- A restore over a trail that is in use sets the sequence back to where the dump had it.
CREATE FUNCTION audit_internal.catch_up_sequence() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
BEGIN
    IF (SELECT is_called FROM audit_internal.trail_in_use) THEN
        PERFORM setval('audit_internal.event_seq', max(seq)) FROM audit.outbox
        WHERE seq > (SELECT last_value FROM audit_internal.event_seq);
    END IF;
END
$$;

-- A restore creates triggers one by one and sets their mode, among other commands and before the
-- log may be there. It is left alone; audit.maintain makes up for a mistaken guess. A new key cannot
-- wait, nor can a switched-off trigger, which will be on again by then.
CREATE FUNCTION audit_internal.follow_restore(command audit_internal.ddl_command, relid oid)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    f audit_internal.table_facts := audit_internal.facts_of(relid);
BEGIN
    IF (f.settings).id IS NOT NULL THEN
        -- A dump of single tables brings none.
        PERFORM audit_internal.ensure_segment(), audit_internal.catch_up_sequence();
        PERFORM audit_internal.follow_table(relid, audit_internal.cause_of(command))
        WHERE (audit_internal.resolve(f, f.settings)).key NOT IN ('{}', (f.settings).key)
            OR (command.disables_triggers AND f.trigger_modes && '{D,R}');
    END IF;
END
$$;

CREATE FUNCTION audit_internal.follow_reached(command audit_internal.ddl_command, relid oid,
    touches_our_trigger boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    cause jsonb := audit_internal.cause_of(command);
BEGIN
    IF command.may_be_restore
        AND (NOT command.is_migration OR audit_internal.audited_table_of(relid) IS NULL) THEN
        PERFORM audit_internal.follow_restore(command, relid);
        RETURN;
    ELSIF command.disables_triggers AND NOT command.by_superuser
        AND (audit_internal.facts_of(relid)).trigger_modes && '{D,R}' THEN
        PERFORM audit_internal.refuse_tampering(relid::regclass::text);
    ELSIF touches_our_trigger THEN
        cause := cause || '{"action": "trigger"}';
    ELSIF command.old_column IS NOT NULL THEN
        cause := cause || jsonb_build_object(
            'renamed_columns', jsonb_build_object(command.old_column, command.new_name));
    END IF;
    PERFORM audit_internal.follow_table(relid, cause);
END
$$;

-- Maintenance may enrol a table before a restore brings its own triggers. With both sets, each
-- change would be recorded twice.
CREATE FUNCTION audit_internal.retire_rival_triggers(t pg_trigger, cause jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM audit_internal.remove_triggers(t.tgrelid, rival),
            audit_internal.record_end(rival, 'disabled', cause - 'quiet')
    FROM unnest(ARRAY(
        SELECT DISTINCT audit_internal.table_id_of_trigger(r.tgname::text) FROM pg_trigger AS r
        WHERE r.tgrelid = t.tgrelid AND (r.tgfoid, r.tgparentid, r.tgnargs) = (t.tgfoid, 0, 1))) AS rival
    WHERE t.tgnargs = 1 AND rival <> audit_internal.table_id_of_trigger(t.tgname::text);
END
$$;

CREATE FUNCTION audit_internal.follow_schema_rename(old_name text, new_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM audit_internal.schema_rules WHERE schema_name = old_name) THEN
        DELETE FROM audit_internal.schema_rules WHERE schema_name = new_name;
        UPDATE audit_internal.schema_rules SET schema_name = new_name WHERE schema_name = old_name;
    END IF;
END
$$;

CREATE FUNCTION audit_internal.follow_commands(command audit_internal.ddl_command) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    done record;
    relids oid[] := '{}';
    types oid[] := '{}';
    schemas oid[] := '{}';
    touches_our_trigger boolean := false;
    relid oid;
BEGIN
    FOR done IN SELECT classid, objid, command_tag, object_type FROM pg_event_trigger_ddl_commands()
                WHERE command_tag NOT IN ('COMMENT', 'SECURITY LABEL') AND object_type <> 'index'
    LOOP
        IF done.classid = 'pg_class'::regclass THEN
            relids := relids || done.objid;
            IF done.command_tag IN ('CREATE TABLE', 'CREATE FOREIGN TABLE') THEN
                PERFORM audit_internal.follow_attach(c.oid, true, audit_internal.cause_of(command))
                FROM pg_class AS c WHERE c.oid = done.objid AND c.relispartition;
            END IF;
        ELSIF done.classid = 'pg_type'::regclass THEN
            types := types || done.objid;
        ELSIF done.classid = 'pg_namespace'::regclass AND command.old_schema IS NOT NULL THEN
            schemas := schemas || done.objid;
            PERFORM audit_internal.follow_schema_rename(command.old_schema, command.new_name);
        ELSIF done.classid = 'pg_trigger'::regclass THEN
            IF audit_internal.guard_trigger(command, done.objid) THEN
                touches_our_trigger := true;
                PERFORM audit_internal.retire_rival_triggers(t, audit_internal.cause_of(command))
                FROM pg_trigger AS t WHERE t.oid = done.objid AND command.may_be_restore;
                relids := relids || (SELECT tgrelid FROM pg_trigger WHERE oid = done.objid);
            END IF;
        END IF;
    END LOOP;

    IF command.attached IS NOT NULL THEN
        PERFORM audit_internal.follow_attach(command.attached, false, audit_internal.cause_of(command));
    ELSIF command.detached IS NOT NULL AND relids <> '{}' THEN
        PERFORM audit_internal.follow_detach(relids[1], command.detached,
                                             audit_internal.cause_of(command));
    ELSIF relids <> '{}' OR schemas <> '{}' THEN
        FOREACH relid IN ARRAY audit_internal.tables_reached(relids, schemas) LOOP
            PERFORM audit_internal.follow_reached(command, relid, touches_our_trigger);
        END LOOP;
    END IF;

    -- A renamed label or a changed composite type changes what stored values read as.
    IF command.is_migration THEN
        FOREACH relid IN ARRAY audit_internal.tables_using(types, relids) LOOP
            PERFORM audit_internal.follow_table(relid, audit_internal.cause_of(command)
                || CASE WHEN command.renames_label OR command.changes_columns
                        THEN audit_internal.partition_cause('rewritten', NULL) ELSE '{}' END);
        END LOOP;
    END IF;
END
$$;

CREATE FUNCTION audit_internal.follow_ddl(description text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    command audit_internal.ddl_command :=
        json_populate_record(NULL::audit_internal.ddl_command, description::json);
BEGIN
    CASE command.event
        WHEN 'ddl_command_start' THEN PERFORM audit_internal.guard_extension_drop(command);
        WHEN 'table_rewrite' THEN PERFORM audit_internal.follow_rewrite(command);
        WHEN 'sql_drop' THEN PERFORM audit_internal.follow_drops(command);
        ELSE PERFORM audit_internal.follow_commands(command);
    END CASE;
END
$$;

CREATE FUNCTION audit_internal.on_ddl() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'tupletrail_on_ddl';
