-- A row's history includes the truncates of its table.
CREATE INDEX ON trail.events (table_name) WHERE op = 'truncate';
