"""The comparison as an SVG chart: how many times better than the fastest peer, on a logarithmic scale."""

import math
from collections.abc import Iterator, Sequence
from xml.sax.saxutils import escape

from benchmarks.ratios import TIMES, Standing

_LABELS, _PANEL, _GUTTER, _ROW, _TOP = 170, 210, 20, 28, 36
_LEAST, _MOST, _GRID = 0.25, 128, (1, 4, 16, 64)
_STYLE = """
text { font: 12px system-ui, sans-serif; fill: #1f2328; dominant-baseline: middle }
.store { font-weight: 600; font-size: 14px } .note { fill: #59636e } .middle { text-anchor: middle }
.met { fill: #2f6feb } .missed { fill: #e8a33d } .grid { stroke: #d8dee4 } .level { stroke: #59636e }
.target { stroke: #1f2328; stroke-width: 2 } .figure { paint-order: stroke; stroke: #fff; stroke-width: 3 }
"""
_LEGEND = (
    "Times better than the fastest Python peer; left of the line, the peer wins. "
    "A tick marks the target, and an amber bar misses it."
)


def svg(standings: Sequence[Standing]) -> str:
    titles = list(dict.fromkeys(each.title for each in standings))
    stores = list(dict.fromkeys(each.store for each in standings))
    bottom = _TOP + _ROW * len(titles)
    shapes = [_text(10, _middle(row), title.partition(",")[0]) for row, title in enumerate(titles)]
    for column, store in enumerate(stores):
        left = _LABELS + column * (_PANEL + _GUTTER)
        shapes.append(_text(left + _across(1), 16, store.title, "store"))
        for times in _GRID:
            shapes.append(_line(left + _across(times), _TOP, bottom, "level" if times == 1 else "grid"))
            shapes.append(_text(left + _across(times), bottom + 12, f"{times}{TIMES}", "note middle"))
        for each in standings:
            if each.store is store:
                shapes += _bar(each, left, _middle(titles.index(each.title)))
    shapes.append(_text(10, bottom + 38, _LEGEND, "note"))
    size = f'width="{_LABELS + 3 * (_PANEL + _GUTTER)}" height="{bottom + 54}"'
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', f"<style>{_STYLE}</style>"]
    return "\n".join([*lines, f'<rect {size} fill="#fff"/>', *shapes, "</svg>\n"])


def _bar(standing: Standing, left: int, y: int) -> Iterator[str]:
    power = -1 if standing.measure.lower_is_better else 1
    times = standing.ratio**power
    level, end, target = (left + _across(each) for each in (1, times, standing.target**power))
    place = f'x="{min(level, end)}" y="{y - 8}" width="{max(1, abs(end - level))}" height="16"'
    yield f'<rect {place} class="{"met" if standing.is_met else "missed"}"/>'
    yield _line(target, y - 11, y + 11, "target")
    yield _text(max(level, end, target) + 5, y, f"{times:.3g}{TIMES}", "figure")


def _across(times: float) -> int:
    return round(_PANEL * math.log(min(max(times, _LEAST), _MOST) / _LEAST, _MOST / _LEAST))


def _middle(row: int) -> int:
    return _TOP + _ROW * row + _ROW // 2


def _text(x: int, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" class="{style}">{escape(words)}</text>'


def _line(x: int, top: int, bottom: int, style: str) -> str:
    return f'<line x1="{x}" x2="{x}" y1="{top}" y2="{bottom}" class="{style}"/>'
