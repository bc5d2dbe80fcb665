"""A small app with a job in every state, for the dashboard to show."""

import threading
from dataclasses import dataclass
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from pydantic import SecretStr

import fairlane
from fairlane import Budget, Quota, Retry


@dataclass
class Approval:
    ok: bool


def define(app):
    stripe = Quota("stripe", rate=100, window=60, concurrency=10)
    llm = Budget("llm", hard={"tokens": 1000}, soft={"tokens": 800}, per="group", period="month")
    gate = threading.Event()

    @app.task(name="shop.echo")
    def echo(value=None):
        """Gives back what it is given."""
        return value

    @app.task(name="shop.add", queue="sums")
    def add(a: int, b: int = 0) -> int:
        return a + b

    @app.task(name="shop.charge", limits=[stripe], retry=Retry(attempts=1))
    def charge(why: str, kind: str = "ValueError") -> None:
        raise {"ValueError": ValueError, "KeyError": KeyError}[kind](why)

    @app.task(name="shop.summarise", limits=[llm], cost={"tokens": 600})
    def summarise() -> None:
        pass

    @app.task(name="shop.sign_in")
    def sign_in(user: str, password: str, code: SecretStr) -> SecretStr:
        return code

    @app.task(name="shop.tell")
    def tell(before: list, after: list | None = None) -> None:
        context = fairlane.current()
        context.progress(1, 4, str(before[0])[:200])
        for value in before:
            context.emit(value)
        if after:
            assert gate.wait(30)
            for value in after:
                context.emit(value)

    @app.task(name="shop.approve")
    def approve() -> bool:
        return fairlane.current().receive("approval", type=Approval).ok

    tasks = (echo, add, charge, summarise, sign_in, tell, approve)
    return SimpleNamespace(app=app, gate=gate, **{task.name.removeprefix("shop."): task for task in tasks})


def fill(shop, text="acme"):
    """Puts `text` wherever a user's text can go. Returns the address of every page."""
    app = shop.app
    options = {"group": text, "metadata": {text: text}}
    done = shop.echo.using(**options).enqueue({text: [text]})
    failed = shop.charge.using(**options).enqueue(text)
    told = shop.tell.using(**options).enqueue([text, {text: text}])
    waiting = shop.approve.enqueue()
    shop.summarise.using(group=text).enqueue()
    parts = [shop.add.bind(n) for n in range(7)]
    flow = app.enqueue_workflow(shop.echo.bind([part.output for part in parts]), cleanup=shop.echo.bind())
    app.run(burst=True)
    ready = app.enqueue(text, kwargs={text: text}, queue=text, **options)
    later = shop.add.using(delay=3600).enqueue(1)
    app.schedules.set(text, shop.echo.using(group=text).bind(), cron="30 2 * * *", tz="Europe/Berlin")
    app.schedules.trigger(text)
    app.queues.pause(text)
    return [
        *SECTIONS,
        *(f"/jobs/{job.id}" for job in (done, failed, told, waiting, ready, later)),
        f"/workflows/{flow.id}",
        "/limits/show?name=llm",
        "/limits/show?name=stripe",
        "/?span=day",
        *(
            f"{path}{quote(text, safe='')}"
            for path in ("/schedules/show?name=", "/jobs?group=", "/groups?name=")
        ),
    ]


SECTIONS = [
    f"/{name}"
    for name in (
        "",
        "jobs",
        "failures",
        "workflows",
        "schedules",
        "groups",
        "queues",
        "tasks",
        "limits",
        "workers",
        "health",
    )
]
OURS = {"Sec-Fetch-Site": "same-origin"}
"""What a browser sends with a form of the dashboard's own."""
on_sqlite = pytest.mark.parametrize("store_kind", ["sqlite"])
"""For what no store has a part in."""
