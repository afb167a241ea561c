-- An event is known by its source and id: two databases can give the same id.

-- An event may also be more than one jsonb holds. trail.merge_incoming checks the large ones.
ALTER TABLE trail.events DROP CONSTRAINT event_is_readable, DROP CONSTRAINT events_pkey;
ALTER TABLE trail.events ADD PRIMARY KEY (at, id, source);

ALTER TABLE trail.definitions DROP CONSTRAINT definitions_pkey, ADD PRIMARY KEY (id, source);

-- Writing the table anew is several times faster than updating each row.
ALTER TABLE trail.untimed_ids DROP CONSTRAINT untimed_ids_pkey, ADD source text;
CREATE TEMPORARY TABLE known_ids AS
SELECT id, at, e.source FROM trail.untimed_ids JOIN trail.events AS e USING (at, id);
TRUNCATE trail.untimed_ids;
INSERT INTO trail.untimed_ids SELECT * FROM known_ids;
DROP TABLE known_ids;
ALTER TABLE trail.untimed_ids ADD PRIMARY KEY (id, source);

DROP FUNCTION IF EXISTS trail.clear_orphans();
