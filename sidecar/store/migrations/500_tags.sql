-- Finds events by their tags. The column is null unless an event has some, so no other is rewritten
-- or indexed.

-- A list of `tags` and, if there are any, `old_tags`, with values as text and without nulls. So
-- @> asks for several tags within one of the two.
ALTER TABLE trail.events ADD tag_sets jsonb;

-- With fastupdate, every lookup would also read the list of entries that are pending.
CREATE INDEX ON trail.events USING gin (tag_sets jsonb_path_ops) WITH (fastupdate = off)
WHERE tag_sets IS NOT NULL;
