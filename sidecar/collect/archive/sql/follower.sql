-- The archive as a follower of the store. It has a cursor for each period.

SELECT trail.add_follower('archive', by_period => true);

-- A cursor is not proof enough: files may have been damaged since they were written.
CREATE OR REPLACE FUNCTION trail.archive_needs_period(period trail.partitions) RETURNS boolean
LANGUAGE sql STABLE
RETURN trail.is_following('archive') AND NOT EXISTS (
    SELECT FROM trail.archive_read_backs AS r
    WHERE r.name = period.name AND r.read_at > now() - interval '1 hour'
        AND r.revision >= trail.last_revision_in(period));

CREATE OR REPLACE FUNCTION trail.archive_forget_period(period trail.partitions) RETURNS void
LANGUAGE sql BEGIN ATOMIC
    DELETE FROM trail.archive_read_backs AS r WHERE r.name = period.name;
END;

-- The archive's own job rewrites the files, and notes how that went.
CREATE OR REPLACE FUNCTION trail.archive_erase(e trail.erasures, OUT state text, OUT detail text)
LANGUAGE sql STABLE BEGIN ATOMIC
    SELECT CASE WHEN EXISTS (SELECT FROM trail.archive_files WHERE kind = 'events') THEN 'pending' ELSE 'none' END,
           'the collector''s configuration no longer has the archive'
    WHERE NOT trail.is_following('archive');
END;
