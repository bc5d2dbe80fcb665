"""Engines that are broken on purpose, to show that the proofs can fail. Each takes a `setattr`."""

import time

from msgspec.structs import replace

from fairlane.engine import admit, bell, keys, leases, receipts, steps
from fairlane.errors import StoreUnavailable
from fairlane.model.change import Change, Verdict
from fairlane.model.state import RUNNING
from fairlane.rules import grants, limits
from fairlane.store import Store


def _around(patch, owner, name):
    """Decorates a replacement, which gets the original as its first argument."""
    original = getattr(owner, name)
    return lambda wrapper: patch(owner, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs))


def no_fencing(patch):
    """A run's outcome is written over whatever has become of its job and its lease."""

    @_around(patch, Store, "apply")
    def _(apply, store, change):
        if change.lease and change.move and all(old.state == RUNNING for old, _ in change.move):
            now = store.get([old.id for old, _ in change.move])
            moves = [
                (now[new.id], replace(new, version=now[new.id].version + 1))
                for _, new in change.move
                if new.id in now
            ]
            change = replace(change, move=moves, lease="")
        return apply(store, change)


def slot_freed_twice(patch):
    @_around(patch, limits.Book, "post")
    def _(post, book, lease, posting):
        post(
            book, lease, replace(posting, released=replace(posting.released, jobs=2 * posting.released.jobs))
        )


def reservation_never_released(patch):
    @_around(patch, limits.Book, "post")
    def _(post, book, lease, posting):
        post(book, lease, replace(posting, released=grants.Hold()) if book.limit.is_budget else posting)


def rate_forgets_starts(patch):
    @_around(patch, limits.Book, "post")
    def _(post, book, lease, posting):
        post(book, lease, replace(posting, starts={}))


def order_ignored(patch):
    patch(admit, "first_in_order", lambda store, lanes: {})


def _jobs_written_before(patch, kind):
    @_around(patch, Store, "apply")
    def _(apply, store, change):
        if change.add and any(record.key.startswith(f"{kind}/") for record in change.put + change.create):
            apply(store, Change(add=change.add))
            time.sleep(0.002)
            change = replace(change, add=[])
        return apply(store, change)


def key_apart_from_its_job(patch):
    _jobs_written_before(patch, keys.KEY)


def tick_apart_from_its_advance(patch):
    _jobs_written_before(patch, keys.SCHEDULE)


def take_not_replayed(patch):
    """A take that is sent again takes afresh."""

    @_around(patch, Store, "_repeat")
    def _(repeat, store, doing, primitive, *args, **kwargs):
        if doing != "take jobs":
            return repeat(store, doing, primitive, *args, **kwargs)
        return repeat(store, doing, lambda: primitive(args[0], store.now(), args[2]))


def no_receipts(patch):
    """A posting whose reply was lost is made again."""
    patch(receipts.Committer, "__call__", lambda committer, change: committer._store.apply(change))


def signal_misses_a_job_about_to_wait(patch):
    @_around(patch, bell, "suspend")
    def _(suspend, *args):
        return replace(suspend(*args), expect={})


def enqueue_ignores_outages(patch):
    @_around(patch, Store, "apply")
    def _(apply, store, change):
        try:
            return apply(store, change)
        except StoreUnavailable:
            if change.add and not change.lease:
                return Verdict.APPLIED
            raise


def leases_ended_late(patch):
    @_around(patch, leases, "end_expired")
    def _(end_expired, store, now):
        end_expired(store, now - 8_000_000)


def outcomes_dropped(patch):
    """Now and then a worker forgets a batch of outcomes, so that those jobs run again for no fault."""
    commits = iter(range(10**9))

    @_around(patch, Store, "apply")
    def _(apply, store, change):
        is_settling = change.lease and change.move and change.move[0][0].state == RUNNING
        return Verdict.APPLIED if is_settling and next(commits) % 50 == 0 else apply(store, change)


def steps_forgotten(patch):
    @_around(patch, steps.Step, "__init__")
    def _(init, step, *args):
        init(step, *args)
        step.is_done = False
