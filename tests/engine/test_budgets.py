"""Costs are reserved at admission, and attempts are charged what they spend."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from fairlane import Arg, Budget, JobFailed, Quota, Retry, current
from fairlane.model.time import SECOND
from tests.holding import FOREVER, Holder, recorder, states


def tokens(amount):
    return {"tokens": amount}


def test_a_cost_is_fixed_or_computed_or_given_with_the_job(app):
    limits = [Budget("llm", hard=tokens(10**6), per="group")]
    fixed = recorder(app, [], "fixed", limits=limits, cost=tokens(7))
    computed = recorder(app, [], "computed", limits=limits, cost=lambda value: tokens(2 * value))
    fixed.using(group="fixed").enqueue(0)
    computed.using(group="computed").enqueue(10)
    computed.using(group="given", cost=tokens(3)).enqueue(10)
    app.enqueue("computed", kwargs={"value": 50}, group="by name")
    app.enqueue("fixed", args=[0], group="given by name", cost=tokens(4))
    app.run(burst=True)
    used = {"fixed": 7, "computed": 20, "given": 3, "by name": 100, "given by name": 4}
    assert {group: app.limits.usage("llm", key=group).used["tokens"] for group in used} == used


def test_spend_is_recorded_at_once_against_every_limit_that_counts_the_unit(app):
    seen = []
    llm = Budget("llm", hard={"tokens": 1000, "usd": 1})
    options = {"limits": [llm, Quota("tpm", rate=1000, window=FOREVER, unit="tokens")], "cost": tokens(100)}

    @app.task(**options)
    def blocking():
        current().spend(tokens=30, usd=0.1)
        seen.append(app.limits.usage("llm"))

    @app.task(**options)
    async def awaiting():
        await current().aspend(tokens=5000, usd=0.2)
        seen.append(await app.limits.ausage("llm"))

    with app.worker():
        blocking.enqueue().result(30)
        assert app.limits.usage("tpm").used == tokens(30)
        awaiting.enqueue().result(30)
    assert [(usage.used, usage.reserved) for usage in seen] == [
        ({"tokens": 30, "usd": 0.1}, {"tokens": 70, "usd": 0}),
        ({"tokens": 5030, "usd": 0.3}, {"tokens": 0, "usd": 0}),
    ]
    assert app.limits.usage("tpm").used == tokens(5030)


def test_each_attempt_is_charged(app):
    @app.task(limits=[Budget("llm", hard=tokens(1000))], cost=tokens(100), retry=Retry(3, backoff=0))
    def flaky():
        if current().attempt == 2:
            current().spend(tokens=1)
        raise OSError

    flaky.enqueue()
    app.run(burst=True)
    usage = app.limits.usage("llm")
    assert (usage.used, usage.reserved) == (tokens(201), tokens(0))


@pytest.mark.parametrize("on_breach", ["wait", "fail"])
def test_a_job_past_the_budget_waits_or_fails_and_other_keys_go_on(app, on_breach):
    llm = Budget("llm", hard={"tokens": 1000, "usd": 2}, per=Arg("account"), on_breach=on_breach)
    note = recorder(app, [], limits=[llm], cost={"tokens": 1, "usd": 1})
    jobs = app.enqueue_many(note.bind(0, account) for account in "aaab")
    app.run(burst=True)
    assert states(jobs) == [
        "succeeded",
        "succeeded",
        "ready" if on_breach == "wait" else "failed",
        "succeeded",
    ]
    if on_breach == "wait":
        assert (jobs[2].info().attempt, jobs[2].info().history) == (0, [])
    else:
        with pytest.raises(JobFailed, match='Budget "llm" for "a" has used 2 of its 2 usd'):
            jobs[2].result(0)


def test_a_reservation_holds_others_back_until_it_is_refunded(app):
    holder, llm = Holder(app), Budget("llm", hard=tokens(100), on_breach="fail")
    hold = holder.task(limits=[llm], cost=tokens(80))

    @app.task(limits=[llm], cost=tokens(80))
    def thrifty():
        current().spend(tokens=5)
        hold("thrifty")

    thrifty.enqueue()
    with app.worker():
        holder.running(1)
        waiting = hold.enqueue("waiting")
        assert holder.running(1) == ["thrifty"]
        assert waiting.explain().reason == "budget"
        holder.release_all()
        waiting.result(30)
    assert app.limits.usage("llm").used == tokens(85)


def test_jobs_with_no_cost_stop_once_their_spend_has_reached_the_budget(app):
    spender = app.task(
        lambda: current().spend(tokens=40), name="spend", limits=[Budget("llm", hard=tokens(100))]
    )
    app.enqueue_many([spender.bind()] * 20)
    app.run(burst=True, threads=1)
    assert app.limits.usage("llm").used == tokens(120)


@pytest.mark.parametrize(
    "limit", [Budget("llm", hard=tokens(100)), Quota("llm", rate=100, window=60, unit="tokens")]
)
def test_a_cost_that_could_never_fit_fails_its_job_and_no_other(app, limit):
    ran, alerts = [], []
    alert = recorder(app, alerts, "alert")
    note = recorder(app, ran, limits=[limit], cost=lambda value: tokens(value), on_failure=alert)
    huge, _ = note.enqueue(101), note.enqueue(100)
    app.run(burst=True)
    assert (ran, alerts) == ([100], [huge.id])
    with pytest.raises(JobFailed, match=r'"llm" allows 100 tokens.* 101 can never fit'):
        huge.result(0)


def test_an_unknown_unit_fails_the_job_rather_than_being_ignored(app):
    options = {"limits": [Budget("llm", hard=tokens(100))], "retry": Retry(attempts=1)}
    typo = app.task(lambda: current().spend(tokns=1), name="typo", **options)
    jobs = [typo.enqueue(), app.enqueue("typo", cost={"tokns": 1})]
    app.run(burst=True)
    for job in jobs:
        with pytest.raises(JobFailed, match='unknown unit "tokns"'):
            job.result(0)


def test_a_period_warns_once_at_the_soft_limit_and_the_next_begins_afresh(app, store, monkeypatch):
    ran, warnings, zone = [], [], ZoneInfo("Asia/Tokyo")
    backend, shift = type(store.backend), 0
    real_now = backend.now
    monkeypatch.setattr(backend, "now", lambda self: real_now(self) + shift)

    def travel_to(moment):
        nonlocal shift
        shift = int(moment.timestamp()) * SECOND - real_now(store.backend)
        app.close()

    @app.task
    def warn(budget: str, key: str) -> None:
        warnings.append((budget, key, current().group))

    llm = Budget(
        "llm", hard=tokens(3), soft=tokens(2), per="group", period="month", tz=zone, on_soft_limit=warn
    )
    note = recorder(app, ran, limits=[llm], cost=tokens(1))
    store.open()
    travel_to(datetime(2100, 1, 31, 12, tzinfo=zone))
    *_, last = app.enqueue_many([note.using(group="acme").bind(0)] * 7)
    app.run(burst=True, threads=1)
    assert (len(ran), warnings) == (3, [("llm", "acme", "acme")])
    february = datetime(2100, 2, 1, tzinfo=zone)
    assert app.limits.usage("llm", key="acme").resets_at == last.explain().until == february

    travel_to(february)
    app.run(burst=True, threads=1)
    assert (len(ran), len(warnings)) == (6, 2)
