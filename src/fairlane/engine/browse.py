"""Jobs by the page, failures by their error, and one job in full."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Collection, Iterator, Sequence
from inspect import Parameter
from itertools import chain
from typing import Any

from msgspec import DecodeError, msgpack

from fairlane.codec.secrets import MASK, shown
from fairlane.codec.tags import decode_untyped
from fairlane.engine import cards, keys, survey, workflows
from fairlane.engine.explain import explain_jobs
from fairlane.errors import InvalidOption
from fairlane.model.card import Card
from fairlane.model.details import Details
from fairlane.model.graph import HEAD, id_at
from fairlane.model.ids import id_text
from fairlane.model.info import JobInfo, error_of
from fairlane.model.lane import Lane, LaneFilter
from fairlane.model.overview import ErrorGroup, Failures, JobDetail, Page
from fairlane.model.state import FAILED, SUCCEEDED
from fairlane.model.stored import StoredJob
from fairlane.model.time import to_datetime
from fairlane.registry import Registry
from fairlane.store import Store

MOST_EXAMINED = 2000
"""For a question about errors, which no index answers."""
_Cursor = tuple[int, str, int, bytes]
"""A job's state, lane, rank and id."""


def has_error(job: StoredJob, errors: Collection[str] | None) -> bool:
    if errors is None:
        return True
    error = error_of(job.state, Details.decode(job.details))
    return error is not None and error.type in errors


def page(
    store: Store,
    states: Sequence[int],
    wanted: LaneFilter,
    errors: Collection[str] | None,
    after: str | None,
    limit: int,
) -> Page[JobInfo]:
    found: list[StoredJob] = []
    last = None
    for examined, job in enumerate(_jobs(store, states, wanted, _parse(after), 250 if errors else limit + 1)):
        if last and (len(found) == limit or examined == MOST_EXAMINED):
            cursor = msgpack.encode((last.state, last.lane, last.rank, last.id))
            return Page(survey.describe(store, found), urlsafe_b64encode(cursor).decode().rstrip("="))
        if has_error(job, errors):
            found.append(job)
        last = job
    return Page(survey.describe(store, found), None)


def failures(store: Store, wanted: LaneFilter) -> Failures:
    groups: dict[tuple[str, str], list[tuple[int, bytes, str]]] = {}
    for _, job in zip(range(MOST_EXAMINED), _jobs(store, [FAILED], wanted, None, 1000), strict=False):
        error = error_of(FAILED, Details.decode(job.details))
        key = Lane.parse(job.lane).task, error.type if error else ""
        groups.setdefault(key, []).append((job.at, job.id, error.message if error else ""))
    listed = []
    for (task, kind), jobs in groups.items():
        at, id, message = max(jobs)
        listed.append(ErrorGroup(task, kind, message, id_text(id), len(jobs), to_datetime(at)))
    examined = sum(group.jobs for group in listed)
    total = max(examined, store.counts(wanted).get(FAILED, 0))
    return Failures(sorted(listed, key=lambda group: -group.jobs), examined, total)


def detail(store: Store, registry: Registry, job_id: bytes) -> JobDetail:
    job = survey.load(store, job_id, payload=True, result=True)
    details, card = Details.decode(job.details), cards.find(store, registry, Lane.parse(job.lane).task)
    graph = store.read([keys.graph(job.id)]).get(keys.graph(job.id)) if details.node else None
    parent = head.parent if graph and (head := workflows.read_head(graph)) else None
    has_result = job.state == SUCCEEDED and job.result
    return JobDetail(
        survey.describe(store, [job])[0],
        explain_jobs(store, registry, [job])[0],
        arguments=None
        if details.node and details.node.is_template
        else _arguments(job.payload, card, details.has_secrets),
        result=None
        if not has_result
        else MASK
        if card and card.secret_result
        else shown(_decoded(job.result)),
        metadata=shown(details.metadata),
        workflow_id=id_text(id_at(job.id, HEAD)) if graph and not parent else None,
        parent_id=id_text(parent) if parent else None,
    )


def _arguments(payload: bytes, card: Card | None, has_secrets: bool) -> dict[str, Any]:
    values = _decoded(payload)
    by_slot = (
        values
        if isinstance(values, dict)
        else dict(enumerate(values if isinstance(values, list) else [values]))
    )
    parameters = card.parameters if card else ()
    positional = [each for each in parameters if each.kind <= Parameter.VAR_POSITIONAL]
    by_name = {each.name: each for each in parameters if each.kind != Parameter.VAR_POSITIONAL}
    keywords = next((each for each in parameters if each.kind == Parameter.VAR_KEYWORD), None)
    named = {}
    for slot, value in by_slot.items():
        if isinstance(slot, int):
            parameter = positional[min(slot, len(positional) - 1)] if positional else None
            fits = parameter and slot < len(positional) and parameter.kind != Parameter.VAR_POSITIONAL
            name = parameter.name if parameter and fits else str(slot + 1)
        else:
            name, parameter = slot, by_name.get(slot, keywords)
        named[name] = MASK if (parameter.secret if parameter else has_secrets) else value
    masked: dict[str, Any] = shown(named)
    return masked


def _decoded(data: bytes) -> Any:
    try:
        return decode_untyped(data)
    except DecodeError, ValueError, LookupError, TypeError, RecursionError:
        return "<corrupt>"


def _parse(after: str | None) -> _Cursor | None:
    if not after:
        return None
    try:
        cursor = msgpack.decode(urlsafe_b64decode(f"{after.strip()}==="), type=_Cursor)
        if Lane.parse(cursor[1]).key == cursor[1] and 0 <= cursor[2] < 2**62:
            return cursor
    except DecodeError, ValueError, IndexError:
        pass
    raise InvalidOption("after must be the `next` of an earlier page.")


def _jobs(
    store: Store, states: Sequence[int], wanted: LaneFilter, cursor: _Cursor | None, size: int
) -> Iterator[StoredJob]:
    counts = store.counts(wanted)
    for state in states:
        if not counts.get(state) or (cursor and state < cursor[0]):
            continue
        after = cursor[1] if cursor and state == cursor[0] else ""
        if cursor and after and wanted.accepts(Lane.parse(after)):
            yield from chain.from_iterable(store.pages(state, [after], size, cursor[2:]))
        for lanes in store.search(state, wanted, after, size):
            yield from chain.from_iterable(store.pages(state, lanes, size))
