"""The app: a store, and the tasks that run from it."""

from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Protocol, TypedDict, Unpack, overload

from fairlane.controls import Groups, Queues, Tasks
from fairlane.engine.definitions import ScheduleOptions
from fairlane.engine.runtime import Runtime
from fairlane.errors import InvalidArguments
from fairlane.fleet import Stats, Workers
from fairlane.job import Job, find_job
from fairlane.job_context import current
from fairlane.jobs import Jobs
from fairlane.limits import Limits
from fairlane.model.call import Call, Using
from fairlane.model.lane import check_names
from fairlane.model.limits import Budget, Quota
from fairlane.model.options import Retention, Retry, whole_number
from fairlane.model.overview import Finding
from fairlane.model.time import Duration
from fairlane.registry import Registry, check_hook
from fairlane.rules.task_limits import Cost
from fairlane.schedules import Schedules, declare
from fairlane.store.contract import FORMAT
from fairlane.store.url import check_namespace
from fairlane.submit import asubmit, asubmit_many, off_the_loop, submit
from fairlane.task import Task
from fairlane.twin import twin
from fairlane.workflows import Workflow, Workflows, start_workflow
lazy from fairlane.engine.checkup import findings
lazy from fairlane.worker.handle import Worker, run_in_foreground
lazy from fairlane.worker.options import WorkerArguments


class TaskOptions(TypedDict, total=False):
    name: str
    queue: str
    priority: int
    expires: Duration | datetime | None
    retry: Retry
    timeout: Duration | None
    requires: str | Iterable[str]
    on_failure: Task[[str], Any, Any] | None
    isolate: bool
    at_most_once: bool
    limits: Quota | Budget | Iterable[Quota | Budget]
    cost: Cost | None


class _Decorator(Protocol):
    @overload
    def __call__[**P, R](
        self, function: Callable[P, Coroutine[Any, Any, R]], /
    ) -> Task[P, R, Coroutine[Any, Any, R]]: ...
    @overload
    def __call__[**P, R](self, function: Callable[P, R], /) -> Task[P, R, R]: ...


