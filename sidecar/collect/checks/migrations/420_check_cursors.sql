INSERT INTO trail.follower_cursors SELECT 'checks', name, revision FROM trail.checks WHERE active AND NOT scheduled;
ALTER TABLE trail.checks DROP revision;

-- 0.1.0 removed these up to a minute after their period.
DROP FUNCTION IF EXISTS trail.expire_violations;
DELETE FROM trail.violations AS v USING trail.partitions AS p
WHERE NOT p.present AND v.run_id IS NULL AND v.event_at >= p.from_at AND v.event_at < p.to_at;
