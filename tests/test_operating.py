"""The calls that the dashboard, the command line and the HTTP API stand on."""

from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from typing import NewType, TypeAliasType
from uuid import UUID

import pytest
from prometheus_client.parser import text_string_to_metric_families
from pydantic import BaseModel, SecretStr

from fairlane import App, Budget, Fail, InvalidArguments, InvalidOption, Quota, Retry, UnknownTask
from fairlane.codec.secrets import MASK, holds_secret, shown
from tests.waiting import until


@pytest.fixture
def operator(url, namespace):
    """The same store, without the app's code."""
    with closing(App(url, namespace=namespace)) as bare:
        yield bare


def every_page(fetch, **options):
    page = fetch(**options)
    yield page.items
    while page.next:
        yield (page := fetch(after=page.next, **options)).items


@pytest.mark.parametrize(
    "where",
    [{}, {"task": "b%"}, {"group": ["g1", "g10"]}, {"queue": "q", "task": ["a", "b%"]}, {"task": "none"}],
)
def test_pages_hold_what_the_listing_does(app, where):
    a, b = app.task(lambda: None, name="a"), app.task(lambda: None, name="b%", queue="q")
    app.enqueue_many(
        (b if n % 5 == 0 else a).using(group=f"g{n % 13}", delay=60 * (n % 2)).bind() for n in range(120)
    )
    pages = list(every_page(app.jobs.page, limit=7, **where))
    assert [job.id for page in pages for job in page] == [job.id for job in app.jobs.list(**where)]
    assert all(len(page) == 7 for page in pages[:-1])
    assert sum(map(len, pages)) == sum(app.jobs.counts(**where).values())


def test_a_cursor_that_no_page_gave_is_refused(app):
    for cursor in ("nonsense", "é", "lAGhYQHEAA"):
        with pytest.raises(InvalidOption, match="earlier page"):
            app.jobs.page(after=cursor)


def test_groups_are_paged_across_queues_states_and_settings(app):
    task, names = app.task(lambda: None, name="t"), ["a", "a-b", "a/b", "a0", "ab", "b", "é", "z"]
    for n, name in enumerate(names[:6]):
        for priority in (0, n):
            task.using(group=name, priority=priority, queue=f"q{n % 2}", delay=60 * (n % 3)).enqueue()
    for name in ("a", *names[6:]):
        app.groups.set(name, weight=2)
    found = [group for page in every_page(app.groups.page, limit=1) for group in page]
    assert sorted(group.name for group in found) == sorted(names)
    assert [(g.weight, sum(g.counts.values())) for g in app.groups.load(["a", "b", "z"])] == [
        (2, 2),
        (1, 2),
        (2, 0),
    ]


def test_failures_are_grouped_by_error_and_retried_by_it(app, operator):
    @app.task(name="t", retry=Retry(attempts=1))
    def fail(n):
        raise (KeyError if n < 3 else OSError)(n)

    app.enqueue_many(map(fail.bind, range(5)))
    app.run(burst=True)
    failures, pages = operator.jobs.failures(), []
    assert [(group.error, group.jobs) for group in failures.groups] == [("KeyError", 3), ("OSError", 2)]
    assert len(operator.jobs.page(error="OSError").items) == 2
    assert operator.jobs.retry(error="OSError", progress=pages.append) == sum(pages) == 2
    assert operator.jobs.counts()["failed"] == 3


class Login(BaseModel):
    user: str
    phrase: SecretStr


@pytest.mark.parametrize(
    "text",
    [
        "smtp://ann@example.com:{}@host",
        "redis://:{}@host/0",
        "401 for url 'https://host/v1?page=2&api_key={}'",
        "postgresql://host/db?password={}&sslmode=require",
        "Server=host;Pwd={};Encrypt=yes",
    ],
)
def test_a_secret_in_a_url_is_masked_whole(text):
    for secret in ("hunter2", "hun@ter2", "hun/ter2", "hunter2" * 200):
        assert shown(text.format(secret)) == text.format(MASK)


def test_urls_without_secrets_stay_as_they_are():
    for text in ("http://host:80/@ann", "http://[::1]:80/@ann", "https://host/?max_tokens=5&to=a@b.c"):
        assert shown(text) == text


def test_a_secret_type_is_known_under_another_name():
    class Key(SecretStr): ...

    assert all(map(holds_secret, [Key, NewType("Code", SecretStr), TypeAliasType("Keys", list[SecretStr])]))
    assert not holds_secret(NewType("Name", str))


def test_secrets_are_masked_without_the_apps_code(app, operator):
    @app.task(name="t")
    def task(
        user: str, password: str, login: Login, extra: dict, max_tokens: int, *tokens_left: int
    ) -> SecretStr:
        return SecretStr("hunter2")

    extra = {"apiKey": "hunter2", "db": "postgresql://me:hunter2@host/db", "n": [1, b"xy"]}
    job = task.using(metadata={"Authorization": "hunter2"}).enqueue(
        "ann", "hunter2", Login(user="u", phrase="hunter2"), extra, 5, 6
    )
    assert set(operator.jobs.inspect(job.id).arguments.values()) == {MASK}  # no worker has said which yet
    app.run(burst=True)
    detail = operator.jobs.inspect(job.id)
    assert detail.arguments == {
        "user": "ann",
        "password": MASK,
        "login": MASK,
        "extra": {"apiKey": MASK, "db": f"postgresql://me:{MASK}@host/db", "n": [1, "<2 bytes>"]},
        "max_tokens": 5,
        "6": 6,
    }
    assert (detail.result, detail.metadata) == (MASK, {"Authorization": MASK})


