"""The handle on a workflow, and `app.workflows`."""

from collections.abc import AsyncIterator, Iterator, Sequence
from itertools import islice
from typing import Any

from fairlane import context
from fairlane.engine import keys, layout, workflows
from fairlane.engine.runtime import Runtime
from fairlane.errors import JobCancelled, JobNotFound, ResultTimeout, WorkflowNotFound
from fairlane.job import Job
from fairlane.model.call import Call, Codec
from fairlane.model.details import Details
from fairlane.model.graph import HEAD, id_at
from fairlane.model.ids import id_text, parse_id
from fairlane.model.time import Duration, seconds
from fairlane.model.workflow_info import WorkflowInfo, WorkflowSummary
from fairlane.submit import write
from fairlane.twin import each_on_a_thread, twin

_PAGE = 100


class Workflow[R]:
    """A graph of jobs in the store. Nobody has to hold this for it to finish."""

    def __init__(self, runtime: Runtime, result_id: bytes, codec: Codec) -> None:
        self._runtime, self._result_id = runtime, result_id
        self._job: Job[R] = Job(runtime, result_id, codec)
        self.id = id_text(id_at(result_id, HEAD))

    def __repr__(self) -> str:
        return f"<Workflow {self.id}>"

    def result(self, timeout: Duration | None = None) -> R:
        """Wait for the value of the call that was given. `JobFailed` names the job that failed."""
        try:
            return self._job.result(timeout)
        except JobCancelled as cancelled:
            raise self._explain(cancelled) from None
        except ResultTimeout:
            raise self._unfinished(timeout) from None

    async def aresult(self, timeout: Duration | None = None) -> R:
        try:
            return await self._job.aresult(timeout)
        except JobCancelled as cancelled:
            raise await twin(self._explain)(cancelled) from None
        except ResultTimeout:
            raise self._unfinished(timeout) from None

    def info(self) -> WorkflowInfo:
        return workflows.describe(self._runtime.store, self._result_id)

    def summary(self) -> WorkflowSummary:
        """What `info` gives but for the nodes, at a cost that does not grow with the workflow."""
        return workflows.summarise(self._runtime.store, self._result_id)

    def cancel(self) -> bool:
        """Cancel every job that has not finished, but for `cleanup`. False if there was none."""
        return workflows.cancel_all(self._runtime.store, self._result_id)

    def retry(self) -> bool:
        """Run again what did not succeed. False if there was nothing."""
        return workflows.retry(self._runtime.store, self._result_id)

    ainfo = twin(info)
    asummary = twin(summary)
    acancel = twin(cancel)
    aretry = twin(retry)

    def _unfinished(self, timeout: Duration | None) -> ResultTimeout:
        return ResultTimeout(
            f"Workflow {self.id} is still running after {seconds('timeout', timeout):g} seconds."
        )

    def _explain(self, cancelled: JobCancelled) -> Exception:
        store = self._runtime.store
        job = store.get([self._result_id]).get(self._result_id)
        cause = Details.decode(job.details).cause if job else None
        return workflows.error_for(store, cause) if cause else cancelled


class Workflows:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def get(self, id: str) -> Workflow[Any]:
        """By its id, or by that of any of its jobs."""
        member = _parse(id)
        head = workflows.load(self._runtime.store, member)
        if head.parent:
            raise WorkflowNotFound(
                f"Job {id} is no part of a workflow. Job {id_text(head.parent)} gathers it."
            )
        return Workflow(
            self._runtime, workflows.result_id(member, head), self._runtime.registry.codec_of(head.name)
        )

    def list(self, *, after: str | None = None) -> Iterator[WorkflowSummary]:
        """Newest first, fetched as they are needed. `after` is the id of one that was listed."""
        return (summary for page in self._pages(after) for summary in page)

    def alist(self, *, after: str | None = None) -> AsyncIterator[WorkflowSummary]:
        return each_on_a_thread(self._pages(after))

    aget = twin(get)

    def _pages(self, after: str | None) -> Iterator[Sequence[WorkflowSummary]]:
        store = self._runtime.store
        records = store.list_records(f"{keys.WORKFLOW}/", _PAGE, keys.graph(_parse(after)) if after else "")
        while page := tuple(islice(records, _PAGE)):
            yield workflows.summaries(store, page)


def start_workflow[R](
    runtime: Runtime, call: Call[R], on_success: Call[Any] | None, cleanup: Call[Any] | None
) -> Workflow[R]:
    context.refuse_while_importing("enqueues a workflow")
    draft = layout.workflow(call, on_success, cleanup, runtime.max_payload)
    write(runtime, draft)
    return Workflow(runtime, draft.ids[draft.result_position], call.options.codec)


def _parse(id: object) -> bytes:
    try:
        return parse_id(id)
    except JobNotFound:
        raise WorkflowNotFound(f"There is no workflow {id!r}: a workflow's id is a UUID.") from None
