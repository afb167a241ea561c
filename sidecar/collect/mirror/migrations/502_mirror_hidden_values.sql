-- Both are null for a column that uses neither.
ALTER TYPE trail.mirror_column ADD ATTRIBUTE hashed boolean, ADD ATTRIBUTE json_masks jsonb;
