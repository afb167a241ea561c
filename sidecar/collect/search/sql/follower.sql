-- The search index as a follower of the store.

SELECT trail.add_follower('search');

-- What it has not seen would have to leave it again anyway.
CREATE OR REPLACE FUNCTION trail.search_needs_period(period trail.partitions) RETURNS boolean
LANGUAGE sql IMMUTABLE RETURN false;

CREATE OR REPLACE FUNCTION trail.search_forget_period(period trail.partitions) RETURNS void
LANGUAGE sql BEGIN ATOMIC
    INSERT INTO trail.search_expiries
    SELECT period.from_at, period.to_at, trail.last_revision() WHERE EXISTS (SELECT FROM trail.search_indexes)
    ON CONFLICT DO NOTHING;
END;
