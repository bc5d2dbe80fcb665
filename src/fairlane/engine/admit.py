"""Starts jobs that are under limits. Each start commits together with its admission."""

from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from fairlane.engine import keys
from fairlane.engine.ledgers import Books
from fairlane.engine.orders import first_in_order, out_of_turn
from fairlane.engine.settle import ending_change
from fairlane.errors import LeaseEnded
from fairlane.model.attempt import EXPIRED, REFUSED, Ending
from fairlane.model.change import Change, Verdict
from fairlane.model.details import CORRUPT, Details, Failure, Run
from fairlane.model.lane import Lane
from fairlane.model.limits import Amounts
from fairlane.model.state import READY, RUNNING
from fairlane.model.stored import StoredJob
from fairlane.registry import TaskSpec
from fairlane.rules.endings import expiry_deadline
from fairlane.rules.grants import Account, Grant
from fairlane.rules.limits import Denial
from fairlane.store import Store
from fairlane.store.contract import Want

_TRIES = 4


class Request(Struct, eq=False):
    """A worker's wish to start jobs of one lane, and what came of it."""

    want: Want
    lane: Lane
    task: TaskSpec
    kind: int
    accounts: tuple[Account, ...]
    head: int | None
    """The rank of the lane's first ready job: as believed, and afterwards as found."""
    started: list[tuple[StoredJob, Grant]] = []
    failed: list[StoredJob] = []
    denied: tuple[Account, Denial] | None = None
    outrun: bool = False
    """Whether another worker took the lane's first job meanwhile."""


Candidate = tuple[StoredJob, Amounts | Ending]
"""A job with its cost, or with the ending that it gets instead of a start."""


def admit(store: Store, commit: Callable[[Change], Verdict], lease: str, requests: Sequence[Request]) -> bool:
    """Fill in the requests. False if other workers kept getting in first, and nothing was done."""
    accounts = [account for request in requests for account in request.accounts]
    books = Books(store, accounts, lease)
    candidates = _look(store, books, requests, lease)
    for _ in range(_TRIES):
        change = Change(lease=lease)
        for request, (jobs, _) in candidates.items():
            change.include(_decide(books, request, jobs, lease))
        change.include(books.change())
        verdict = commit(change) if change.move or change.expect else Verdict.APPLIED
        if verdict is Verdict.FENCED:
            raise LeaseEnded(lease)
        if verdict is Verdict.APPLIED:
            for request, (jobs, beyond) in candidates.items():
                left = jobs[len(request.started) + len(request.failed) :]
                request.head = left[0][0].rank if left else beyond
            return True
        firsts = {request: jobs[0][0] for request, (jobs, _) in candidates.items() if jobs}
        current = store.get([job.id for job in firsts.values()])
        for request, job in firsts.items():
            request.outrun = job.id not in current or current[job.id].version != job.version
        if any(request.outrun for request in firsts):
            break
        books = Books(store, accounts, lease)
    for request in candidates:
        request.started, request.failed, request.denied = [], [], None
    return False


def cost_of(task: TaskSpec, job: StoredJob, details: Details | None) -> Amounts:
    if details and details.cost is not None:
        return task.limits.check_cost(details.cost) if task.limits else {}
    if not task.limits:
        return {}
    return (
        task.limits.cost(*task.codec.decode(job.payload))
        if task.limits.reads_arguments
        else task.limits.fixed_cost
    )


