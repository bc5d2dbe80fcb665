"""How a job or a join stands, for those that depend on it."""

from typing import Final

from fairlane.model.details import Cause, Details, Failure
from fairlane.model.graph import Join, id_at, size_of
from fairlane.model.ids import id_text
from fairlane.model.info import error_of
from fairlane.model.lane import Lane
from fairlane.model.state import CANCELLED, FAILED, SUCCEEDED
from fairlane.model.stored import StoredJob

Standing = bool | Cause
"""True if it has succeeded, False if it still may, or else why it will not."""

FRONT: Final = 1
"""The rank that puts a workflow's handler ahead of its group's backlog."""


def standing_of_job(id: bytes, job: StoredJob | None) -> Standing:
    if not job:
        return Cause(id, f"job {id_text(id)} was deleted", None)
    if job.state not in (FAILED, CANCELLED):
        return job.state == SUCCEEDED
    details, which = Details.decode(job.details), f"job {id_text(id)} ({Lane.parse(job.lane).task})"
    if details.cause:
        return details.cause
    if job.state == CANCELLED:
        return Cause(id, f"{which} was cancelled: {details.reason}", None)
    error = error_of(job.state, details) or Failure("JobFailed", "")
    return Cause(id, f"{which} failed: {error}", Failure(error.type, error.message))


def standing_of_join(id: bytes, join: Join | None) -> Standing:
    if not join:
        return Cause(id, "its workflow is gone", None)
    if join.is_won or not join.is_lost:
        return join.is_won
    loser = id_at(id, min(join.losers))
    reason = (
        f"first({join.k}) is impossible: {len(join.losers)} of its {size_of(join.members)} jobs did not "
        f"succeed, among them {id_text(loser)}"
    )
    return Cause(loser, reason, Failure("ImpossibleJoin", reason))
