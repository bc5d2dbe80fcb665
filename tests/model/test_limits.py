"""A limit that could not be enforced is refused where it is declared."""

import math
from datetime import timedelta

import pytest

from fairlane import App, Arg, Budget, InvalidOption, Quota

LLM = Budget("llm", hard={"tokens": 100})


@pytest.fixture
def app():
    return App()


def bill(account_id: int) -> None: ...


async def awaited_cost(): ...


@pytest.mark.parametrize("amount", [0, -1, math.nan, math.inf, True, "5"])
@pytest.mark.parametrize(
    "declare",
    [
        lambda n: Quota("q", concurrency=n),
        lambda n: Quota("q", rate=n),
        lambda n: Quota("q", rate=1, window=n),
        lambda n: Budget("b", hard={"tokens": n}),
        lambda n: Budget("b", soft={"tokens": n}),
    ],
)
def test_a_limit_must_be_a_positive_number(declare, amount):
    declare(5)
    with pytest.raises(InvalidOption):
        declare(amount)


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: Quota("q"), "limits nothing"),
        (lambda: Budget("b", hard={}), "limits nothing"),
        (lambda: Quota("", concurrency=1), "must not be empty"),
        (lambda: Quota("q", concurrency=1, window=5), "no rate"),
        (lambda: Quota("q", concurrency=1, unit="tokens"), "no rate"),
        (lambda: Quota("q", rate=0.5), "must be whole"),
        (lambda: Quota("q", concurrency=2, ordered=True), "must be 1"),
        (lambda: Quota("q", concurrency=1, per="account_id"), r'or Arg\("name"\)'),
        (lambda: Arg("not a name"), "name of a task's argument"),
        (lambda: Budget("b", hard=100), "must map units"),
        (lambda: Budget("b", hard=0, soft={"tokens": 1}), "must map units"),
        (lambda: Budget("b", hard={"tokens": 5}, soft={"tokns": 1}), 'Did you mean "tokens"'),
        (lambda: Budget("b", hard={"tokens": 5}, soft={"tokens": 6}), "over its hard limit"),
        (lambda: Budget("b", hard={"tokens": 5}, period="year"), "must be one of"),
        (lambda: Budget("b", hard={"tokens": 5}, on_breach="drop"), "must be one of"),
        (lambda: Budget("b", hard={"tokens": 5}, tz="Europe/Berln"), 'Did you mean "Europe/Berlin"'),
        (lambda: Budget("b", soft={"tokens": 5}, on_soft_limit=print), "must be a task"),
    ],
)
def test_a_limit_that_makes_no_sense_is_refused_with_the_reason(declare, message):
    with pytest.raises(InvalidOption, match=message):
        declare()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limits": [Quota("q", concurrency=1, per=Arg("acount_id"))]}, 'Did you mean "account_id"'),
        ({"limits": ["llm"]}, "Quota and Budget objects"),
        ({"limits": [LLM, Quota("llm", rate=1)]}, "Two different limits"),
        ({"limits": [LLM], "cost": {"tokns": 1}}, 'unknown unit "tokns"'),
        ({"limits": [LLM], "cost": {"tokens": -1}}, "not negative"),
        ({"limits": [LLM], "cost": lambda account_id, size: {}}, 'takes "size"'),
        ({"limits": [LLM], "cost": awaited_cost}, "not async"),
        ({"cost": {"tokens": 1}}, 'unknown unit "tokens"'),
        ({"cost": lambda: {"tokens": 1}}, "no budget or quota"),
    ],
)
def test_a_task_whose_limits_do_not_fit_it_is_refused(app, options, message):
    with pytest.raises(InvalidOption, match=message):
        app.task(bill, **options)


def test_tasks_that_share_a_name_must_agree_on_the_limit(app):
    app.task(bill, name="a", limits=[Quota("api", rate=5, window=60)])
    app.task(bill, name="b", limits=[Quota("api", rate=5, window=timedelta(minutes=1))])
    with pytest.raises(InvalidOption, match='Two different limits are named "api"'):
        app.task(bill, name="c", limits=[Quota("api", rate=6, window=60)])


def test_a_bad_cost_is_the_producers_error(app):
    task = app.task(bill, limits=[LLM], cost=lambda account_id: {"tokens": account_id})
    with pytest.raises(InvalidOption, match="not negative"):
        task.enqueue(-1)
    with pytest.raises(InvalidOption, match='unknown unit "usd"'):
        task.using(cost={"usd": 1})


def test_limits_may_be_given_as_a_set(app):
    task = app.task(bill, limits={LLM, Quota("api", rate=5)})
    with pytest.raises(InvalidOption, match="limited: tokens"):
        task.using(cost={"usd": 1})
