"""A PostgreSQL server under AddressSanitizer or Valgrind."""

from pathlib import Path

from harness.installation import Installation
from harness.postgres import Postgres
from harness.process import give_to_server_user, run
from harness.workspace import scratch_folder

# PostgreSQL writes the padding of its structures to files and pipes. Only a server built with
# USE_VALGRIND clears it first.
_SYSTEM_CALLS = ("write(buf)", "pwrite64(buf)", "pwritev(vector[...])", "epoll_ctl(event)")


class CheckedPostgres(Postgres):
    """`tool` is "asan" or "valgrind". Leaks are not reported: a backend frees by exiting."""

    def __init__(self, tool: str) -> None:
        self._reports = give_to_server_user(scratch_folder("memory"))
        log = self._reports / "report"
        if tool == "asan":
            installation = Installation(sanitize="address")
            # ASan looks for the C++ runtime's functions as it starts, before the extension loads.
            libraries = [*map(installation.compiler_library, ("libasan.so", "libstdc++.so"))]
            libraries.append(str(_asan_starter()))
            options = f"log_path={log}:detect_leaks=0:detect_stack_use_after_return=0"
            preload = [f"LD_PRELOAD={':'.join(libraries)}", f"ASAN_OPTIONS={options}"]
            super().__init__(installation, wrapper=["env", *preload])
        elif tool == "valgrind":
            options = (
                f"--quiet --leak-check=no --log-file={log}.%p --suppressions={_suppressions()}"
            )
            super().__init__(wrapper=["valgrind", *options.split()], settings={"jit": "off"})
        else:
            raise ValueError(f'the memory checker is "asan" or "valgrind", not "{tool}"')

    def reports(self) -> str:
        return "".join(file.read_text(errors="replace") for file in self._reports.iterdir())


def _asan_starter() -> Path:
    """Started by another library's first malloc, inside gettext, ASan would deadlock the server."""
    library = scratch_folder("asan") / "starter.so"
    flags = ["-shared", "-fPIC", "-fsanitize=address", "-Wl,-z,initfirst"]
    run(["gcc", *flags, "-o", library, "-xc", "-"], stdin="int starter;")
    return library


def _suppressions() -> Path:
    file = scratch_folder("valgrind") / "suppressions"
    file.write_text(
        "".join(f"{{\npadding\nMemcheck:Param\n{call}\nobj:*\n}}\n" for call in _SYSTEM_CALLS)
    )
    return file
