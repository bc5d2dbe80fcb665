"""Moves a job to its next state, together with everything that follows from that."""

from __future__ import annotations

from msgspec import msgpack
from msgspec.structs import replace
from uuid_utils import uuid7

from fairlane.engine import keys
from fairlane.model.change import Change
from fairlane.model.details import Details
from fairlane.model.ids import id_text
from fairlane.model.lane import Lane
from fairlane.model.state import FAILED, FINISHED, READY
from fairlane.model.stored import StoredJob
from fairlane.rules.endings import Next


def advance(
    job: StoredJob, details: Details, to: Next, *, result: bytes = b"", on_failure: Lane | None = None
) -> Change:
    change = Change()
    if to.state in FINISHED:
        change.delete += belongings(job, details)
        details.has_expiry_timer = False
    if to.state == FAILED and on_failure:
        lane = replace(on_failure, group=Lane.parse(job.lane).group)
        payload = msgpack.encode([id_text(job.id)])
        change.add.append(StoredJob(READY, to.at, "", 1, uuid7().bytes, lane.key, to.at, to.at, b"", payload))
    change.move.append(job.moved(to.state, to.at, rank=to.rank, details=details.encode(), result=result))
    return change


def belongings(job: StoredJob, details: Details) -> list[str]:
    """The records that an unfinished job keeps."""
    return [keys.expiry(job.id)] if details.has_expiry_timer else []
