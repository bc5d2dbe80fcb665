"""How a job is shown: as a row, and in full."""

from fairlane.cli.layout import Block, Cell, Fields, Marked, Quoted, Table, heading
from fairlane.cli.screen import as_text
from fairlane.cli.wording import ago, brief, moment, number, span
from fairlane.codec.secrets import without_passwords
from fairlane.model.details import Progress
from fairlane.model.explanation import Explanation
from fairlane.model.info import JobInfo
from fairlane.model.overview import JobDetail
from fairlane.model.state import State


def job_row(job: JobInfo) -> dict[str, Cell]:
    is_running = job.state == State.RUNNING
    return {
        "id": job.id,
        "state": job.state,
        "task": job.task,
        "group": job.group,
        "queue": job.queue,
        "attempt": job.attempt,
        "when": ago(job.finished_at or job.run_at or (job.started_at if is_running else job.enqueued_at)),
        "detail": _progress(job.progress) if is_running and job.progress else brief(job.error),
    }


def explanation_fields(why: Explanation) -> dict[str, Cell]:
    return {"reason": why.reason, "why": why.detail, "until": moment(why.until)}


def job_page(detail: JobDetail) -> list[Block]:
    job = detail.info
    fields: dict[str, Cell] = {
        "id": job.id,
        "task": job.task,
        "state": job.state,
        **(explanation_fields(detail.explanation) if detail.explanation.reason else {}),
        "error": Marked(without_passwords(str(job.error)), "red") if job.error else None,
        "progress": _progress(job.progress),
        "result": as_text(detail.result) if job.state == State.SUCCEEDED else None,
        "group": job.group,
        "queue": job.queue,
        "priority": job.priority,
        "requires": ", ".join(sorted(job.requires)) or None,
        "workflow": detail.workflow_id,
        "parent": detail.parent_id,
        "enqueued": moment(job.enqueued_at),
        "due": moment(job.run_at),
        "started": moment(job.started_at),
        "finished": moment(job.finished_at),
    }
    blocks: list[Block] = [Fields(fields)]
    if detail.arguments:
        blocks += [*heading("Arguments"), Fields({k: as_text(v) for k, v in detail.arguments.items()})]
    if detail.metadata:
        blocks += [*heading("Metadata"), Fields(detail.metadata)]
    return blocks + _attempts(job)


def _attempts(job: JobInfo) -> list[Block]:
    rows: list[dict[str, Cell]] = [
        {
            "attempt": run.attempt,
            "outcome": run.outcome,
            "started": ago(run.started_at),
            "took": span((run.ended_at - run.started_at).total_seconds()),
            "worker": run.worker,
            "error": brief(run.error),
        }
        for run in job.history
    ]
    blocks: list[Block] = [*heading("Attempts"), Table(rows, spare=["worker"], prose="error")] if rows else []
    if run := next((run for run in reversed(job.history) if run.traceback), None):
        blocks += [
            *heading(f"Traceback of attempt {run.attempt}"),
            Quoted(without_passwords(run.traceback or "")),
        ]
    return blocks


def _progress(progress: Progress | None) -> str | None:
    if not progress:
        return None
    total = "" if progress.total is None else f" of {number(progress.total)}"
    return f"{number(progress.done)}{total}{f': {brief(progress.note)}' if progress.note else ''}"
