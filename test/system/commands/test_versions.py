"""The program and the extension refuse each other's other versions, and say what to upgrade."""

import pytest

from harness import BINARY, run

MAJOR, MINOR, _ = run([BINARY, "--version"]).stdout.split()[-1].split(".")


def pretend(database, version):
    database.execute(
        "UPDATE pg_extension SET extversion = %s WHERE extname = 'tupletrail'", [version]
    )


@pytest.mark.parametrize("command", [["forward"], ["status"], ["replay", "--topic", "again"]])
@pytest.mark.parametrize(
    ("version", "fix"),
    [("99.0.0", "Upgrade this program."), ("0.0.9", "ALTER EXTENSION tupletrail UPDATE")],
)
def test_another_version_is_refused(database, make_forwarder, command, version, fix):
    pretend(database, version)
    result = make_forwarder().command(*command, check=False)
    assert result.returncode == 1
    assert f"the extension is version {version}" in result.stderr
    assert fix in result.stderr


def test_another_patch_level_fits(database, make_forwarder):
    pretend(database, f"{MAJOR}.{MINOR}.99")
    assert "outbox" in make_forwarder().command("status").stdout


def test_the_dump_of_a_later_outbox_is_refused(postgres, database):
    database.execute(
        """CREATE TABLE t (); SELECT audit.enable('t');
           ALTER TABLE audit_internal.segment_log
               DROP CONSTRAINT upgrade_tupletrail_to_read_this_outbox;
           UPDATE audit_internal.segment_log SET format_version = 2"""
    )
    with pytest.raises(RuntimeError, match="upgrade_tupletrail_to_read_this_outbox"):
        postgres.create_database(extension=False).restore(database.dump())
