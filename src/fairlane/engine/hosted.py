"""What a framework, such as Django, decides for the app that it hosts."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Coroutine
from typing import TYPE_CHECKING, Any

from fairlane.engine.runtime import Runtime

if TYPE_CHECKING:
    from fairlane.job import Job
    from fairlane.model.call import JobOptions
    from fairlane.model.draft import Draft


class HostedRuntime(Runtime):
    target: str
    """The `module:attribute` of the app, which can be imported before the framework is set up."""

    @property
    def is_in_harness(self) -> bool:
        """Only a harness gives an app a clock."""
        return self.clock is not None

    @abstractmethod
    def set_up(self) -> None:
        """Start the framework if need be, and import the tasks."""

    @abstractmethod
    def enlist(self, draft: Draft[JobOptions]) -> list[Job[Any]] | None:
        """Tie the jobs to the transaction that is open on this thread. None if there is none."""

    @abstractmethod
    def commit_for_test(self) -> None:
        """Write the jobs that wait only for a transaction which a test runner is going to roll back."""

    @abstractmethod
    def to_async[**P, T](self, function: Callable[P, T]) -> Callable[P, Awaitable[T]]:
        """Have it run on the thread that holds the caller's database connections."""

    @abstractmethod
    def run_async[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Wait for a coroutine, and lend it this thread's database connections."""
