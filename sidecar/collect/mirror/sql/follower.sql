-- The mirror as a follower of the store.

SELECT trail.add_follower('mirror');

CREATE OR REPLACE FUNCTION trail.mirror_needs_period(period trail.partitions) RETURNS boolean
LANGUAGE sql STABLE
RETURN trail.has_unread('mirror', period)
    OR EXISTS (SELECT FROM trail.mirror_queue WHERE at >= period.from_at AND at < period.to_at AND problem IS NULL);

CREATE OR REPLACE FUNCTION trail.mirror_done_revision() RETURNS bigint
LANGUAGE sql STABLE
RETURN least(coalesce(trail.cursor_of('mirror'), 0),
             (SELECT min(revision) - 1 FROM trail.mirror_queue WHERE problem IS NULL));

-- Mirror tables outlive the events.
CREATE OR REPLACE FUNCTION trail.mirror_forget_period(period trail.partitions) RETURNS void
LANGUAGE sql BEGIN ATOMIC END;

-- Leaves the tables, and lets retention go on without them.
CREATE OR REPLACE FUNCTION trail.mirror_off() RETURNS void
LANGUAGE sql BEGIN ATOMIC
    SELECT trail.drop_cursors('mirror');
    DELETE FROM trail.mirror_queue;
    UPDATE trail.mirrors SET active = false, has_claim = false, queued_names = '{}' WHERE active;
END;
