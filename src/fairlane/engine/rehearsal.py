"""Finds what an enqueue would do if it were written now, and writes nothing."""

from collections.abc import Sequence
from typing import Any, cast

from msgspec.structs import replace

from fairlane.engine import backlog, debounce, duplicates, keys
from fairlane.engine.controls import BacklogCaps
from fairlane.model.call import JobOptions
from fairlane.model.change import Change, Verdict
from fairlane.model.draft import Draft
from fairlane.store import Store


class _Unwritten:
    """A store that says whether a change's new records are new, and leaves it at that."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def apply(self, change: Change) -> Verdict:
        taken = self._store.read([record.key for record in change.create])
        return Verdict.CONFLICT if taken else Verdict.APPLIED


def rehearse(
    store: Store, caps: BacklogCaps, draft: Draft[JobOptions], after: Sequence[Draft[JobOptions]]
) -> Draft[JobOptions]:
    """A copy of the draft as writing it after those others would leave it. Raises what that would."""
    if draft.has_keys:
        *earlier, draft = [replace(each, ids=list(each.ids)) for each in (*after, draft)]
        refusals = duplicates.write(cast(Store, _Unwritten(store)), caps, [*earlier, draft], store.now())
        refusal = refusals[-1]
    else:
        refusal = backlog.refusals(store, caps, [draft.lanes])[0]
    if refusal:
        raise refusal
    return draft


def keys_of(draft: Draft[JobOptions]) -> set[str]:
    """Drafts that share none of these do not affect each other's keys."""
    names = set()
    for at, options in enumerate(draft.options) if draft.has_keys else ():
        if options.idempotency_key:
            names.add(keys.idempotency(options.task, options.idempotency_key))
        elif options.debounce:
            names.add(debounce.key_of(draft, at))
    return names
