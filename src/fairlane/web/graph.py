"""Lays a workflow out in columns, with wide fans and long chains folded into single boxes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import groupby
from statistics import fmean

from fairlane.model.state import State
from fairlane.model.workflow_info import NodeInfo

WIDTH, HEIGHT = 168, 56
MOST_ROWS, MOST_COLUMNS = 8, 16
_ACROSS, _DOWN, _MARGIN = WIDTH + 42, HEIGHT + 20, 20
_WIDEST_FAN, _LONGEST_CHAIN = 5, 5
_LONGEST_LABEL = 20
_URGENCY = (
    State.FAILED,
    State.RUNNING,
    State.READY,
    State.SCHEDULED,
    State.WAITING,
    State.CANCELLED,
    State.SUCCEEDED,
)
_ROLES = {"result": "result", "on_success": "on success", "cleanup": "cleanup"}

Column = list[list[NodeInfo]]


@dataclass
class Box:
    nodes: list[NodeInfo]
    lead: NodeInfo
    """The node that most needs looking at, which gives the box its colour and its link."""
    x: float
    y: float
    width: int = WIDTH
    height: int = HEIGHT

    @property
    def title(self) -> str:
        tasks = len({node.task for node in self.nodes})
        return self.lead.task if tasks == 1 else f"{tasks:,} tasks"

    @property
    def label(self) -> str:
        """A task's name differs most at its end."""
        title = self.title
        return title if len(title) <= _LONGEST_LABEL else f"…{title[1 - _LONGEST_LABEL :]}"

    @property
    def caption(self) -> str:
        state, role = self.lead.state, _ROLES.get(self.lead.role)
        if len(self.nodes) > 1:
            return f"{sum(node.state == state for node in self.nodes):,} of {len(self.nodes):,} {state}"
        return f"{state} · {role}" if role else state

    @property
    def parts(self) -> list[tuple[State, float, float]]:
        """Each state's start and length, as shares of its nodes."""
        counts, parts, start = Counter(node.state for node in self.nodes), [], 0.0
        for state in filter(counts.__contains__, reversed(_URGENCY)):
            parts.append((state, start, share := counts[state] / len(self.nodes)))
            start += share
        return parts


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    boxes: list[Box]
    edges: list[tuple[str, bool]]
    """Each one's path, and whether it leads to the cleanup."""


def urgency(node: NodeInfo) -> int:
    return _URGENCY.index(node.state)


def draw(nodes: Sequence[NodeInfo]) -> Drawing:
    columns = _shorten([_fold(layer) for layer in _layers(nodes)])
    rows = max(map(len, columns), default=1)
    box_of: dict[str, Box] = {}
    boxes, edges = [], dict[str, bool]()

    def sources(members: list[NodeInfo]) -> list[Box]:
        found = (box_of[id] for node in members for id in node.inputs if id in box_of)
        return [*{(box.x, box.y): box for box in found}.values()]

    for across, column in enumerate(columns):
        # Level with what they depend on, so that few edges cross.
        column.sort(key=lambda members: fmean([box.y for box in sources(members)] or [0]))
        for down, members in enumerate(column):
            y = _MARGIN + (down + (rows - len(column)) / 2) * _DOWN
            box = Box(members, min(members, key=urgency), _MARGIN + across * _ACROSS, y)
            edges |= {_edge(source, box): box.lead.role == "cleanup" for source in sources(members)}
            box_of |= dict.fromkeys((node.id for node in members), box)
            boxes.append(box)
    width = 2 * _MARGIN + max(0, len(columns) - 1) * _ACROSS + WIDTH
    return Drawing(width, 2 * _MARGIN + (rows - 1) * _DOWN + HEIGHT, boxes, [*edges.items()])


def _layers(nodes: Sequence[NodeInfo]) -> list[list[NodeInfo]]:
    """Each node comes one layer after the last of its inputs."""
    known = {node.id: node for node in nodes}
    inputs = {node.id: [id for id in node.inputs if id in known] for node in nodes}
    depths: dict[str, int] = {}
    for id in TopologicalSorter(inputs).static_order():
        depths[id] = max((depths[each] + 1 for each in inputs[id]), default=0)
    ordered = sorted(nodes, key=lambda node: depths[node.id])
    return [[*layer] for _, layer in groupby(ordered, lambda node: depths[node.id])]


def _fold(layer: list[NodeInfo]) -> Column:
    fans: dict[tuple[str, str], list[NodeInfo]] = {}
    for node in layer:
        fans.setdefault((node.task, node.role), []).append(node)
    widest = _WIDEST_FAN if len(layer) <= MOST_ROWS else 1
    column = [box for fan in fans.values() for box in ([fan] if len(fan) > widest else [[n] for n in fan])]
    if len(column) <= MOST_ROWS:
        return column
    return [*column[: MOST_ROWS - 1], *_merged([column[MOST_ROWS - 1 :]])]


def _shorten(columns: list[Column]) -> list[Column]:
    kept: list[Column] = []
    for is_chain, group in groupby(columns, lambda column: len(column) == 1):
        run = [*group]
        kept += [run[0], _merged(run[1:-1]), run[-1]] if is_chain and len(run) > _LONGEST_CHAIN else run
    half = MOST_COLUMNS // 2 - 1
    return kept if len(kept) <= MOST_COLUMNS else [*kept[:half], _merged(kept[half:-half]), *kept[-half:]]


def _merged(columns: Sequence[Column]) -> Column:
    return [[node for column in columns for box in column for node in box]]


def _edge(source: Box, target: Box) -> str:
    x, y, end_x, end_y = source.x + WIDTH, source.y + HEIGHT / 2, target.x - 2, target.y + HEIGHT / 2
    bend = (_ACROSS - WIDTH) / 2
    if end_x - x < _ACROSS:
        return f"M{x:g} {y:g}C{x + bend:g} {y:g} {end_x - bend:g} {end_y:g} {end_x:g} {end_y:g}"
    # One that skips a column runs just under its source's row, and not through the boxes in that row.
    lane = y + _DOWN / 2
    return (
        f"M{x:g} {y:g}C{x + bend:g} {y:g} {x + bend:g} {lane:g} {x + 2 * bend:g} {lane:g}"
        f"H{end_x - 2 * bend:g}C{end_x - bend:g} {lane:g} {end_x - bend:g} {end_y:g} {end_x:g} {end_y:g}"
    )
