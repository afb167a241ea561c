-- Keeps a copy of each admin event.

CREATE OR REPLACE FUNCTION trail.keep_admin_event() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO trail.admin_events
    SELECT NEW.id, NEW.source, NEW.seq, NEW.at, NEW.schema_name, NEW.table_name, p.new_values ->> 'action',
           nullif(p.new_values, 'null') - 'action', NEW.login, p.fields ->> 'role', NEW.actor, NEW.orphaned
    FROM trail.parse_event(NEW.event) AS p WHERE trail.is_marked(p.fields)
    ON CONFLICT (id, source) DO UPDATE SET orphaned = excluded.orphaned;
    RETURN NULL;
END
$$;
CREATE OR REPLACE TRIGGER keep_admin_event AFTER INSERT OR UPDATE OF orphaned ON trail.events
FOR EACH ROW WHEN (NEW.op = 'admin') EXECUTE FUNCTION trail.keep_admin_event();
