-- The checks on each change as a follower of the store. Each has a cursor of its own.

SELECT trail.add_follower('checks');

CREATE OR REPLACE FUNCTION trail.checks_needs_period(period trail.partitions) RETURNS boolean
LANGUAGE sql STABLE RETURN trail.has_unread('checks', period);

-- A violation holds values of its event, so it goes when the event does.
CREATE OR REPLACE FUNCTION trail.checks_forget_period(period trail.partitions) RETURNS void
LANGUAGE sql BEGIN ATOMIC
    DELETE FROM trail.violations WHERE run_id IS NULL AND event_at >= period.from_at AND event_at < period.to_at;
END;
