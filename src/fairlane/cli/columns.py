"""Makes a call of a file's record: each column is an argument of the task, or an option of the job."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from inspect import Parameter
from typing import Any

from fairlane.cli.calls import option_readers
from fairlane.cli.records import BadInput, Header, Record
from fairlane.engine.intake import Intake, UnfitArgument
from fairlane.engine.spelling import Spelling, Written
from fairlane.errors import InvalidArguments, InvalidOption, suggestion
from fairlane.model.call import Call

_OPTION = "@"
_ENVELOPE = ("args", "kwargs")


class Columns:
    def __init__(
        self, task: Intake, spelling: Spelling, using: Mapping[str, Any], ignored: Iterable[str]
    ) -> None:
        task.call_options(using)  # so that a bad option is not blamed on a row
        self._task, self._spelling, self._using = task, spelling, using
        self._ignored = set(map(_folded, ignored))
        self._readers = option_readers(spelling)
        parameters = task.card.parameters if task.card else ()
        starred = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD
        self._named = {each.name: each for each in parameters if each.kind not in starred}
        self._takes_any = not task.card or any(each.kind == Parameter.VAR_KEYWORD for each in parameters)
        self._known = {_folded(name): _OPTION + name for name in self._readers}
        self._known |= {_folded(name): name for name in self._named}
        self._meaning = lru_cache(maxsize=1024)(self._meaning_of)
        self._slots: list[str | None] | None = None

    def knows(self, name: str) -> bool:
        """Whether it is a parameter's name. An option's, such as "timeout", could as well be data."""
        return self._known.get(_folded(name)) in self._named

    def call(self, record: Record) -> Call[Any]:
        if record.header:
            args, values, places = list[Any](), *self._of_row(record, record.header)
        else:
            args, values, places = self._of_json(record)
        kwargs = {name: value for name, value in values.items() if not name.startswith(_OPTION)}
        using = dict(self._using)
        for name in (name for name in values if name.startswith(_OPTION)):
            try:
                self._task.call_options(given := {name[1:]: values[name]})
            except InvalidOption as error:
                raise BadInput(record.line, places[name], error) from None
            if name[1:] in ("delay", "run_at"):  # a row's own time replaces the command's
                using = {
                    key: each
                    for key, each in using.items()
                    if key not in self._using.keys() & {"delay", "run_at"}
                }
            using |= given
        for name, parameter in self._named.items():
            if (
                parameter.kind == Parameter.POSITIONAL_ONLY
                and name in kwargs
                and self._task.parameter(len(args)) is parameter
            ):
                args.append(kwargs.pop(name))
        try:
            return self._task.call(args, kwargs, using)
        except UnfitArgument as error:
            place = places.get(error.slot) if isinstance(error.slot, str) else f"item {error.slot + 1}"
            raise BadInput(record.line, place, error) from None
        except (InvalidArguments, InvalidOption) as error:
            raise BadInput(record.line, None, error) from None

    def _of_row(self, record: Record, header: Header) -> tuple[dict[str, Any], dict[str, str]]:
        if self._slots is None:
            self._slots = self._read_header(header)
        cells, values, places = record.value, {}, {}
        if len(cells) < max((at + 1 for at, name in enumerate(header.names) if name), default=0):
            message = f"it has {len(cells)} of the header's {len(header.names)} cells"
            if any(self._is_required(slot) for slot in self._slots[len(cells) :]):
                raise BadInput(record.line, _place(header, len(cells)), message)
        for at, cell in enumerate(cells):
            slot = self._slots[at] if at < len(self._slots) else None
            if not slot:
                if cell and not self._is_ignored(header, at):
                    advice = f'Quote a cell that holds "{header.delimiter}", or add --ignore {at + 1}'
                    raise BadInput(record.line, f"column {at + 1}", f"this cell has no heading. {advice}")
            elif cell or self._is_required(slot):
                places[slot] = _place(header, at)
                values[slot] = self._read(record.line, places[slot], slot, cell)
        return values, places

    def _read_header(self, header: Header) -> list[str | None]:
        if header.delimiter == ";":
            self._spelling = replace(self._spelling, point_may_group=True)
            self._readers = option_readers(self._spelling)
        slots: list[str | None] = []
        for at, name in enumerate(header.names):
            try:
                slot = None if not name or self._is_ignored(header, at) else self._meaning(name, True)
                if slot and slot in slots:
                    raise ValueError(f"column {slots.index(slot) + 1} has the same name")
            except ValueError as error:
                advice = "" if any(map(self.knows, header.names)) else " The first row must name the columns."
                raise BadInput(
                    header.line, _place(header, at), f"{error}.{advice}", is_of_header=True
                ) from None
            slots.append(slot)
        if missing := [name for name, each in self._named.items() if each.required and name not in slots]:
            raise BadInput(header.line, None, f'there is no column "{missing[0]}"', is_of_header=True)
        return slots

    def _of_json(self, record: Record) -> tuple[list[Any], dict[str, Any], dict[str, str]]:
        line, value = record.line, record.value
        if not isinstance(value, dict | list):
            raise BadInput(
                line, None, "a job is an object of named arguments, or an array of positional ones"
            )
        fields = dict(value) if isinstance(value, dict) else {}
        args, kwargs = [] if isinstance(value, dict) else value, {}
        if not any(name in self._named for name in _ENVELOPE):
            args, kwargs = fields.pop("args", args), fields.pop("kwargs", {})
            if not isinstance(args, list) or not isinstance(kwargs, dict):
                raise BadInput(line, None, '"args" must be an array, and "kwargs" an object')
        values, places = dict[str, Any](), dict[str, str]()
        for key, item, may_be_option in [
            *((*pair, True) for pair in fields.items()),
            *((*pair, False) for pair in kwargs.items()),
        ]:
            if _folded(key) in self._ignored:
                continue
            try:
                slot = self._meaning(key, False) if may_be_option else key
                if slot in values:
                    raise ValueError(f"{places[slot]} has the same name")
            except ValueError as error:
                raise BadInput(line, f'key "{key}"', error) from None
            if item is not None or not slot.startswith(_OPTION):
                places[slot] = f'key "{key}"'
                values[slot] = self._of_value(line, places[slot], slot, item)
        return (
            [self._of_value(line, f"item {at + 1}", at, item) for at, item in enumerate(args)],
            values,
            places,
        )

    def _of_value(self, line: int, place: str, slot: int | str, value: Any) -> Any:
        """JSON has its own types. Only text that stands for some other scalar is read further."""
        if isinstance(slot, str) and slot.startswith(_OPTION):
            if isinstance(value, bool | dict | list):
                raise BadInput(line, place, "this option takes text or a number")
            return self._read(line, place, slot, str(value))
        kind = parameter.type if (parameter := self._task.parameter(slot)) else "any"
        if isinstance(value, Written) and kind == "Decimal":
            return value.text
        if isinstance(value, Written) and kind == "int" and value.is_integer() and abs(value) < 2**53:
            return int(value)  # as pandas writes a column that has gaps
        is_read = isinstance(value, str) and kind not in ("str", "text", "json", "any")
        return self._read(line, place, slot, value) if is_read else Written.strip(value)

    def _read(self, line: int, place: str, slot: int | str, text: str) -> Any:
        try:
            if isinstance(slot, str) and slot.startswith(_OPTION):
                return self._readers[slot[1:]](text)
            return self._spelling.read(text, self._task.parameter(slot))
        except ValueError as error:
            raise BadInput(line, place, error) from None

    def _meaning_of(self, name: str, is_heading: bool) -> str:
        """The parameter's name, or the option's after an "@"."""
        folded = _folded(name)
        if name in self._named:
            return name
        if name.startswith(_OPTION):
            if found := next((each for each in self._readers if _folded(each) == folded), None):
                return _OPTION + found
            raise ValueError(f"there is no such option. There are: {', '.join(self._readers)}")
        if folded in self._known:
            return self._known[folded]
        keyword = re.sub(r"[\s-]+", "_", name.lower() if name.istitle() or name.isupper() else name)
        if self._takes_any and (keyword.isidentifier() or not is_heading):
            return keyword if is_heading else name
        if not self._task.card:
            raise ValueError("this is not the name of an argument")
        hint = suggestion(name.lower(), [*self._named, *self._readers])
        takes = f'It takes: {", ".join(self._named) or "nothing"}. To leave it out, add --ignore "{name}"'
        raise ValueError(f"{self._task.card.name} has no such parameter.{hint} {takes}")

    def _is_required(self, slot: str | None) -> bool:
        return slot in self._named and self._named[slot].required

    def _is_ignored(self, header: Header, at: int) -> bool:
        return bool(self._ignored & {str(at + 1), *map(_folded, header.names[at : at + 1])})


def _place(header: Header, at: int) -> str:
    names: Sequence[str] = header.names
    return f'column {at + 1} ("{names[at][:60]}")'


def _folded(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()
