"""What an enqueue does when its idempotency key is held, and for how long that is."""

import asyncio
import pickle
import threading
import uuid

import pytest

from fairlane import (
    App,
    BacklogFull,
    Debounce,
    DuplicateJob,
    Fail,
    InvalidOption,
    OnDuplicate,
    PayloadTooLarge,
    Retention,
)
from fairlane.engine import duplicates, enqueue, prepare
from fairlane.engine.prune import prune
from fairlane.store import Store
from tests.clocks import skip_ahead
from tests.waiting import until

DAY = 86_400
ENDS = ("succeeded", "failed", "cancelled", "deleted", "expired")


@pytest.fixture
def work(app):
    @app.task(name="work")
    def work(end: str = "") -> str:
        if end == "failed":
            raise Fail("no")
        return end

    return work


def end_in_every_way(app, work, prefixes=("",), **options):
    """A job for each end and prefix, whose key is the two together."""
    jobs = {}
    for key, end in ((prefix + end, end) for prefix in prefixes for end in ENDS):
        expires = 0.001 if end == "expired" else None
        jobs[key] = job = work.using(idempotency_key=key, expires=expires, **options).enqueue(end)
        if end == "cancelled":
            job.cancel()
        if end == "deleted":
            job.delete()
    app.run(burst=True)
    return jobs


def answer(work, key, holder, **options):
    try:
        job = work.using(idempotency_key=key, **options).enqueue()
    except DuplicateJob as duplicate:
        return "refused" if duplicate.job_id == holder.id else duplicate
    assert job.created == (job != holder)
    return "new" if job.created else "same"


def kept_keys(store):
    return [record.key.rpartition("/")[2] for record in store.list_records("key/")]


def test_each_behaviour_is_judged_by_the_jobs_real_state(app, work):
    jobs = end_in_every_way(app, work, OnDuplicate)
    jobs |= {f"{each}ready": work.using(idempotency_key=f"{each}ready").enqueue() for each in OnDuplicate}
    assert {
        each: [answer(work, each + end, jobs[each + end], on_duplicate=each) for end in ("ready", *ENDS)]
        for each in OnDuplicate
    } == {
        "return_existing": ["same", "same", "same", "same", "new", "same"],
        "allow_reuse": ["new"] * 6,
        "allow_reuse_on_failure": ["refused", "refused", "new", "new", "new", "new"],
        "no_reuse": ["refused", "refused", "refused", "refused", "new", "refused"],
    }


def test_by_default_a_duplicate_gets_the_first_jobs_result_for_a_day(app, work):
    keyed = work.using(idempotency_key="k")
    first = keyed.enqueue("first")
    app.run(burst=True)
    skip_ahead(app, DAY - 60)
    again = keyed.enqueue("second")
    assert (first.created, again.created, again.result(0)) == (True, False, "first")
    skip_ahead(app, 60)
    assert keyed.enqueue().created


@pytest.mark.parametrize("key_ttl", [0, 100])
def test_however_a_job_ends_its_key_is_free_once_its_time_has_passed(app, work, key_ttl):
    jobs = end_in_every_way(app, work, key_ttl=key_ttl)
    jobs["unfinished"] = work.using(idempotency_key="unfinished", key_ttl=key_ttl).enqueue()
    skip_ahead(app, key_ttl)
    answers = {key: answer(work, key, job, on_duplicate="no_reuse") for key, job in jobs.items()}
    assert answers == dict.fromkeys(ENDS, "new") | {"unfinished": "refused"}


def test_reuse_points_the_key_at_the_new_job(work):
    keyed = work.using(idempotency_key="k")
    first, second = keyed.enqueue(), keyed.using(on_duplicate=OnDuplicate.ALLOW_REUSE).enqueue()
    assert (keyed.enqueue(), first.info().state) == (second, "ready")


def test_a_key_belongs_to_its_task_whatever_its_text(app):
    texts = ["a", "A", "a ", "a/b", "a%2Fb", "\0", "é", "'\"\n", "x" * 5000, "x" * 5001, "😀" * 200]
    pairs = [("t", text) for text in texts] + [("t/a", "b"), ("other", "a")]
    jobs = [app.enqueue(task, idempotency_key=key) for task, key in pairs]
    assert all(job.created for job in jobs)
    assert [app.enqueue(task, idempotency_key=key) for task, key in pairs] == jobs


@pytest.mark.parametrize("key", [0, uuid.UUID(int=7)])
def test_a_number_or_a_uuid_is_the_same_key_as_its_text(work, key):
    assert work.using(idempotency_key=key).enqueue() == work.using(idempotency_key=str(key)).enqueue()


