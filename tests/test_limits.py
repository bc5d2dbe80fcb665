"""Changing and reading limits at run time: `app.limits`."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from fairlane import App, Arg, Budget, InvalidOption, Quota, UnknownLimit, Usage
from tests.holding import FOREVER, recorder

LLM = Budget("llm", hard={"tokens": 2, "usd": 9}, soft={"tokens": 1}, per="group")
API = Quota("api", rate=100, window=FOREVER, concurrency=5, per=Arg("account"))


@pytest.fixture
def ran():
    return []


@pytest.fixture
def note(app, ran):
    return recorder(app, ran, limits=[LLM, API], cost={"tokens": 1})


@pytest.fixture
def other(url, namespace):
    made = App(url, namespace=namespace)
    yield made
    made.close()


def test_an_unused_limit_shows_zero_of_each_unit(app, note):
    zero = {"tokens": 0, "usd": 0}
    assert app.limits.usage("llm", key="a") == Usage(zero, zero, LLM.hard, LLM.soft, None, paused=False)
    assert app.limits.usage(API, key=17).hard == {"concurrency": 5, "starts": 100}


def test_a_keys_own_setting_beats_the_general_one_which_beats_the_code(app, note, ran):
    app.limits.set("llm", key="a", hard={"tokens": 4})
    app.limits.set("llm", hard={"tokens": 1})
    app.enqueue_many(note.using(group=group).bind(group) for group in "ab" * 5)
    app.run(burst=True)
    assert sorted(ran) == list("aaaab")
    app.limits.set("llm", hard=None)
    assert [app.limits.usage("llm", key=key).hard["tokens"] for key in "ab"] == [4, 2]


def test_a_setting_outlasts_a_deploy_and_leaves_the_rest_to_the_code(app, note, other):
    app.limits.set("llm", key="a", hard={"tokens": 50})
    app.limits.set("llm", key="a", soft={"tokens": 40})
    recorder(other, [], limits=[Budget("llm", hard={"tokens": 3, "usd": 20}, per="group")])
    other.run(burst=True)
    usage = other.limits.usage("llm", key="a")
    assert (usage.hard, usage.soft) == ({"tokens": 50, "usd": 20}, {"tokens": 40})


def test_an_app_without_the_code_can_read_reset_and_set_what_a_worker_has_declared(app, note, ran, other):
    with pytest.raises(UnknownLimit):
        other.limits.usage("llm", key="a")
    app.enqueue_many(note.using(group=group).bind(group) for group in "ab" * 9)
    app.run(burst=True)
    assert other.limits.usage("llm", key="a").used == {"tokens": 2, "usd": 0}
    other.limits.reset("llm", key="a")
    asyncio.run(other.limits.aset("llm", key="b", hard={"tokens": 3}))
    app.run(burst=True)
    assert sorted(ran) == list("aaaabbb")


def test_a_pause_holds_one_key_or_all_until_it_is_resumed(app, note, ran):
    app.enqueue_many(note.using(group=str(n)).bind(n, n) for n in (17, 18))
    app.limits.pause("api")
    app.limits.pause("api", key="17")
    app.run(burst=True)
    assert not ran and app.limits.usage("api", key=18).paused
    app.limits.resume("api")
    app.run(burst=True)
    assert ran == [18]
    app.limits.resume("api", key=17)
    app.run(burst=True)
    assert ran == [18, 17]


def test_a_pause_lifts_at_its_instant_and_a_shorter_one_does_not_cut_it(app, note):
    end = datetime.now(UTC) + timedelta(seconds=0.3)
    app.limits.pause("api", until=end)
    app.limits.pause("api", until=end - timedelta(seconds=0.3))
    job = note.enqueue(1)
    app.run(burst=True)
    assert job.info().started_at >= end - timedelta(milliseconds=20)


@pytest.mark.parametrize("store_kind", ["sqlite"])
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda limits: limits.set("lmm", hard={"tokens": 1}), 'Did you mean "llm"'),
        (lambda limits: limits.set("llm", hard={"tokns": 1}), "unknown unit"),
        (lambda limits: limits.set("llm", hard={"tokens": 0}), "more than zero"),
        (lambda limits: limits.set("llm", rate=5), "has no rate"),
        (lambda limits: limits.set("api", concurrency=0), "concurrency must be"),
        (lambda limits: limits.set("api", rate=-1), "not negative"),
        (lambda limits: limits.set(Quota("serial", ordered=True), concurrency=2), "has no concurrency"),
        (lambda limits: limits.pause(Quota("whole", rate=1), key="a"), "takes no key"),
        (lambda limits: limits.pause("api", until=datetime(2100, 1, 1)), "naive"),
        (lambda limits: limits.usage("llm"), "Give key="),
        (lambda limits: limits.reset("api"), "Give key="),
    ],
)
def test_a_change_that_could_not_take_effect_is_refused(app, note, call, message):
    with pytest.raises((InvalidOption, UnknownLimit), match=message):
        call(app.limits)


def test_the_key_that_a_soft_limits_task_is_given_finds_the_budget_however_long_the_value(app):
    seen = []
    warn = app.task(lambda budget, key: seen.append(app.limits.usage(budget, key).used), name="warn")
    budget = Budget("calls", soft={"calls": 1}, per=Arg("account"), on_soft_limit=warn)
    recorder(app, [], limits=[budget], cost={"calls": 1}).enqueue(0, "long" * 50)
    app.run(burst=True)
    assert seen == [{"calls": 1}]
