"""Steps and sleeps: calls whose outcome a job's journal keeps."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from typing import Any
from weakref import WeakKeyDictionary

from msgspec import msgpack

from fairlane.codec import SignatureCodec
from fairlane.codec.value import Unfit, ValueCodec
from fairlane.engine.journal import Journal, current_step
from fairlane.engine.prepare import too_large
from fairlane.errors import InvalidResult, InvalidWorkflow, StepFailed
from fairlane.model.details import Failure, Wait
from fairlane.model.journal import Raised
from fairlane.model.naming import importable_name
from fairlane.model.time import micros, seconds

_untyped = ValueCodec(Any)
_codecs: WeakKeyDictionary[Callable[..., Any], ValueCodec] = WeakKeyDictionary()


class Step:
    """Making one raises what the step raised, if it did so earlier in this attempt.

    The job may have caught that and gone on, and must take the same path when it resumes.
    """

    def __init__(self, journal: Journal, name: str, function: Callable[..., Any]) -> None:
        with journal.call():
            self._journal, self._name, self._entry = journal, name, journal.enter("step", name)
            if not callable(function):
                advice = "Pass the function and its arguments, without calling it."
                raise journal.hopeless(InvalidWorkflow(f'Step "{name}" was given no function. {advice}'))
            self._codec = SignatureCodec(f'step "{name}"', function)
            try:
                self._codec.result = _result_codec(function)
            except Unfit as unfit:
                raise journal.hopeless(
                    InvalidResult(f'The result of step "{name}" cannot be stored: {unfit}.')
                ) from None
            if raised := journal.calls.get(self._failure_entry()):
                self._count_failure()
                raise _rebuild(msgpack.decode(raised, type=Raised))
            kept = journal.calls.get(self._entry)
            self.is_done = kept is not None
            if kept is None:
                journal.reach(self._entry)
                return
        try:
            self.value = self._codec.decode_result(kept)
        except InvalidResult as error:
            raise journal.hopeless(error) from None

    @contextmanager
    def running(self) -> Iterator[None]:
        token = current_step.set(self._name)
        try:
            yield
        finally:
            current_step.reset(token)

    def finish(self, value: Any) -> None:
        journal, limit = self._journal, self._journal.runtime.max_payload
        if inspect.iscoroutine(value):
            value.close()
            raise journal.hopeless(
                InvalidWorkflow(f'Step "{self._name}" is async. Use await ctx.astep(...).')
            )
        try:
            kept = self._codec.encode_result(value)
        except InvalidResult as error:
            raise journal.hopeless(error) from None
        if len(kept) > limit:
            raise journal.hopeless(too_large(f'The result of step "{self._name}" takes', len(kept), limit))
        journal.keep(self._entry, kept)
        # As a later run will get it.
        self.value = self._codec.decode_result(kept)

    def fail(self, error: Exception) -> None:
        self._journal.keep(
            self._failure_entry(), msgpack.encode(_record(error, self._journal.runtime.max_payload))
        )
        self._count_failure()

    def _failure_entry(self) -> str:
        journal = self._journal
        nth = journal.uses.get(self._entry, 0)
        return f"{self._entry}/{journal.round}.{nth}"

    def _count_failure(self) -> None:
        """The job may try the step again, under the same name."""
        self._journal.uses[self._entry] = self._journal.uses.get(self._entry, 0) + 1
        self._journal.free_name(self._name)


def sleep(journal: Journal, name: str, duration: object) -> None:
    with journal.call():
        length, entry = micros(seconds("A sleep's duration", duration)), journal.enter("sleep", name)
        journal.reach(entry, Wait("sleep", name))
        if entry not in journal.calls:
            journal.keep(entry, msgpack.encode(journal.store.now() + length))
        wait = Wait("sleep", name, until=(until := msgpack.decode(journal.calls[entry], type=int)))
        # This process's estimate of the time may be a little behind the store's.
        if until > journal.store.now() and until > journal.store.clock.sync():
            journal.suspend(wait)


def _result_codec(function: Callable[..., Any]) -> ValueCodec:
    """Reading hints is slow, so it is done once for a function."""
    plain = getattr(function, "__func__", function)
    if inspect.isfunction(plain) and plain in _codecs:
        return _codecs[plain]
    try:
        codec = SignatureCodec("", function).result
    except ValueError:  # some builtins have no signature
        codec = _untyped
    if inspect.isfunction(plain):
        _codecs[plain] = codec
    return codec


def _record(error: Exception, limit: int) -> Raised:
    def storable(value: Any) -> bool:
        with suppress(Unfit):
            return len(_untyped.encode(value)) <= limit // 16
        return False

    kind, failure = type(error), Failure.of(error)
    attributes = {name: value for name, value in vars(error).items() if storable(value)}
    args = list(error.args) if storable(error.args) else [failure.message]
    return Raised(
        importable_name(kind.__module__), kind.__qualname__, str(failure), _untyped.encode([args, attributes])
    )


def _rebuild(raised: Raised) -> Exception:
    """Nothing is imported, and no `__init__` is run."""
    module = sys.modules.get(raised.module)
    if not module and importable_name("__main__") == raised.module:
        module = sys.modules["__main__"]
    with suppress(Exception):
        kind: Any = reduce(getattr, raised.name.split("."), module)
        if issubclass(kind, Exception):
            args, attributes = _untyped.decode(raised.state)
            error: Exception = kind.__new__(kind, *args)
            error.args = tuple(args)
            vars(error).update(attributes)
            return error
    return StepFailed(raised.text)
