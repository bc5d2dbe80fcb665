"""Commits many changes as one, so that a backend needs a single, set-based way to write."""

from collections.abc import Callable, Iterator, Sequence

from fairlane.model.change import Change, Verdict


def commit_together(
    changes: Sequence[Change],
    apply: Callable[[Change], Verdict],
    find_stale: Callable[[Sequence[Change]], list[bool]],
) -> list[Verdict]:
    """Each change's verdict, as if they had been applied one by one, in order.

    Changes that do not touch each other are merged and cost one round trip. If the merged change
    conflicts, those that are seen to be stale are set aside, and the rest go again: halved, if need be.
    """

    def commit(group: Sequence[Change], has_conflicted: bool = False) -> list[Verdict]:
        if len(group) <= 1:
            return [apply(change) for change in group]
        verdict = apply(Change.merge(group, group[0].lease))
        if verdict is not Verdict.CONFLICT:
            return [verdict] * len(group)
        stale = find_stale(group)
        fresh = [change for change, is_stale in zip(group, stale, strict=True) if not is_stale]
        # A worker that takes from the front of a lane would spoil every try that holds its next job.
        half = len(fresh) // 2 if has_conflicted or not any(stale) else 0
        back = commit(fresh[half:], True)
        rest = iter(commit(fresh[:half], True) + back)
        return [Verdict.CONFLICT if is_stale else next(rest) for is_stale in stale]

    return [verdict for group in _independent_runs(changes) for verdict in commit(group)]


def _independent_runs(changes: Sequence[Change]) -> Iterator[Sequence[Change]]:
    start = 0
    touched: set[str | bytes] = set()
    for index, change in enumerate(changes):
        touches: set[str | bytes] = {
            *change.expect,
            *change.records_written(),
            *[record.key for record in change.create],
            *[job.id for job in change.add + change.jobs_read()],
        }
        if change.lease != changes[start].lease or change.lease in touched or not touched.isdisjoint(touches):
            yield changes[start:index]
            start, touched = index, set()
        touched |= touches
    yield changes[start:]
