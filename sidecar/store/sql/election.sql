-- Which collector leads, and which session does each duty. An appointment lasts as long as its lock.

-- Sessions that hold an advisory lock of two numbers.
CREATE OR REPLACE FUNCTION trail.lock_holders(class integer, key integer)
RETURNS TABLE (pid integer, backend_start timestamptz, role name)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pg_stat_clear_snapshot();
    RETURN QUERY
    SELECT a.pid, a.backend_start, a.usename FROM pg_locks AS l JOIN pg_stat_activity AS a ON a.pid = l.pid
    WHERE l.locktype = 'advisory' AND l.granted AND a.datname = current_database()
        AND (l.classid, l.objid, l.objsubid) = (class::oid, key::oid, 2);
END
$$;

-- A role is not shown when another's session began. A collector of 0.1.0 has a lock with a fixed
-- key instead of an appointment, which counts if it logged in as this role.
CREATE OR REPLACE FUNCTION trail.appointed_pid(duty text) RETURNS integer
LANGUAGE sql BEGIN ATOMIC
    SELECT h.pid FROM trail.appointments AS a, trail.lock_holders(hashtext('tupletrail appointment'), a.lock_key) AS h
    WHERE a.name = duty AND h.pid = a.pid AND (h.backend_start <> a.backend_start) IS NOT TRUE
    UNION ALL
    SELECT pid FROM trail.lock_holders(hashtext(CASE duty WHEN '' THEN 'tupletrail' ELSE 'tupletrail duty' END),
                                       CASE duty WHEN '' THEN 1 ELSE hashtext(duty) END)
    WHERE role = session_user
    LIMIT 1;
END;

CREATE OR REPLACE FUNCTION trail.leader_pid() RETURNS integer
LANGUAGE sql RETURN trail.appointed_pid('');
COMMENT ON FUNCTION trail.leader_pid() IS 'The session of the elected collector, if there is one.';

-- Makes others who want the appointment wait for this transaction. A crash ends every appointment,
-- so the commit waits for no disk or standby.
CREATE OR REPLACE FUNCTION trail.reserve_appointment(duty text) RETURNS void
LANGUAGE sql BEGIN ATOMIC
    SELECT set_config('synchronous_commit', 'off', true);
    INSERT INTO trail.appointments VALUES (duty) ON CONFLICT (name) DO UPDATE SET name = duty;
END;

CREATE OR REPLACE FUNCTION trail.appoint(duty text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key integer;
BEGIN
    LOOP
        key := hashtext(gen_random_uuid()::text);
        EXIT WHEN pg_try_advisory_lock(hashtext('tupletrail appointment'), key);
    END LOOP;
    UPDATE trail.appointments SET pid = pg_backend_pid(), lock_key = key,
        backend_start = (SELECT a.backend_start FROM pg_stat_activity AS a WHERE a.pid = pg_backend_pid())
    WHERE name = duty;
END
$$;

CREATE OR REPLACE FUNCTION trail.try_to_lead() RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- So that a standby writes nothing.
    IF trail.leader_pid() IS NOT NULL THEN
        RETURN false;
    END IF;
    PERFORM trail.reserve_appointment('');
    IF trail.leader_pid() IS NOT NULL THEN
        RETURN false;
    END IF;
    PERFORM trail.appoint('');
    RETURN true;
END
$$;

-- Returns once the session that did this duty before has ended.
CREATE OR REPLACE FUNCTION trail.take_duty(duty text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    predecessor integer;
BEGIN
    PERFORM trail.reserve_appointment(duty);
    LOOP
        predecessor := nullif(trail.appointed_pid(duty), pg_backend_pid());
        EXIT WHEN predecessor IS NULL;
        PERFORM pg_terminate_backend(predecessor), pg_sleep(0.02);
    END LOOP;
    PERFORM trail.appoint(duty);
END
$$;
