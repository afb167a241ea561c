"""Reads an archive without tupletrail, and waits for a collector's index and archive."""

import gzip
import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.collector import Collector


def archived_lines(folder: Path) -> list[dict[str, Any]]:
    """Every line of the event files, in the order of writing. Checks each against its manifest."""
    lines: list[dict[str, Any]] = []
    for path in sorted(folder.glob("events/*/*.manifest.json"), key=lambda path: path.name):
        manifest = json.loads(path.read_text())
        stored = (folder / manifest["file"]).read_bytes()
        content = gzip.decompress(stored).splitlines()
        found = (len(stored), hashlib.sha256(stored).hexdigest(), len(content))
        if found != (manifest["bytes"], manifest["sha256"], manifest["lines"]):
            raise AssertionError(f"{path} does not describe its file")
        lines += map(json.loads, content)
    return lines


def rewrite_lines(file: Path, change: Callable[[list[str]], list[str]]) -> None:
    """As a forger would, who also makes the manifest fit."""
    lines = change(gzip.decompress(file.read_bytes()).decode().split("\n")[:-1])
    content = "".join(f"{line}\n" for line in lines).encode()
    file.write_bytes(gzip.compress(content))
    path = Path(f"{file}.manifest.json")
    manifest = json.loads(path.read_text()) | {"lines": len(lines)}
    for prefix, data in {"": file.read_bytes(), "content_": content}.items():
        manifest[f"{prefix}bytes"] = len(data)
        manifest[f"{prefix}sha256"] = hashlib.sha256(data).hexdigest()
    path.write_text(json.dumps(manifest))


def wait_indexed(collector: Collector) -> None:
    collector.wait_stored()
    collector.wait_for(
        """SELECT revision = trail.last_revision()
               AND NOT EXISTS (SELECT FROM trail.search_expiries)
               AND (SELECT bool_and(current AND uuid IS NOT NULL) FROM trail.search_indexes)
           FROM trail.cursors WHERE name = 'search'""",
        "the index to catch up",
    )


def wait_archived(collector: Collector) -> None:
    """Until the periods that ended before today are in the archive."""
    collector.wait_stored()
    collector.wait_for(
        """SELECT NOT EXISTS (
               SELECT FROM trail.partitions AS p WHERE to_at < now() - interval '1 day'
                   AND trail.last_revision_in(p)
                       > coalesce(trail.cursor_of('archive', name), 0))""",
        "the archive to catch up",
    )
