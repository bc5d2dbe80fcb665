"""Commits a change once, and knows that it did although the reply was lost."""

from fairlane.model.change import Change, Verdict
from fairlane.store import Store


def lands(store: Store, change: Change) -> bool:
    """A change that is sent again conflicts with itself, and is known by its new job or record version."""
    if store.apply(change) is Verdict.APPLIED:
        return True
    if change.add:
        return bool(store.get([change.add[0].id]))
    written = {record.key: record.version for record in change.put + change.create}
    return any(written[key] == record.version for key, record in store.read(written).items())
