"""PgBouncer in transaction mode, in front of one database."""

import shutil

from harness import tools
from harness.database import SUPERUSER, Database
from harness.process import Process
from harness.service import Service
from harness.workspace import LOOPBACK, listens, reserve_port, scratch_folder


class PgBouncer(Service):
    def __init__(self, database: Database, pool_size: int) -> None:
        self.port = reserve_port()
        folder = scratch_folder("pgbouncer-files")
        (folder / "pgbouncer.ini").write_text(
            "[databases]\n"
            f"{database.name} = host={LOOPBACK} port={database.port} user={SUPERUSER}\n"
            f"[pgbouncer]\nlisten_addr = {LOOPBACK}\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = any\npool_mode = transaction\ndefault_pool_size = {pool_size}\n"
        )
        # It refuses to run as root, and no other user can enter root's cache.
        program = shutil.copy(tools.pgbouncer(), folder)
        self.process = Process("pgbouncer", [program, folder / "pgbouncer.ini"], unprivileged=True)

    def start(self) -> None:
        self.process.start()
        self.process.wait_until(lambda: listens(self.port), "PgBouncer to listen")

    def close(self) -> None:
        self.process.kill()