def _look(
    store: Store, books: Books, requests: Sequence[Request], lease: str
) -> dict[Request, tuple[list[Candidate], int | None]]:
    """Each open lane's first jobs, and the rank of the one after them."""
    wants = {}
    for request in requests:
        # A limit that is shut to every job is not worth a look at the lane.
        for account in request.accounts:
            denial = books[account.ledger].check({}, (lease, request.kind))
            if (
                denial
                and denial.shared
                and not denial.failure
                and not _may_need_place(books, account, denial)
            ):
                request.denied = account, denial
                break
        else:
            room = min([request.want.jobs, *(books[each.ledger].headroom() for each in request.accounts)])
            wants[request] = request.want._replace(jobs=max(1, int(room)))
    if not wants:
        return {}
    seen = store.peek(list(wants.values()))
    by_lane = {lane: list(jobs) for lane, jobs in groupby(seen.jobs, attrgetter("lane"))}
    turns = first_in_order(store, [request.lane for request in wants if request.lane.keys])
    candidates = {}
    for request, want in wants.items():
        jobs, beyond = by_lane.get(want.lane, []), seen.heads.get(want.lane)
        if jobs and turns and (in_turn := _in_turn(store, request, jobs[0], turns)) is not None:
            jobs, beyond = in_turn, beyond if in_turn == jobs else jobs[0].rank
        candidates[request] = [(job, _appraise(request.task, job, books.now)) for job in jobs], beyond
    return candidates


def _may_need_place(books: Books, account: Account, denial: Denial) -> bool:
    book = books[account.ledger]
    counts_cost = book.limit.unit is not None or (book.limit.is_budget and denial.until is None)
    return counts_cost and book.limit.paused_until <= books.now


def _in_turn(
    store: Store, request: Request, head: StoredJob, turns: dict[str, StoredJob]
) -> list[StoredJob] | None:
    """The lane's job whose turn it is, if any. None for a lane that is in no order."""
    firsts = [(turns[prefix], quota) for prefix, quota in keys.orders_of(request.lane) if prefix in turns]
    if not firsts:
        return None
    first, quota = min(firsts, key=lambda each: (each[0].created, each[0].id))
    if first.id == head.id:
        return [head]
    if first.lane == head.lane and first.state == READY:
        return [job for job in store.get([first.id], payload=True).values() if job.version == first.version]
    account = next((each for each in request.accounts if each.limit.name == quota), request.accounts[0])
    request.denied = account, out_of_turn(first, quota)
    return []


def _appraise(task: TaskSpec, job: StoredJob, now: int) -> Amounts | Ending:
    expiry = task.routing.task_expires
    details = Details.decode(job.details) if job.details or expiry else None
    if details and details.corrupt:
        return Ending(0, REFUSED, error=CORRUPT)
    if details and expiry_deadline(job, details, expiry) <= now:
        return Ending(0, EXPIRED)
    try:
        return cost_of(task, job, details)
    except (Exception, SystemExit) as error:
        return Ending(0, REFUSED, error=Failure.of(error))


def _decide(books: Books, request: Request, candidates: list[Candidate], lease: str) -> Change:
    if not candidates:
        return Change()
    change, now, waiter = Change(), books.now, (lease, request.kind)
    request.started, request.failed, request.denied = [], [], None
    open_books = [(account, books[account.ledger]) for account in request.accounts]
    # A grant keeps the limits as they stood, overrides included.
    accounts = tuple(Account(account.ledger, book.limit, account.key) for account, book in open_books)
    for job, cost in candidates:
        if not isinstance(cost, Ending):
            denials = [
                (account, denial) for account, book in open_books if (denial := book.check(cost, waiter))
            ]
            if not denials:
                for _, book in open_books:
                    book.admit(lease, cost)
                change.move.append(job.moved(RUNNING, now, lease=lease))
                running = change.move[-1][1]
                request.started.append((replace(running, payload=job.payload), Grant(accounts, cost)))
                continue
            if not (failure := next((denial.failure for _, denial in denials if denial.failure), None)):
                request.denied = max(denials, key=lambda each: each[1].until or 0)
                break
            cost = Ending(0, REFUSED, error=failure)
        run = Run(0, "failed", now, now, keys.worker_of(lease))
        change.include(ending_change(job, request.task.policy, cost, run, now))
        request.failed.append(change.move[-1][1])
    for account, book in open_books:
        if request.started:
            book.leave_line(waiter)
        if request.denied and request.denied[0] is account:
            assert not isinstance(cost, Ending)
            if request.denied[1].in_line:
                book.join_line(waiter, cost, request.denied[1].until)
            elif book.waiter_for(cost) == waiter:
                book.leave_line(waiter)
    return change
