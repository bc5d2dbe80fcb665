"""Lays out tables and fields as lines. All text passes through here, and none of it can steer a terminal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from typer import style
lazy from rich.cells import cell_len

from fairlane.cli.wording import number
from fairlane.model.state import State
from fairlane.worker.logs import one_line

_GAP = "  "
_NARROWEST = 20
_COLOURS = {State.RUNNING: "blue", State.WAITING: "yellow", State.SUCCEEDED: "green", State.FAILED: "red"}


@dataclass(frozen=True)
class Marked:
    text: str
    colour: str | None = None
    bold: bool = False


Cell = str | float | Marked | None


@dataclass(frozen=True)
class Table:
    rows: Sequence[Mapping[str, Cell]]
    empty: str = ""
    spare: Sequence[str] = ()
    """The columns that a narrow terminal does without, in the order in which they go."""
    prose: str | None = None
    """The last column, if it holds sentences. They wrap."""


@dataclass(frozen=True)
class Fields:
    values: Mapping[str, Cell]
    """Those that are None are left out."""


@dataclass(frozen=True)
class Quoted:
    """Text of several lines. It is indented, so that it cannot pass for the command's own."""

    text: str


@dataclass(frozen=True)
class Whole:
    """Lines that are for copying, and so are never wrapped."""

    text: str


Block = str | Marked | Table | Fields | Quoted | Whole


def heading(text: str) -> list[Block]:
    return ["", Marked(text, bold=True)]


def lines(blocks: Iterable[Block], width: int | None) -> Iterator[str]:
    """With no width, as for a pipe, a row is one line however long."""
    for block in blocks:
        if isinstance(block, Table):
            yield from _table(block, width) if block.rows else _wrapped(Marked(block.empty), width)
        elif isinstance(block, Fields):
            yield from _fields(block.values, width)
        elif isinstance(block, Whole):
            yield from map(one_line, block.text.split("\n"))
        elif isinstance(block, Quoted):
            yield from (f"    {one_line(line)}" for line in block.text.splitlines())
        else:
            yield from _wrapped(_marked(block), width)


def _table(table: Table, width: int | None) -> Iterator[str]:
    names = [name for name in table.rows[0] if name != table.prose]
    rows = [{name: Marked(name.upper(), bold=True) for name in table.rows[0]}]
    rows += [{name: _marked(cell) for name, cell in row.items()} for row in table.rows]
    sizes = {name: max(_size(row[name].text) for row in rows) for name in names}
    numeric = {name for name in names if any(isinstance(row[name], int | float) for row in table.rows)}

    def used() -> int:
        return sum(sizes.values()) + len(_GAP) * (len(sizes) - 1)

    for name in table.spare:
        if width and used() > width:
            sizes.pop(name, None)
    if width and used() > width:
        for at, record in enumerate(table.rows):
            yield from [""] * bool(at)
            yield from _fields(record, width)
        return
    room = width and width - used() - len(_GAP)
    for row in rows:
        line = _GAP.join(_padded(row[name], size, name in numeric) for name, size in sizes.items())
        if not table.prose or row[table.prose].text in ("", "-"):
            yield line.rstrip()
        elif room is None or room >= 2 * _NARROWEST:
            yield from _beside(line + _GAP, used() + len(_GAP), row[table.prose], width)
        else:
            yield line.rstrip()
            if row is not rows[0]:
                yield from _beside("    ", 4, row[table.prose], width)
    if hidden := [name for name in names if name not in sizes]:
        yield from _wrapped(Marked(f"(No room for: {', '.join(hidden)}. A pipe gets every column.)"), width)


def _fields(values: Mapping[str, Cell], width: int | None) -> Iterator[str]:
    given = {one_line(name): _marked(cell) for name, cell in values.items() if cell is not None}
    size = max(map(_size, given), default=0)
    for name, value in given.items():
        yield from _beside(_padded(Marked(name, bold=True), size) + _GAP, size + len(_GAP), value, width)


def _beside(start: str, indent: int, value: Marked, width: int | None) -> Iterator[str]:
    for at, line in enumerate(_wrapped(value, width and max(_NARROWEST, width - indent))):
        yield (" " * indent if at else start) + line


def _wrapped(value: Marked, width: int | None) -> Iterator[str]:
    """Words stay whole, so that an id can be copied."""
    text = one_line(value.text)
    line: list[str] = []
    size = -1
    for word in text.split(" ") if width else [text]:
        if width and line and size + 1 + _size(word) > width:
            yield _styled(" ".join(line), value)
            line, size = [], -1
        line.append(word)
        size += 1 + _size(word)
    yield _styled(" ".join(line), value)


def _marked(cell: Cell) -> Marked:
    if isinstance(cell, Marked):
        return Marked(one_line(cell.text), cell.colour, cell.bold)
    if isinstance(cell, str):
        return Marked(one_line(cell), _COLOURS.get(cell) if isinstance(cell, State) else None)
    return Marked("-" if cell is None else number(cell))


def _padded(value: Marked, size: int, to_the_right: bool = False) -> str:
    text, padding = _styled(value.text, value), " " * (size - _size(value.text))
    return padding + text if to_the_right else text + padding


def _styled(text: str, like: Marked) -> str:
    return style(text, fg=like.colour, bold=like.bold or None) if like.colour or like.bold else text


def _size(text: str) -> int:
    if text.isascii():
        return len(text)
    return cell_len(text)
