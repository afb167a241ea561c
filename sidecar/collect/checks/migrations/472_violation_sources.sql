-- Two sources can give an event the same id.

DROP INDEX trail.violations_event_id_check_name_idx;
CREATE UNIQUE INDEX ON trail.violations (event_id, check_name, source) WHERE run_id IS NULL;

DROP FUNCTION IF EXISTS trail.earlier_cell;
