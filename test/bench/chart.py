"""The chart: a small panel of bars for each measurement, as plain SVG."""

from collections.abc import Iterator, Sequence
from html import escape

from bench.figures import OURS, Measurement, number_text

_COLUMNS = 2
_MARGIN, _PANEL_WIDTH, _LABEL_WIDTH, _LONGEST_BAR = 24, 430, 120, 215
_HEADING, _BAR_PITCH, _BAR_HEIGHT, _GAP = 46, 24, 16, 22
_INK, _FAINT_INK, _OUR_COLOUR, _PEER_COLOUR = "#1f2328", "#59636e", "#0b6bcb", "#b4bcc6"


def svg(measurements: Sequence[Measurement]) -> str:
    shapes: list[str] = []
    top = _MARGIN
    for first in range(0, len(measurements), _COLUMNS):
        row = measurements[first : first + _COLUMNS]
        for column, measurement in enumerate(row):
            shapes += _panel(measurement, _MARGIN + column * _PANEL_WIDTH, top)
        top += _HEADING + _BAR_PITCH * max(len(x.samples) for x in row) + _GAP
    width = _MARGIN + _COLUMNS * _PANEL_WIDTH
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{top}"'
        f' viewBox="0 0 {width} {top}" font-family="sans-serif" font-size="13" fill="{_INK}">',
        "<title>tupletrail beside its peers</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        *shapes,
        "</svg>",
    ]
    return "\n".join(lines) + "\n"


def _panel(measurement: Measurement, left: int, top: int) -> Iterator[str]:
    yield _text(left, top + 14, measurement.title, 'font-size="15" font-weight="bold"')
    note = f"{measurement.unit}, {measurement.chart} is better"
    yield _text(left, top + 32, note, f'fill="{_FAINT_INK}"')
    medians = measurement.medians()
    longest = max(medians.values())
    axis = left + _LABEL_WIDTH
    for place, name in enumerate(sorted(medians, key=lambda name: not name.startswith(OURS))):
        y = top + _HEADING + place * _BAR_PITCH
        length = max(1, round(_LONGEST_BAR * medians[name] / longest))
        colour = _OUR_COLOUR if name.startswith(OURS) else _PEER_COLOUR
        yield _text(axis - 8, y + 13, name, 'text-anchor="end"')
        yield f'<rect x="{axis}" y="{y}" width="{length}" height="{_BAR_HEIGHT}" fill="{colour}"/>'
        yield _text(axis + length + 6, y + 13, number_text(medians[name]), 'text-anchor="start"')


def _text(x: int, y: int, text: str, attributes: str) -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{escape(text, quote=False)}</text>'
