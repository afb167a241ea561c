-- Keeps a copy of each schema event.

CREATE OR REPLACE FUNCTION trail.keep_definition() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO trail.definitions
    SELECT NEW.id, NEW.source, NEW.table_id, NEW.seq, NEW.at, NEW.schema_name, NEW.table_name,
           NEW.kafka_topic, NEW.orphaned, definition
    FROM (SELECT trail.event_field(NEW.event, 'new')) AS e (definition)
    WHERE num_nulls(NEW.table_id, NEW.seq, NEW.schema_name, NEW.table_name) = 0
        AND jsonb_typeof(definition -> 'columns') = 'array'
        AND jsonb_typeof(definition -> 'key') = 'array'
    ON CONFLICT (id, source) DO UPDATE SET orphaned = excluded.orphaned;
    RETURN NULL;
END
$$;
CREATE OR REPLACE TRIGGER keep_definition AFTER INSERT OR UPDATE OF orphaned ON trail.events
FOR EACH ROW WHEN (NEW.op = 'schema') EXECUTE FUNCTION trail.keep_definition();