class App:
    """Nothing is read or connected until first use, so an app can be made at import time.

    `url` defaults to `$FAIRLANE_URL`, and then to `sqlite:///fairlane.db`. A duration for `retention`
    applies to succeeded and cancelled jobs. `max_payload` bounds a job's arguments, and its result.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        namespace: str = "default",
        include: str | Iterable[str] = (),
        retention: Retention | Duration | None = Retention(),  # noqa: B008 - it is frozen
        max_payload: int = 4 * 2**20,
    ) -> None:
        modules = [include] if isinstance(include, str) else list(include)
        check_names("include", modules)
        runtime = Runtime(
            url,
            check_namespace(namespace),
            Registry(modules),
            whole_number("max_payload", max_payload, most=256 * 2**20),
            retention if isinstance(retention, Retention) else Retention(retention, retention),
        )
        self._adopt(runtime)

    @staticmethod
    def of(runtime: Runtime) -> App:
        """For the command line, which finds a runtime by an app or by one of its tasks."""
        app = App()
        app._adopt(runtime)
        return app

    def _adopt(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.jobs = Jobs(self._runtime)
        self.queues = Queues(self._runtime)
        self.tasks = Tasks(self._runtime)
        self.groups = Groups(self._runtime)
        self.limits = Limits(self._runtime)
        self.schedules = Schedules(self._runtime)
        self.workflows = Workflows(self._runtime)
        self.workers = Workers(self._runtime)
        self.stats = Stats(self._runtime)

    @overload
    def task[**P, R](
        self, function: Callable[P, Coroutine[Any, Any, R]], /, **options: Unpack[TaskOptions]
    ) -> Task[P, R, Coroutine[Any, Any, R]]: ...
    @overload
    def task[**P, R](self, function: Callable[P, R], /, **options: Unpack[TaskOptions]) -> Task[P, R, R]: ...
    @overload
    def task(self, /, **options: Unpack[TaskOptions]) -> _Decorator: ...
    def task(self, function: Any = None, /, **options: Unpack[TaskOptions]) -> Any:
        """Make a function a task: `@app.task`, or `@app.task(queue="mail")`."""
        decorate = self._decorator(options, implemented=True)
        return decorate if function is None else decorate(function)

    def declare(self, **options: Unpack[TaskOptions]) -> _Decorator:
        """Make a stub that producers can enqueue. The real function is marked `@stub.implement`."""
        return self._decorator(options, implemented=False)  # type: ignore[return-value]

    def middleware[F: Callable[..., Any]](self, function: F, /, *, outermost: bool = False) -> F:
        """Wrap each run of each job in a generator, which is given the `JobContext` and yields once."""
        around, chain = check_hook("middleware", function, "ctx"), self._runtime.registry.middleware
        chain.insert(0 if outermost else len(chain), lambda: around(current()))
        return function

    def lifespan[F: Callable[..., Any]](self, function: F, /) -> F:
        """Run a generator up to its `yield` as each executor starts, and the rest as it ends."""
        self._runtime.registry.lifespans.append(check_hook("lifespan", function))
        return function

    def enqueue(
        self,
        task: str,
        /,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        **options: Unpack[Using],
    ) -> Job[Any]:
        """Enqueue a task by name. Its arguments are checked only when a worker takes the job."""
        return submit(self._runtime, [self._call(task, args, kwargs, options)])[0]

    async def aenqueue(
        self,
        task: str,
        /,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        **options: Unpack[Using],
    ) -> Job[Any]:
        return await asubmit(self._runtime, self._call(task, args, kwargs, options))

    def enqueue_many[R](self, calls: Iterable[Call[R]], *, connection: Any = None) -> list[Job[R]]:
        """Enqueue calls made by `task.bind(...)`, of any tasks: all of them, or none."""
        return submit(self._runtime, calls, connection)

    async def aenqueue_many[R](self, calls: Iterable[Call[R]], *, connection: Any = None) -> list[Job[R]]:
        return await asubmit_many(self._runtime, calls, connection)

    def enqueue_workflow[R](
        self, call: Call[R], /, *, on_success: Call[Any] | None = None, cleanup: Call[Any] | None = None
    ) -> Workflow[R]:
        """Enqueue a call together with all that it depends on."""
        return start_workflow(self._runtime, call, on_success, cleanup)

    async def aenqueue_workflow[R](
        self, call: Call[R], /, *, on_success: Call[Any] | None = None, cleanup: Call[Any] | None = None
    ) -> Workflow[R]:
        return await off_the_loop(self._runtime, start_workflow)(self._runtime, call, on_success, cleanup)

    def workflow(self, id: str) -> Workflow[Any]:
        """A workflow, by its id or by that of any of its jobs."""
        return self.workflows.get(id)

    def schedule(self, name: str, call: Call[Any], /, **options: Unpack[ScheduleOptions]) -> None:
        """Declare a schedule. It fires for as long as a live worker declares it."""
        declare(self._runtime, name, call, options)

    def job(self, id: str) -> Job[Any]:
        """A job of any task, by its id."""
        return find_job(self._runtime, id)

    aworkflow = twin(workflow)
    ajob = twin(job)

    def run(self, **options: Unpack[WorkerArguments]) -> None:
        """Run a worker here until SIGINT or SIGTERM or, with `burst=True`, until there is nothing to do."""
        run_in_foreground(self._runtime, options)

    def worker(self, **options: Unpack[WorkerArguments]) -> Worker:
        """A worker that runs in the background of a `with` or `async with` block."""
        return Worker(self._runtime, options)

    def check(self) -> list[Finding]:
        """What `fairlane doctor` reports. An unreachable store is a finding, not an error."""
        return list(findings(self._runtime))

    def migrate(self) -> int:
        """Create the store's schema now, which first use would otherwise do. Returns its format version."""
        self._runtime.store.open()
        return FORMAT

    acheck = twin(check)
    amigrate = twin(migrate)

    @property
    def url(self) -> str:
        """The store's, without its password."""
        return str(self._runtime.store.url)

    @property
    def namespace(self) -> str:
        return self._runtime.namespace

    def close(self) -> None:
        """Close this process's connections. The next use opens new ones."""
        self._runtime.close()

    def _decorator(self, options: TaskOptions, *, implemented: bool) -> Callable[[Any], Task[..., Any, Any]]:
        return lambda function: Task(
            self._runtime, self._runtime.registry.add(function, options, implemented=implemented)
        )

    def _call(
        self, task: str, args: Sequence[Any], kwargs: Mapping[str, Any] | None, options: Using
    ) -> Call[Any]:
        if not isinstance(args, list | tuple):
            raise InvalidArguments(
                f"args must be a list or a tuple, not {type(args).__name__}: write args=[...]."
            )
        kwargs = {} if kwargs is None else kwargs
        if not isinstance(kwargs, Mapping) or not all(isinstance(name, str) for name in kwargs):
            raise InvalidArguments("kwargs must be a mapping whose keys are text.")
        return Call(self._runtime.registry.untyped_options(task).using(options), tuple(args), kwargs)
