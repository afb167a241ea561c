-- Reads an event's text. `old` and `new` may each fill a jsonb, so a large event is parsed in pieces.

-- jsonb takes less than 16 times the room of its text, and holds 256 MB.
CREATE OR REPLACE FUNCTION trail.is_large(event text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN octet_length(event) > 16000000;

CREATE OR REPLACE FUNCTION trail.event_field(event text, name text) RETURNS jsonb
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN trail.is_large(event) THEN (event::json -> name)::jsonb ELSE event::jsonb -> name END;

CREATE OR REPLACE FUNCTION trail.without_values(event text) RETURNS jsonb
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (SELECT jsonb_object_agg(key, value::jsonb) FROM json_each(event::json) WHERE key NOT IN ('old', 'new'));

-- `fields` lacks `old` and `new` if the event is large. OFFSET 0 makes it parse a small event once,
-- and only if a column asks for that.
CREATE OR REPLACE FUNCTION trail.parse_event(event text)
RETURNS TABLE (fields jsonb, old_values jsonb, new_values jsonb)
LANGUAGE sql IMMUTABLE PARALLEL SAFE BEGIN ATOMIC
    SELECT j, CASE WHEN trail.is_large(event) THEN (event::json -> 'old')::jsonb ELSE j -> 'old' END,
           CASE WHEN trail.is_large(event) THEN (event::json -> 'new')::jsonb ELSE j -> 'new' END
    FROM (SELECT CASE WHEN trail.is_large(event) THEN trail.without_values(event) ELSE event::jsonb END
          OFFSET 0) AS parsed (j);
END;

-- Without the marker, tags, old_tags, hashed, masked_json, erased and the ops admin and erase are a service's own data.
CREATE OR REPLACE FUNCTION trail.is_marked(event jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN ((event -> 'tupletrail')::text = '2') IS TRUE;

CREATE OR REPLACE FUNCTION trail.marked_field(event jsonb, name text) RETURNS jsonb
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN CASE WHEN trail.is_marked(event) THEN nullif(event -> name, 'null') END;

-- A sealing forwarder has drawn its salt, so each publication has another. See event/digest.hpp.
CREATE OR REPLACE FUNCTION trail.has_late_salt(event text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN right(event, 18) = ',"late_salt":true}';

-- Null unless an erasure has blanked the event. Only then is it parsed.
CREATE OR REPLACE FUNCTION trail.erasures_in(event text) RETURNS jsonb
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN strpos(event, '"erased_by":[') > 0 THEN trail.marked_field(trail.without_values(event), 'erased_by') END;
