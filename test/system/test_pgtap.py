"""Runs each pgTAP file in a database of its own."""

import pytest

from harness import REPOSITORY, run

FILES = sorted((REPOSITORY / "test" / "pgtap").glob("*.sql"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_pgtap(database, file):
    database.execute("CREATE EXTENSION pgtap")
    command = ["pg_prove", "--psql-bin", database.bin / "psql", "--failures", file]
    environment = database.environment() | {"PGCLIENTENCODING": "UTF8"}
    result = run(command, env=environment, cwd=file.parent, check=False)
    if result.returncode != 0:
        pytest.fail(result.stdout + result.stderr, pytrace=False)
