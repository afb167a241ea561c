"""`make test-memory` has to notice a bad access, or a clean run of it means nothing."""

import psycopg
import pytest

from harness import run, scratch_folder
from harness.memory import CheckedPostgres

READS_FREED_MEMORY = """
#include "postgres.h"
#include "fmgr.h"
PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(read_freed);
Datum read_freed(PG_FUNCTION_ARGS) {
  volatile int* number = calloc(1, sizeof(int));
  free((void*)number);
  PG_RETURN_INT32(*number);
}
"""


def test_asan_report_from_a_backend_is_collected():
    with CheckedPostgres("asan") as server:
        library = scratch_folder("library") / "read_freed.so"
        headers = run([server.installation.pg_config, "--includedir-server"]).stdout.strip()
        flags = ["-shared", "-fPIC", "-fsanitize=address", f"-I{headers}"]
        run(["gcc", *flags, "-o", library, "-xc", "-"], stdin=READS_FREED_MEMORY)
        database = server.create_database()
        database.execute(f"CREATE FUNCTION read_freed() RETURNS int LANGUAGE c AS '{library}'")
        assert server.reports() == ""
        with pytest.raises(psycopg.OperationalError):
            database.execute("SELECT read_freed()")
        assert "heap-use-after-free" in server.reports()
