"""Puts results into the performance page, between its markers, and draws its chart."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from bench import chart
from bench.figures import number_text
from bench.results import Result

BEGIN = "<!-- Begin results. `make bench BENCH_FLAGS=--report` writes them. -->"
END = "<!-- End results. -->"


class ReportError(Exception):
    pass


def write(results: Mapping[str, Result], page: Path) -> None:
    if not results:
        raise ReportError("there are no results yet; run make bench first")
    head, _, rest = page.read_text().partition(BEGIN)
    _, end, tail = rest.partition(END)
    if not end:
        raise ReportError(f"{page} lacks the lines {BEGIN} and {END}")

    blocks = [_ratios(results)]
    if charted := [m for x in results.values() for m in x.sheet.measurements if m.chart]:
        picture = page.with_suffix(".svg")
        picture.write_text(chart.svg(charted))
        blocks.insert(0, f"![tupletrail beside its peers]({picture.name})")
    blocks += ["### Measurements", "Medians, with the range of the rounds.", _measurements(results)]
    blocks += ["### Hardware and versions", _environment(results)]
    page.write_text("\n\n".join([head + BEGIN, *blocks, END + tail]))


def _ratios(results: Mapping[str, Result]) -> str:
    rows = [
        (ratio.title, number_text(ratio.value), ratio.must, ratio.aim, ratio.verdict())
        for result in results.values()
        for ratio in result.sheet.ratios
    ]
    return _table(("Ratio", "Measured", "Must reach", "Aim", "Verdict"), rows)


def _measurements(results: Mapping[str, Result]) -> str:
    rows = []
    for part, result in results.items():
        for entry in result.sheet.measurements:
            heading = (f"`{part}`", f"{entry.title} ({entry.unit})")
            for name in entry.samples:
                rows.append((*heading, name, entry.text(name)))
                heading = ("", "")
    return _table(("Part", "Measure", "Of", "Value"), rows)


def _environment(results: Mapping[str, Result]) -> str:
    """Where parts differ, it says which had what."""
    facts: dict[str, dict[str, list[str]]] = {}
    for part, result in results.items():
        for name, fact in result.environment.items():
            facts.setdefault(name, {}).setdefault(fact, []).append(f"`{part}`")
    rows = [
        (name, fact if len(kinds) == 1 else f"{fact} for {', '.join(parts)}")
        for name, kinds in facts.items()
        for fact, parts in kinds.items()
    ]
    return _table(("What", "Which"), rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join(lines)
