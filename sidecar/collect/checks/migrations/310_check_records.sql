-- Finds the runs that have not ended.

CREATE INDEX ON trail.check_runs (check_name) WHERE finished_at IS NULL;