def test_no_group_gets_or_learns_of_another_groups_job(work):
    theirs = work.using(idempotency_key="k", group="theirs").enqueue()
    theirs.cancel()
    for each in OnDuplicate:
        with pytest.raises(DuplicateJob, match="another group") as raised:
            work.using(idempotency_key="k", on_duplicate=each).enqueue()
        assert pickle.loads(pickle.dumps(raised.value)).job_id is None
        assert theirs.id not in str(raised.value)


def test_a_batch_mixes_new_held_repeated_and_plain_jobs(app, note, ran):
    held = note.using(idempotency_key="held").enqueue(0)
    keys = ["new", "held", None, "new", None]
    jobs = app.enqueue_many(note.using(idempotency_key=key).bind(n) for n, key in enumerate(keys, 1))
    assert [job.created for job in jobs] == [True, False, True, False, True]
    assert (jobs[1], jobs[3]) == (held, jobs[0])
    app.run(burst=True, threads=1)
    assert ran == [0, 1, 3, 5]


def test_equal_keys_in_one_call_follow_their_behaviour(app, work):
    def twice(each):
        return app.enqueue_many([work.using(idempotency_key="k", on_duplicate=each).bind()] * 2)

    for each in ("no_reuse", "allow_reuse_on_failure"):
        with pytest.raises(DuplicateJob, match="twice in one call"):
            twice(each)
    _, last = twice("allow_reuse")
    assert app.jobs.counts()["ready"] == 2
    assert twice("return_existing") == [last, last]
    with pytest.raises(DuplicateJob) as raised:
        twice("no_reuse")
    assert raised.value.job_id == last.id


def test_a_refused_batch_takes_no_key_and_makes_no_job(app, work):
    strict = work.using(idempotency_key="held", on_duplicate="no_reuse")
    strict.enqueue()
    with pytest.raises(DuplicateJob):
        app.enqueue_many([work.bind(), work.using(idempotency_key="new").bind(), strict.bind()])
    assert app.jobs.counts()["ready"] == 1
    assert work.using(idempotency_key="new").enqueue().created


def test_a_full_backlog_refuses_only_what_would_be_new(app, work):
    app.groups.set("default", max_backlog=1)
    job = work.using(idempotency_key="a").enqueue()
    assert work.using(idempotency_key="a").enqueue() == job
    with pytest.raises(BacklogFull):
        work.using(idempotency_key="b").enqueue()
    job.cancel()
    assert work.using(idempotency_key="b").enqueue().created


def test_an_enqueue_is_no_duplicate_of_one_that_shared_its_commit_and_was_refused(app, work):
    app.groups.set("full", max_backlog=1)
    work.using(group="full").enqueue()
    calls = [work.using(idempotency_key="k", group=group).bind() for group in ("full", "other")]
    link = app._runtime.link
    first, second = enqueue.write(link.store, link.backlog_caps, [prepare.prepare([c], 100) for c in calls])
    assert (type(first), second, app.jobs.counts(group="other")["ready"]) == (BacklogFull, None, 1)


def test_concurrent_async_enqueues_each_get_their_own_answer(app, work):
    async def main():
        options = [(n % 5, "no_reuse" if n >= 15 else None) for n in range(20)]
        calls = [work.using(idempotency_key=key, on_duplicate=each).aenqueue() for key, each in options]
        batch = [work.using(idempotency_key=key).bind() for key in (0, "new")]
        return await asyncio.gather(*calls, return_exceptions=True), await app.aenqueue_many(batch)

    told, batch = asyncio.run(main())
    assert [job.created for job in told[:15] + batch] == [True] * 5 + [False] * 11 + [True]
    assert [job.id for job in told[:15]] == [error.job_id for error in told[15:]] * 3


def test_an_async_enqueue_that_waits_for_a_key_holds_up_no_plain_one(work, monkeypatch):
    waiting, freed, apply = threading.Event(), threading.Event(), Store.apply

    def slow_for_keys(store, change):
        if change.create:
            waiting.set()
            freed.wait(60)
        return apply(store, change)

    async def main():
        keyed = asyncio.create_task(work.using(idempotency_key="k").aenqueue())
        await asyncio.to_thread(waiting.wait, 30)
        await asyncio.wait_for(work.aenqueue(), 30)
        freed.set()
        return await keyed

    monkeypatch.setattr(Store, "apply", slow_for_keys)
    assert asyncio.run(main()).created


def test_a_retried_job_holds_its_key_again(app, work, store):
    keyed = work.using(idempotency_key="k", key_ttl=0)
    job = keyed.enqueue()
    job.cancel()
    list(duplicates.drop_free(app._runtime.store))
    assert kept_keys(store) == []
    assert job.retry()
    assert keyed.enqueue() == job


