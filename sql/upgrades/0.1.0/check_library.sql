-- A session keeps the library that it loaded first, and the released one lacks this function.
DO $$
BEGIN
    CREATE FUNCTION audit_internal.library_probe() RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'tupletrail_scan_locators';
    DROP FUNCTION audit_internal.library_probe();
EXCEPTION WHEN undefined_function THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'cannot update extension tupletrail: this session has loaded the earlier library',
        HINT = 'Connect again. If shared_preload_libraries names tupletrail, restart the server.';
END
$$;

