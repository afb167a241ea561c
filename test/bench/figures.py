"""What a part finds: measurements, and ratios beside their targets."""

import math
import operator
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

T = TypeVar("T")
Samples = Mapping[str, Sequence[float]]
Better = Literal["lower", "higher"]

OURS = "tupletrail"

_RELATIONS: dict[str, Callable[[float, float], bool]] = {
    "≥": operator.ge,
    "≤": operator.le,
    "<": operator.lt,
}


def percentile(values: Sequence[float], percent: int) -> float:
    """By nearest rank: the least value that `percent` of all are at or below."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def added(samples: Samples, plain: str) -> dict[str, list[float]]:
    """What each other contender took above `plain` in the same round."""
    return {
        name: [value - base for value, base in zip(values, samples[plain], strict=False)]
        for name, values in samples.items()
        if name != plain
    }


def turns(contenders: Sequence[T], rounds: int) -> Iterator[T]:
    """Every other round runs backwards, so that a drift favours nobody."""
    for number in range(rounds):
        yield from reversed(contenders) if number % 2 else contenders


def interleaved(
    works: Mapping[T, Callable[[], float]], rounds: int, turns_a_round: int
) -> dict[T, list[float]]:
    """Each work's median in each round. Short turns meet the same moods of a shared machine."""
    medians: dict[T, list[float]] = {name: [] for name in works}
    for _ in range(rounds):
        values: dict[T, list[float]] = {name: [] for name in works}
        for name in turns(list(works), turns_a_round):
            values[name].append(works[name]())
        for name in works:
            medians[name].append(statistics.median(values[name]))
    return medians


def number_text(value: float | None) -> str:
    """Three significant digits, without an exponent."""
    if value is None:
        return "n/a"
    rounded = float(f"{value:.3g}")
    decimals = 2 - math.floor(math.log10(abs(rounded))) if rounded else 0
    return f"{rounded:,.{max(0, decimals)}f}"


@dataclass(frozen=True)
class Measurement:
    title: str
    unit: str
    samples: dict[str, list[float]]
    chart: Better | None = None

    def medians(self) -> dict[str, float]:
        return {name: statistics.median(values) for name, values in self.samples.items()}

    def text(self, name: str) -> str:
        """A contender's median, and the range of its rounds."""
        values = self.samples[name]
        median, low, high = map(number_text, (self.medians()[name], min(values), max(values)))
        return median if low == high else f"{median} ({low} to {high})"


@dataclass(frozen=True)
class Ratio:
    """A target reads like "≥ 3" or "< 1/10". A value of None was lost in the noise."""

    title: str
    value: float | None
    must: str = ""
    aim: str = ""

    def verdict(self) -> str:
        if self.must and not self._meets(self.must):
            return "missed"
        if self.aim and self._meets(self.aim):
            return "aim met"
        return "met" if self.must else ""

    def _meets(self, target: str) -> bool:
        relation, bound = target.split()
        top, _, bottom = bound.partition("/")
        limit = float(top) / float(bottom or 1)
        return self.value is not None and _RELATIONS[relation](self.value, limit)


@dataclass
class Sheet:
    """One part's figures, printed as they are entered."""

    measurements: list[Measurement] = field(default_factory=list)
    ratios: list[Ratio] = field(default_factory=list)

    def measure(
        self, title: str, unit: str, samples: Samples, chart: Better | None = None
    ) -> dict[str, float]:
        """Returns each contender's median."""
        entry = Measurement(title, unit, {name: list(x) for name, x in samples.items()}, chart)
        self.measurements.append(entry)
        print(f"  {title}, {unit}")
        for name in samples:
            print(f"    {name:<34}{entry.text(name)}")
        return entry.medians()

    def ratio(self, title: str, top: float, bottom: float, must: str = "", aim: str = "") -> None:
        entry = Ratio(title, top / bottom if top > 0 and bottom > 0 else None, must, aim)
        self.ratios.append(entry)
        print(f"  {ratio_line(entry)}")


def ratio_line(ratio: Ratio) -> str:
    must = f"must reach {ratio.must}" if ratio.must else ""
    aim = f"aim {ratio.aim}" if ratio.aim else ""
    value = number_text(ratio.value)
    return f"{ratio.title:<68}{value:>7}  {must:<18} {aim:<11} {ratio.verdict()}".rstrip()