def test_a_job_whose_key_has_passed_on_is_retried_only_if_its_successor_came_to_nothing(app, work):
    keyed = work.using(idempotency_key="k", on_duplicate="allow_reuse_on_failure")
    old = keyed.enqueue()
    old.cancel()
    new = keyed.enqueue()
    with pytest.raises(DuplicateJob, match="has passed to") as raised:
        old.retry()
    assert (raised.value.job_id, app.jobs.retry(state="cancelled")) == (new.id, 0)
    new.cancel()
    assert app.jobs.retry(state="cancelled") == 1
    assert work.using(idempotency_key="k").enqueue().info().state == "ready"


def test_jobs_that_allow_reuse_are_all_retried(work):
    jobs = [work.using(idempotency_key="k", on_duplicate="allow_reuse").enqueue() for _ in range(2)]
    assert [job.cancel() for job in jobs] == [job.retry() for job in reversed(jobs)] == [True, True]


def test_a_retry_takes_a_key_that_its_successor_has_let_go(work):
    keyed = work.using(idempotency_key="k")
    old = keyed.enqueue()
    old.cancel()
    keyed.using(on_duplicate="allow_reuse").enqueue().delete()
    assert old.retry()
    assert keyed.enqueue() == old


def test_a_retry_takes_no_key_from_another_group(work):
    old = work.using(idempotency_key="k", key_ttl=0).enqueue()
    old.cancel()
    work.using(idempotency_key="k", group="theirs").enqueue().cancel()
    with pytest.raises(DuplicateJob, match="another group") as raised:
        old.retry()
    assert raised.value.job_id is None


def test_a_key_keeps_its_job_and_result_past_their_retention(app, work):
    keyed, store = work.using(idempotency_key="k", key_ttl=100), app._runtime.store
    job, _ = keyed.enqueue("kept"), work.enqueue()
    app.run(burst=True)
    list(prune(store, Retention(succeeded=0)))
    assert [info.id for info in app.jobs.list()] == [job.id]
    assert keyed.enqueue().result(0) == "kept"
    skip_ahead(app, 100)
    list(prune(store, Retention(succeeded=0)))
    assert list(app.jobs.list()) == []


@pytest.mark.parametrize("count", [3, 1100])
def test_keys_are_cleared_when_they_are_free_and_no_sooner(app, work, count):
    store = app._runtime.store

    def kept_after(seconds):
        skip_ahead(app, seconds)
        list(duplicates.drop_free(store))
        return kept_keys(store)

    calls = [work.using(idempotency_key=n, key_ttl=1000 if n == 1 else 100).bind() for n in range(count)]
    app.enqueue_many(
        [*calls, app.task(lambda: None, name="x").using(idempotency_key="slow", key_ttl=100).bind()]
    )
    app.jobs.cancel(task=work)
    assert len(kept_after(0)) == count + 1
    assert kept_after(100) == ["1", "slow"]
    assert kept_after(900) == ["slow"]
    app.jobs.cancel(all=True)
    assert kept_after(1000) == list(store.list_records("roll/")) == []


def test_a_worker_clears_free_keys(app, work, store):
    work.using(idempotency_key="k", key_ttl=0).enqueue().cancel()
    with app.worker():
        until(lambda: not kept_keys(store))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"idempotency_key": ""}, "idempotency_key must not be empty"),
        ({"idempotency_key": 1.5}, "idempotency_key must be text, a whole number or a UUID"),
        ({"idempotency_key": "k", "on_duplicate": "skip"}, "on_duplicate must be one of"),
        ({"idempotency_key": "k", "key_ttl": -1}, "key_ttl must be zero or more"),
        ({"key_ttl": 0}, "key_ttl cannot be used without an idempotency_key"),
        ({"on_duplicate": "no_reuse"}, "on_duplicate cannot be used without an idempotency_key"),
        ({"debounce": "k"}, "debounce must be a Debounce"),
        ({"debounce": Debounce("k", 1), "delay": 1}, "delay cannot be used with debounce"),
        ({"debounce": Debounce("k", 1), "idempotency_key": "k"}, "idempotency_key cannot be used with"),
    ],
)
def test_options_that_make_no_sense_are_refused_by_name(options, message, tmp_path):
    with pytest.raises(InvalidOption, match=message):
        App(f"sqlite:///{tmp_path}/jobs.db").enqueue("task", **options)


def test_a_keyed_batch_past_the_cap_is_refused_whole(app, work, monkeypatch):
    monkeypatch.setattr(prepare, "MOST_KEYED_JOBS", 2)
    with pytest.raises(PayloadTooLarge, match="Send it in parts"):
        app.enqueue_many(work.using(idempotency_key=n).bind() for n in range(3))
    assert app.jobs.counts()["ready"] == 0
