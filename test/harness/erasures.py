"""Erases at a source, waits for the copies, and looks for what is left in them."""

import gzip
import json
from pathlib import Path
from typing import Any

from harness.collector import Collector
from harness.database import Database


def erase(source: Database, arguments: str) -> str:
    """Returns the erasure's id."""
    source.execute(f"SELECT audit.erase({arguments}, reason => 'request 17', dry_run => false)")
    return str(source.value("SELECT id FROM audit.erasures ORDER BY at DESC"))


def wait_erased(collector: Collector, erasure: str, state: str = "done") -> None:
    collector.wait_for(
        f"SELECT state = '{state}' FROM trail.erasure_status WHERE id = '{erasure}'",
        f"erasure {erasure} to be {state}",
    )


def copies(collector: Collector, erasure: str) -> dict[str, dict[str, Any]]:
    """As `erase --status` shows them."""
    listed = json.loads(collector.command("erase", "--status", "--json").stdout)["erasures"]
    return {c["copy"]: c for status in listed if status["id"] == erasure for c in status["copies"]}


def dumped(database: Database) -> str:
    """With dead letters as text, where a dump has them in hex."""
    text = database.dump(format="plain").read_text()
    if database.value("SELECT to_regclass('trail.dead_letters')"):
        letters = "SELECT encode(key || value, 'escape') FROM trail.dead_letters"
        text += "\n".join(database.column(letters))
    return text


def unpacked(archive: Path) -> str:
    files = (file for file in sorted(archive.rglob("*")) if file.is_file())
    return "".join(
        (gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()).decode(
            errors="replace"
        )
        for file in files
    )
