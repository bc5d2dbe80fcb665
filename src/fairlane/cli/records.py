"""Splits a file of CSV or JSON Lines into records, each with the line on which it begins."""

import csv
import io
import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from fairlane.cli.screen import note
from fairlane.engine.spelling import JSON
from fairlane.errors import InvalidArguments, InvalidOption

MOST_BYTES = 256 * 2**20
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 20
_SPACE = re.compile(r"(?:[\s\ufeff]|(?://|#|```)[^\r\n]*)*+")
"""With the comments and fences that come along when JSON is pasted."""
_OPENS_JSON = re.compile(r'\{|\[\s*([\[\]{"\d-]|true|false|null)')
_SPACE_OR_COMMA = re.compile(r"[\s,]*")


class BadInput(Exception):
    def __init__(self, line: int, column: str | None, message: object, *, is_of_header: bool = False) -> None:
        super().__init__(f"line {line}{f', {column}' if column else ''}: {str(message).rstrip('.')}.")
        self.is_of_header = is_of_header


@dataclass(frozen=True)
class Header:
    line: int
    names: Sequence[str]
    delimiter: str


@dataclass(frozen=True)
class Record:
    line: int
    value: Any
    """A JSON value or, if there is a header, a row's cells."""
    header: Header | None = None


class Source:
    def __init__(self, path: str, encoding: str | None) -> None:
        self.name = "standard input" if path == "-" else path
        try:
            with sys.stdin.buffer if path == "-" else Path(path).expanduser().open("rb") as file:
                data = file.read(MOST_BYTES + 1)
        except OSError as error:
            raise InvalidOption(f'Cannot read "{path}": {error.strerror}.') from None
        if len(data) > MOST_BYTES:
            raise InvalidArguments(f"{self.name} is over {MOST_BYTES >> 20} MiB. Split it.")
        if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
            raise InvalidArguments(f"{self.name} is a workbook or an archive. Save or unpack it as CSV.")
        self._text = self._decode(data, encoding or json.detect_encoding(data)).strip("\ufeff\x1a")

    def records(self, knows: Callable[[str], bool]) -> Iterator[Record]:
        """`knows` tells the name of a parameter, which is how a header is told from a title."""
        is_json = _OPENS_JSON.match(self._text, _skip(_SPACE, self._text, 0))
        return _values(self._text) if is_json else _rows(self._text, knows)

    def _decode(self, data: bytes, encoding: str) -> str:
        try:
            return data.decode(encoding)
        except LookupError:
            raise InvalidOption(f'--encoding: there is no encoding "{encoding}".') from None
        except UnicodeDecodeError as error:
            line = len(f"{data[: error.start].decode(encoding, 'replace')}.".splitlines())
            raise InvalidArguments(
                f"{self.name}, line {line}: this is not {encoding} text. Save it as UTF-8, or name its "
                "encoding, such as --encoding cp1252 for Excel on Windows. Nothing was enqueued."
            ) from None


def _values(text: str) -> Iterator[Record]:
    """One value after another, however they are spread over lines, or one array of objects."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    at, line, counted, gap, end = _skip(_SPACE, text, 0), 1, 0, _SPACE, len(text)
    while at < end:
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, after = JSON.raw_decode(text, at)
        except json.JSONDecodeError as error:
            # A line that is cut short is noticed only on the next one.
            is_cut = error.lineno > line and error.colno == 1
            line, column = (line, "at its end") if is_cut else (error.lineno, f"column {error.colno}")
            raise BadInput(line, column, f"this is not JSON ({error.msg.removesuffix(' at')})") from None
        except (ValueError, RecursionError) as error:
            raise BadInput(line, None, error) from None
        is_whole_file = gap is _SPACE and _skip(_SPACE, text, after) == end and _skip(_SPACE, text, 0) == at
        if is_whole_file and isinstance(value, list) and all(isinstance(each, dict) for each in value):
            gap, end, after = _SPACE_OR_COMMA, after - 1, at + 1
        else:
            yield Record(line, value)
        at = _skip(gap, text, after)


def _skip(gap: re.Pattern[str], text: str, at: int) -> int:
    match = gap.match(text, at)
    return match.end() if match else at


def _rows(text: str, knows: Callable[[str], bool]) -> Iterator[Record]:
    csv.field_size_limit(MOST_BYTES)
    lines = list(io.StringIO(text, newline=""))
    if not (header := _find_header(lines, knows)):
        return
    for line, cells in islice(_split(lines, header.line - 1, header.delimiter), 1, None):
        # Files that were joined end to end repeat their header.
        if any(cells) and [cell.lstrip("\ufeff") for cell in cells] != header.names:
            yield Record(line, cells, header)


def _find_header(lines: list[str], knows: Callable[[str], bool]) -> Header | None:
    """The first line that names the most parameters."""
    filled = (at for at, line in enumerate(lines) if line.strip(f'{_DELIMITERS} "\r\n'))
    starts = [at for at in islice(filled, _HEADER_WITHIN) if not re.fullmatch(r'"?sep=."?\s*', lines[at])]
    if not starts:
        return None
    candidates = (
        Header(at + 1, cells, delimiter)
        for at in starts
        for delimiter in _DELIMITERS
        for _, cells in islice(_split(lines[at : at + 5], 0, delimiter, strict=False), 1)
    )
    header = max(candidates, key=lambda each: (sum(map(knows, each.names)), -each.line, len(each.names)))
    if header.line - 1 > starts[0]:
        note(f"Line {header.line} is the header. What is above it is left out.")
    return header


def _split(
    lines: list[str], start: int, delimiter: str, *, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(islice(lines, start, None), delimiter=delimiter, skipinitialspace=True)
    begins = start
    for cells in reader:
        written = "".join(lines[begins : start + reader.line_num])
        # Left open, a quote would swallow the rows that follow it.
        if strict and reader.line_num + start > begins + 1:
            _check_quotes(written, delimiter, begins + 1)
        yield begins + 1, [cell if _is_quoted(cell, written) else cell.strip() for cell in cells]
        begins = start + reader.line_num


def _check_quotes(written: str, delimiter: str, line: int) -> None:
    unpadded = re.sub(rf'" +(?=[{re.escape(delimiter)}\r\n]|$)', '"', written)
    try:
        next(csv.reader([unpadded], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        raise BadInput(line, None, 'a quote is not closed. Within a quoted cell, write " as ""') from None


def _is_quoted(cell: str, written: str) -> bool:
    """Spaces are kept only inside quotes, and the reader does not say which cells had them."""
    return cell != cell.strip() and '"{}"'.format(cell.replace('"', '""')) in written
