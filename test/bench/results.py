"""The results file: the latest figures of each part, and where they were taken."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from bench.figures import Measurement, Ratio, Sheet


@dataclass(frozen=True)
class Result:
    sheet: Sheet
    scale: float
    seconds: float
    environment: dict[str, str]


def load(file: Path) -> dict[str, Result]:
    results = {}
    for part, entry in (json.loads(file.read_bytes()) if file.exists() else {}).items():
        stored = entry.pop("sheet")
        measurements = [Measurement(**fields) for fields in stored["measurements"]]
        sheet = Sheet(measurements, [Ratio(**fields) for fields in stored["ratios"]])
        results[part] = Result(sheet, **entry)
    return results


def store(file: Path, part: str, result: Result) -> None:
    """Replaces one part, and keeps the others."""
    merged = {name: asdict(entry) for name, entry in (load(file) | {part: result}).items()}
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(merged, indent=1) + "\n")
