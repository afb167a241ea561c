ALTER TABLE trail.mirror_marks RENAME TO mirror_table_events;
ALTER TABLE trail.mirror_table_events RENAME reshapes TO changes_columns;
ALTER INDEX trail.mirror_marks_pkey RENAME TO mirror_table_events_pkey;

-- Whether trail.mirror_apply_<id> was written by the present trail.mirror_compile.
-- A column cannot come with a default while functions use the table's row type.
ALTER TABLE trail.mirrors ADD is_compiled boolean;
UPDATE trail.mirrors SET is_compiled = false;
ALTER TABLE trail.mirrors ALTER is_compiled SET DEFAULT false, ALTER is_compiled SET NOT NULL;

-- A store from 0.1.0 has these, some with other names for their arguments.
DROP FUNCTION IF EXISTS trail.mark_before, trail.mirror_reshape, trail.reshape_copy, trail.reshape_audit,
    trail.ripe_events, trail.mirrors_due, trail.mirror_step, trail.mirror_take, trail.mirror_follow;
