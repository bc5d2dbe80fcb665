"""The handle on a task: what `@app.task` makes of a function."""

from collections.abc import Callable
from functools import update_wrapper
from typing import Any, Self, Unpack

from fairlane.engine.runtime import Runtime
from fairlane.errors import FairlaneError
from fairlane.job import Job, find_job
from fairlane.model.call import Call, JobOptions, Using
from fairlane.registry import TaskSpec
from fairlane.submit import asubmit, submit
from fairlane.twin import twin


class Enqueuer[**P, R]:
    """A task together with options for its jobs."""

    def __init__(self, runtime: Runtime, options: JobOptions) -> None:
        self._runtime = runtime
        self.options = options

    def using(self, **options: Unpack[Using]) -> Enqueuer[P, R]:
        """The same task with these options. The task itself is unchanged."""
        return Enqueuer(self._runtime, self.options.using(options))

    def bind(self, /, *args: P.args, **kwargs: P.kwargs) -> Call[R]:
        """A call for `app.enqueue_many`, a schedule or a workflow."""
        return Call(self.options, args, kwargs)

    def enqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> Job[R]:
        """Store a job. Once this returns, the job is durable."""
        return submit(self._runtime, [self.bind(*args, **kwargs)])[0]

    async def aenqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> Job[R]:
        return await asubmit(self._runtime, self.bind(*args, **kwargs))


class Task[**P, R, Returned](Enqueuer[P, R]):
    """`R` is a job's result. `Returned` is what a plain call returns: for an async task, a coroutine."""

    def __init__(self, runtime: Runtime, spec: TaskSpec) -> None:
        update_wrapper(self, spec.function, updated=())
        super().__init__(runtime, spec.routing)
        self._spec = spec
        self.name = spec.name

    def __repr__(self) -> str:
        return f"<Task {self.name}>"

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Returned:
        """Run the function here and now."""
        if not self._spec.implemented:
            raise FairlaneError(
                f"Task {self.name} is only declared here, so it can be enqueued but not called."
            )
        return self._spec.function(*args, **kwargs)  # type: ignore[no-any-return]

    def implement(self, function: Callable[P, Any]) -> Self:
        """Mark the real function of a task that was made with `@app.declare`."""
        self._spec.implement(function)
        return self

    def job(self, id: str) -> Job[R]:
        """A job of this task, by its id."""
        return find_job(self._runtime, id, self.name)

    ajob = twin(job)
