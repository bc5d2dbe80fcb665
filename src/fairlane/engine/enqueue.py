"""Writes drafts to the store."""

from collections.abc import Sequence

from fairlane.engine import backlog, duplicates, staging
from fairlane.engine.additions import additions, pages
from fairlane.engine.controls import BacklogCaps
from fairlane.errors import FairlaneError
from fairlane.model.call import JobOptions
from fairlane.model.change import Change
from fairlane.model.draft import Draft
from fairlane.store import Store


def write(
    store: Store, caps: BacklogCaps, drafts: Sequence[Draft[JobOptions]], *, may_stage: bool = True
) -> Sequence[FairlaneError | None]:
    """Enqueue all of each draft's jobs, or none and say why. Several drafts must be small together."""
    # Enqueue order between machines needs the store's own reading.
    now = store.clock.sync() if any(draft.has_order for draft in drafts) else store.now()
    if any(draft.has_keys for draft in drafts):
        return duplicates.write(store, caps, drafts, now)
    refusals = backlog.refusals(store, caps, [draft.lanes for draft in drafts])
    drafts = [draft for draft, refusal in zip(drafts, refusals, strict=True) if draft.ids and not refusal]
    if len(drafts) > 1:
        store.apply(Change.merge(additions(draft, now, store.now()) for draft in drafts))
    elif drafts and may_stage and drafts[0].is_large():
        staging.commit(store, list(pages(drafts[0], now)))
    elif drafts:
        # The ids are ours alone, so a conflict means that a repeat found the first try applied.
        store.apply(additions(drafts[0], now, now))
    return refusals
