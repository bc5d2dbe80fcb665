"""Makes calls of data from outside Python: JSON values, or the text of a command line or a table's cells."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import DecodeError, convert, json

from fairlane.codec import SignatureCodec, UntypedCodec
from fairlane.codec.hooks import dec_hook
from fairlane.engine import cards
from fairlane.engine.runtime import Runtime
from fairlane.errors import InvalidArguments, UnknownTask, suggestion
from fairlane.model.call import Call, JobOptions
from fairlane.model.card import Card, Parameter
from fairlane.model.lane import check_name

_TRUTH = dict.fromkeys(("true", "yes", "y", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "off", "0"), False
)


class UnfitArgument(InvalidArguments):
    def __init__(self, message: str, slot: int | str) -> None:
        super().__init__(message)
        self.slot = slot
        """The argument's position or keyword."""


class Intake:
    """Checks by the task's own hints where its code is here, and else by what a worker has published."""

    def __init__(self, runtime: Runtime, task: str, *, allow_unknown: bool = False) -> None:
        registry, name = runtime.registry, check_name("task", task)
        self.card = card = cards.find(runtime.store, registry, name)
        """None if no code here, and no worker so far, has the task."""
        if name in registry.tasks:
            self._options = registry.tasks[name].routing
        elif card:
            codec = SignatureCodec(name, _stand_in(card))
            self._options = JobOptions(
                name, codec, queue=card.queue, priority=card.priority, requires=card.requires
            )
        else:
            known = cards.known(runtime.store, registry)
            if not allow_unknown and (registry.tasks or suggestion(name, known)):
                raise UnknownTask(name, known)
            self._options = JobOptions(name, UntypedCodec(name))

    def call(
        self,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] = {},
        options: Mapping[str, Any] = {},
        *,
        text: bool = False,
    ) -> Call[Any]:
        """With `text`, each value is read as its parameter's type. `options` are those of `using`."""
        settings, codec = self._options.using(options) if options else self._options, self._options.codec
        if not self.card or not isinstance(codec, SignatureCodec):
            return Call(settings, tuple(args), dict(kwargs))
        slots, values = (*range(len(args)), *kwargs), []
        parameters = {each.name: each for each in self.card.parameters}
        for slot, (name, part), value in zip(
            slots, codec.shape(slots), (*args, *kwargs.values()), strict=True
        ):
            try:
                plain = _read(value, parameters.get(name)) if text else value
                values.append(convert(plain, part.hint, strict=not text, dec_hook=dec_hook, str_keys=True))
            except (DecodeError, TypeError, ValueError, RecursionError) as error:
                raise UnfitArgument(
                    f'Argument "{name}" does not fit {settings.task}: {error}.', slot
                ) from None
        return Call(settings, tuple(values[: len(args)]), dict(zip(kwargs, values[len(args) :], strict=True)))


def _read(text: str, parameter: Parameter | None) -> Any:
    if not parameter or parameter.type in ("str", "text", "any"):
        return None if parameter and parameter.nullable and not text else text
    if not (text := text.strip()) and parameter.nullable:
        return None
    if parameter.type == "json":
        return json.decode(text)
    return _TRUTH.get(text.lower(), text) if parameter.type == "bool" else text


def _stand_in(card: Card) -> Any:
    def function() -> None: ...

    def hint(parameter: Parameter) -> Any:
        scalar = cards.SCALARS.get(parameter.type)
        return Any if not scalar else scalar | None if parameter.nullable else scalar

    kinds, empty = inspect._ParameterKind, inspect.Parameter.empty
    starred = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD
    parameters = [
        inspect.Parameter(
            p.name,
            kinds(p.kind),
            default=empty if p.required or p.kind in starred else ...,
            annotation=hint(p),
        )
        for p in card.parameters
    ]
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return function
