"""Makes calls of data from outside Python: JSON values, or the text of a command line or a table's cells."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import DecodeError, convert

from fairlane.codec import SignatureCodec, UntypedCodec
from fairlane.codec.hooks import dec_hook
from fairlane.engine import cards
from fairlane.engine.runtime import Runtime
from fairlane.engine.spelling import Spelling
from fairlane.errors import InvalidArguments, UnknownTask, suggestion
from fairlane.model.call import Call, JobOptions
from fairlane.model.card import Card, Parameter
from fairlane.model.lane import check_name

_SPELLING = Spelling(untyped="text")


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

    def parameter(self, slot: int | str) -> Parameter | None:
        """The one that takes the argument at this position, or with this keyword."""
        kinds = inspect.Parameter
        for at, each in enumerate(self.card.parameters if self.card else ()):
            if isinstance(slot, str):
                if each.kind == kinds.VAR_KEYWORD or (
                    each.name == slot and each.kind != kinds.VAR_POSITIONAL
                ):
                    return each
            elif each.kind == kinds.VAR_POSITIONAL or (at == slot and each.kind < kinds.VAR_POSITIONAL):
                return each
        return None

    def call_options(self, options: Mapping[str, Any]) -> JobOptions:
        """The task's, under these, which are checked."""
        return self._options.using(options) if options else self._options

    def call(
        self,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] = {},
        options: Mapping[str, Any] = {},
        *,
        text: bool = False,
    ) -> Call[Any]:
        """With `text`, each value is read as its parameter's type. `options` are those of `using`."""
        settings, codec = self.call_options(options), self._options.codec
        if not self.card or not isinstance(codec, SignatureCodec):
            return Call(settings, tuple(args), dict(kwargs))
        slots, values = (*range(len(args)), *kwargs), []
        for slot, (name, part), value in zip(
            slots, codec.shape(slots), (*args, *kwargs.values()), strict=True
        ):
            try:
                plain = _SPELLING.read(value, self.parameter(slot)) if text else value
                values.append(convert(plain, part.hint, strict=not text, dec_hook=dec_hook, str_keys=True))
            except (DecodeError, TypeError, ValueError, RecursionError) as error:
                raise UnfitArgument(
                    f'Argument "{name}" does not fit {settings.task}: {error}.', slot
                ) from None
        return Call(settings, tuple(values[: len(args)]), dict(zip(kwargs, values[len(args) :], strict=True)))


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
