"""The portable edition, installed as on a managed host: by a role that is no superuser."""

import functools
import os

from harness.database import SUPERUSER, Database
from harness.process import run
from harness.workspace import REPOSITORY

# "extension", "portable", or "portable+events" for a host that allows event triggers.
EDITION = os.environ.get("EDITION", "extension")
TRAIL_OWNER = "trail_owner"


@functools.cache
def portable_script() -> str:
    return run([REPOSITORY / "scripts" / "portable-sql.sh"]).stdout


def give_to_trail_owner(database: Database) -> None:
    if not database.value("SELECT to_regrole(%s)::text", [TRAIL_OWNER]):
        database.execute(f"CREATE ROLE {TRAIL_OWNER} LOGIN CREATEROLE IN ROLE pg_monitor")
    database.execute(f'ALTER DATABASE "{database.name}" OWNER TO {TRAIL_OWNER}')


def install(database: Database, edition: str = EDITION) -> None:
    if edition == "extension":
        database.execute("CREATE EXTENSION tupletrail")
        return
    give_to_trail_owner(database)
    database.execute(portable_script(), user=TRAIL_OWNER)
    if edition == "portable+events":
        database.execute("SELECT audit_portable.add_event_triggers()")


def let_owner_act_for_every_role(database: Database) -> None:
    """For the suites of both editions, whose tables belong to the superuser and to passing roles.

    Membership gives an owner's rights, and not a superuser's.
    """
    database.execute(
        f"""CREATE SCHEMA harness;
            CREATE FUNCTION harness.join_owners() RETURNS event_trigger
            LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog AS $$
            DECLARE
                owner regrole;
            BEGIN
                FOR owner IN SELECT oid FROM pg_roles WHERE rolname !~ '^pg_'
                    AND NOT pg_has_role('{TRAIL_OWNER}', oid, 'USAGE')
                    AND (rolsuper OR NOT pg_has_role(oid, '{TRAIL_OWNER}', 'MEMBER'))
                LOOP
                    BEGIN
                        EXECUTE format('GRANT %s TO {TRAIL_OWNER}', owner);
                    EXCEPTION WHEN unique_violation THEN  -- another session was quicker
                    END;
                END LOOP;
            END $$;
            CREATE EVENT TRIGGER join_owners ON ddl_command_start
                WHEN TAG IN ('CREATE TABLE', 'ALTER TABLE')
                EXECUTE FUNCTION harness.join_owners()""",
        user=SUPERUSER,
    )
