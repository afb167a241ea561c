-- Verifying as a follower of the store. It keeps no copy of any event.

SELECT trail.add_follower('seals');

CREATE OR REPLACE FUNCTION trail.seals_needs_period(period trail.partitions) RETURNS boolean
LANGUAGE sql STABLE RETURN trail.is_following('seals') AND trail.has_unread('seals', period);

CREATE OR REPLACE FUNCTION trail.seals_forget_period(period trail.partitions) RETURNS void
LANGUAGE sql BEGIN ATOMIC END;

-- Where a round ends that begins after a revision: at most `most` events, or seals that name as many.
CREATE OR REPLACE FUNCTION trail.end_of_round(after bigint, up_to bigint, most integer) RETURNS bigint
LANGUAGE sql STABLE
RETURN least(
    up_to,
    (SELECT revision + most FROM trail.feed(after, up_to, 1)),
    (SELECT min(revision) FROM (
         SELECT revision, sum(octet_length(body)) OVER (ORDER BY revision) AS bytes
         FROM (SELECT * FROM trail.seals WHERE revision > after ORDER BY revision LIMIT most) AS s) AS sized
     WHERE bytes > 100 * most));

-- A failed run counts until a later one has passed over the same times.
CREATE OR REPLACE VIEW trail.last_verification AS
SELECT * FROM trail.verifications AS v
ORDER BY problems > 0 AND NOT EXISTS (
    SELECT FROM trail.verifications AS later
    WHERE later.at > v.at AND later.problems = 0 AND later.covered @> v.covered) DESC, at DESC
LIMIT 1;

CREATE OR REPLACE FUNCTION trail.seals_health() RETURNS SETOF trail.health_part
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    (SELECT 'seals', 'seals', source, 'failed', 'troubled', now() - min(found_at),
            format('%s did not verify, such as %s', count(*), min(format('%s: %s', subject, detail))),
            'Run tupletrail verify. Delete the rows of trail.seal_problems once they are explained.'
     FROM trail.seal_problems GROUP BY source ORDER BY source LIMIT 20)
    UNION ALL
    SELECT 'seals', 'seals', NULL, 'none', 'troubled', NULL, 'the collector has public keys, but no seal has come',
           'Give the forwarder seal.private_key.'
    WHERE NOT EXISTS (SELECT FROM trail.seals) AND EXISTS (SELECT FROM trail.definitions)
        AND trail.cursor_of('seals') > 0
    UNION ALL
    SELECT 'seals', 'verification', NULL, CASE WHEN problems = 0 THEN 'passed' ELSE 'failed' END,
           CASE WHEN problems = 0 THEN 'healthy' ELSE 'troubled' END, now() - at,
           format('tupletrail verify found %s problems %s ago, and verified %s events%s', problems,
                  trail.in_words(now() - at), events, CASE WHEN covered <> '(,)' THEN ' of a chosen time' END),
           CASE WHEN problems > 0 THEN 'Run tupletrail verify again, and read what it names.' END
    FROM trail.last_verification
$$;