@dataclass
class Line:
    sku: str


@pytest.mark.parametrize("with_code", [True, False])
def test_text_is_read_by_the_tasks_types(app, operator, with_code):
    got = []

    @app.task(name="shop.order", queue="orders")
    def order(id: UUID, code: str, price: Decimal, gift: bool, lines: list[Line], count: int | None = 1):
        got.append((id, code, price, gift, lines, count))

    app.run(burst=True)
    source = app if with_code else operator
    intake = source.tasks.intake("shop.order")
    cells = {"code": "007", "price": " 1.10", "gift": "Yes", "lines": '[{"sku": "a"}]', "count": ""}
    [job] = source.enqueue_many([intake.call([str(UUID(int=1))], cells, text=True)])
    with pytest.raises(InvalidArguments, match='"count"') as refused:
        intake.call([str(UUID(int=1))], cells | {"count": "many"}, text=True)
    with pytest.raises(UnknownTask, match=r'Did you mean "shop\.order"'):
        source.tasks.intake("shop.ordr")
    assert (refused.value.slot, job.info().queue) == ("count", "orders")
    app.run(burst=True)
    assert got == [(UUID(int=1), "007", Decimal("1.10"), True, [Line("a")], None)]


def test_what_is_blocked_is_counted_by_reason(app, operator):
    budget = Budget("b", hard={"n": 1}, per="group")
    costly = app.task(lambda: None, name="costly", limits=[budget, Quota("q", concurrency=5)], cost={"n": 1})
    plain = app.task(lambda: None, name="plain")
    app.queues.pause("held")
    app.groups.pause("held")
    app.enqueue_many([costly.using(group="acme").bind()] * 4 + [plain.using(queue="held").bind()] * 2)
    plain.using(group="held").enqueue()
    app.enqueue("unknown")
    with app.worker():
        until(lambda: app.jobs.counts()["succeeded"] == 1)
        blocked, [worker], findings = operator.jobs.blocked(), operator.workers.list(), operator.check()
    assert blocked.is_complete
    assert sorted((each.reason, each.task, each.groups, each.jobs) for each in blocked.obstacles) == [
        ("budget", "costly", ["acme"], 3),
        ("no_worker", "unknown", [], 1),
        ("paused", "plain", [], 2),
        ("paused", "plain", ["held"], 1),
    ]
    assert (worker.alive, worker.tasks, worker.threads) == (True, ["costly", "plain"], 8)
    assert [each.check for each in findings if each.level == "problem"] == ["jobs"]
    assert [(each.name, each.kind, each.per) for each in operator.limits.list()] == [
        ("b", "budget", "group"),
        ("q", "quota", None),
    ]
    assert [(key, usage.used) for key, usage in operator.limits.keys("b").items] == [("acme", {"n": 1})]
    assert [(q.name, q.paused, q.counts["ready"], q.oldest > 0) for q in operator.queues.list()] == [
        ("default", False, 5, True),
        ("held", True, 2, True),
    ]
    assert [(task.name, bool(task.card)) for task in operator.tasks.list()] == [
        ("costly", True),
        ("plain", True),
        ("unknown", False),
    ]


def test_statistics_count_every_run_once(app, operator):
    @app.task(name='a"b', retry=Retry(attempts=2, backoff=0))
    def task(n):
        if n < 3:
            raise (Fail if n else KeyError)(n)

    app.enqueue_many(task.using(group=f"g{n % 2}").bind(n) for n in range(3000))
    app.run(burst=True)
    for span in ("hour", "day"):
        activity = operator.stats.activity(span)
        total = activity.total
        assert (total.started, total.succeeded, total.retried, total.failed) == (3001, 2997, 1, 3)
        assert sum(point.succeeded for point in activity.points) == activity.tasks['a"b'].succeeded == 2997
        assert 0 < total.run_p50 <= total.run_p95 and 0 < total.wait_p50 <= total.wait_p95
        assert sum(activity.shares.values()) == pytest.approx(1) and set(activity.shares) == {"g0", "g1"}
    families = text_string_to_metric_families(operator.stats.prometheus().decode())
    samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert samples["fairlane_starts_total", "default", 'a"b'] == 3001
    assert (
        samples["fairlane_jobs", "default", "failed"]
        == samples["fairlane_outcomes_total", "failed", "default", 'a"b']
        == 3
    )
    assert (
        samples["fairlane_backlog", "default"] == samples["fairlane_oldest_job_age_seconds", "default"] == 0
    )


def test_a_job_whose_cost_is_computed_is_explained_without_the_apps_code(app, operator):
    task = app.task(lambda n: None, name="t", limits=Budget("b", hard={"n": 10}), cost=lambda n: {"n": n})
    fits, waits = task.enqueue(6), task.enqueue(7)
    with app.worker():
        fits.result(30)
        assert operator.job(waits.id).explain().reason == "budget"
