"""Where things live: the checkout, the download cache, scratch folders and loopback ports."""

import atexit
import fcntl
import itertools
import os
import shutil
import signal
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LOOPBACK = "127.0.0.1"
REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = REPOSITORY / os.environ.get("BUILD", "build")
BINARY = Path(os.environ.get("TUPLETRAIL_BINARY", BUILD / "sidecar" / "tupletrail"))
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tupletrail"

_serial = itertools.count(1)
_reservations: list[socket.socket] = []

# A server's own user must be able to pass through, whatever the caller's umask.
os.umask(0o022)
_scratch = Path(tempfile.mkdtemp(prefix="tupletrail-"))
_scratch.chmod(0o711)
atexit.register(shutil.rmtree, _scratch, ignore_errors=True)

# These act as Ctrl-C does; otherwise they would end Python without any clean-up. A background job
# begins with SIGINT ignored, and would hand that on to every program that a test interrupts.
for _signal in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(_signal, signal.default_int_handler)

# libpq must reach only the servers that the harness names.
for _name in [name for name in os.environ if name.startswith("PG") and name != "PG_CONFIG"]:
    del os.environ[_name]


def unique_name(prefix: str) -> str:
    return f"{prefix}_{next(_serial)}"


def scratch_folder(prefix: str) -> Path:
    """A new folder that is removed when this process ends."""
    folder = _scratch / unique_name(prefix)
    folder.mkdir()
    return folder


def reserve_port() -> int:
    """A loopback port that nobody else is given, even while its server is down.

    The socket stays bound but never listens, which lets a server with either reuse flag bind too.
    """
    holder = socket.socket()
    holder.bind((LOOPBACK, 0))
    for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
        holder.setsockopt(socket.SOL_SOCKET, option, 1)
    _reservations.append(holder)
    return int(holder.getsockname()[1])


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Creates a folder that several runs may share, and keeps the others out of it."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
