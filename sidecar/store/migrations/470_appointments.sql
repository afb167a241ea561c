-- The session that leads the collectors, and the one that does each duty. Any role can take any
-- advisory lock, so each locks a random key and names it here.
CREATE TABLE trail.appointments (
    name          text PRIMARY KEY,  -- a duty, or empty for the leader
    pid           integer,
    backend_start timestamptz,
    lock_key      integer
);
