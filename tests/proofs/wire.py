"""Stands between the engine and a real backend, and does to writes what a network can."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import partial

from fairlane.model.change import Verdict
from fairlane.store.contract import Taken


class Dropped(Exception):
    """The connection broke, so the store sends the write again."""


class Died(BaseException):
    """The writing process is gone."""


class Wire:
    def __init__(self, backend, *, is_local):
        self._is_local = is_local
        self.mishap = None
        """For every write: "request lost", "reply lost", "sent twice" or, once one is applied, "died"."""
        self.late = []
        """Second copies of writes, still on their way. Each is the arguments, and a way to deliver them."""
        self.before = self.after = None
        """Something else that happens just before the next write, or before its reply."""
        self._is_resend = False
        is_transient = backend.is_transient
        backend.is_transient = lambda error: isinstance(error, Dropped) or is_transient(error)
        backend.apply, backend.take = partial(self._write, backend.apply), partial(self._write, backend.take)

    def _write(self, primitive, *arguments):
        if self._is_resend:
            self._is_resend = False
            return primitive(*arguments)
        self._interlude("before")
        reply = None if self.mishap == "request lost" else primitive(*arguments)
        self._interlude("after")
        if self.mishap == "died" and reply is Verdict.APPLIED:
            raise Died
        # SQLite saves itself a write by forgetting a take that found nothing, as no copy can be under way.
        is_forgotten = self._is_local and isinstance(reply, Taken) and not reply.jobs
        if self.mishap == "sent twice" and not is_forgotten:
            self.late.append((copy := deepcopy(arguments), partial(primitive, *copy)))
        elif self.mishap in ("request lost", "reply lost"):
            self._is_resend = True
            raise Dropped
        return reply

    def _interlude(self, when):
        if happen := getattr(self, when):
            mishap, self.mishap, self.before, self.after = self.mishap, None, None, None
            with ThreadPoolExecutor(1) as other_thread:
                other_thread.submit(happen).result()
            self.mishap = mishap
