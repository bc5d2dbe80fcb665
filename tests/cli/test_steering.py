"""`fairlane queues`, `tasks`, `groups`, `limits`, `schedules`, `workflows` and `workers`."""

import pytest

from fairlane import Budget, Quota, Retry

every_store = pytest.mark.parametrize("store_kind", ["sqlite", "postgres", "redis"])


@pytest.fixture
def shop(app):
    limits = [
        Quota("stripe", rate=100, window=60, concurrency=5),
        Budget("llm", hard={"tokens": 10}, per="group"),
    ]

    @app.task(name="mail.send", queue="mail", limits=limits, cost={"tokens": 4})
    def send(to: str, copies: int = 1):
        """Send a message."""

    send.using(group="acme").enqueue("ann")
    app.run(burst=True)


@every_store
def test_what_is_paused_shows_as_paused_until_it_is_resumed(cli, app, shop):
    for kind, name in {"queues": "mail", "tasks": "mail.send", "groups": "acme"}.items():
        cli(f"{kind} pause", name)
        assert getattr(app, kind).paused() == [name]
        assert "paused" in cli(f"{kind} list") and "paused" in cli(f"{kind} show", name)
        assert "Resumed" in cli(f"{kind} resume", name)
        assert cli.json(f"{kind} show", name)["paused"] is False
        assert "was not paused" in cli(f"{kind} resume", name)


@pytest.mark.parametrize(
    ("kind", "typo", "meant"),
    [("queues", "mial", "mail"), ("tasks", "mail.sned", "mail.send"), ("groups", "acne", "acme")],
)
def test_a_mistyped_pause_is_refused_and_a_new_name_is_remarked_on(cli, app, shop, kind, typo, meant):
    for verb in ("pause", "resume"):
        assert f'Did you mean "{meant}"?' in cli.refusal(1, f"{kind} {verb}", typo)
    assert getattr(app, kind).paused() == []
    cli(f"{kind} pause --force", typo)
    assert f'Unknown {kind[:-1]} "zzz"' in cli.run(f"{kind} pause zzz").err
    assert sorted(getattr(app, kind).paused()) == [typo, "zzz"]


def test_a_task_shows_its_parameters_without_its_code(cli, shop):
    lines = [line.split() for line in cli("tasks show mail.send").splitlines()]
    assert ["to", "yes", "str"] in lines and ["copies", "no", "int"] in lines


def test_a_groups_settings_are_set_and_cleared_one_by_one(cli, app, shop):
    cli("groups set acme --weight 2.5 --concurrency 3 --max-backlog 1,000,000")
    group = cli.json("groups set acme --concurrency default")
    assert (group["weight"], group["concurrency"], group["max_backlog"]) == (2.5, None, 1_000_000)
    assert [each["name"] for each in cli.json("groups list --busiest")["items"]] == ["acme"]


@every_store
def test_limits_are_shown_set_paused_and_reset(cli, app, shop):
    assert "1 of 100 starts" in cli("limits list")
    assert cli.json("limits show llm")["keys"]["acme"]["used"] == {"tokens": 4}
    assert "full" in cli("limits set llm --key acme --hard tokens=4")
    assert cli.json("limits set llm --key acme --hard default")["usage"]["hard"] == {"tokens": 10}
    changed = cli.json("limits set stripe --rate 7 --window 2m")
    assert (changed["window"], changed["usage"]["hard"]) == (120, {"starts": 7, "concurrency": 5})
    cli("limits pause stripe --for 1h")
    assert app.limits.usage("stripe").paused
    cli("limits resume stripe")
    cli("limits reset llm --key acme")
    assert not app.limits.usage("stripe").paused and app.limits.usage("llm", "acme").used == {"tokens": 0}


@every_store
def test_a_schedule_is_set_paused_triggered_and_deleted(cli, app, shop):
    cli("schedules set nightly mail.send ann copies=2 --tz Europe/Berlin --group acme --cron", "30 2 * * *")
    cli("schedules set ping mail.send bob --every 15m")
    assert cli("schedules upcoming nightly --count 1 --after 2100-01-01") == "Fri 2100-01-01 02:30:00 CET\n"
    assert (
        cli.json("schedules pause nightly")["paused"] and not cli.json("schedules resume nightly")["paused"]
    )
    detail = app.jobs.inspect(cli("schedules trigger nightly").strip())
    assert (detail.arguments, detail.info.group, detail.info.queue) == (
        {"to": "ann", "copies": 2},
        "acme",
        "mail",
    )
    assert detail.info.id in cli("schedules show nightly")
    assert cli.json("schedules list -n 1")["next"] == "nightly"
    cli("schedules delete nightly")
    assert [(each["name"], each["every"]) for each in cli.json("schedules list")["items"]] == [("ping", 900)]


def test_a_workflow_is_shown_drawn_retried_and_cancelled(cli, app):
    broken = [True]
    fetch = app.task(lambda: 1 / (not broken), name="fetch", retry=Retry(attempts=1))
    double = app.task(lambda n: 2 * n, name="double")
    flow = app.enqueue_workflow(double.bind(fetch.bind().output))
    app.run(burst=True)
    assert "ZeroDivisionError" in cli("workflows list") and "fetch" in cli("workflows show", flow.id)
    assert cli("workflows show --mermaid", flow.id) == flow.info().mermaid() + "\n"
    assert "nothing to cancel" in cli.refusal(1, "workflows cancel", flow.id)
    broken.clear()
    cli("workflows retry", flow.id)
    app.run(burst=True)
    assert cli("workflows result", flow.id) == "2.0\n"
    later = app.enqueue_workflow(double.bind(fetch.bind().output))
    cli("workflows cancel", later.id)
    page = cli.json("workflows list -n 1")
    assert (page["items"][0]["state"], page["next"]) == ("cancelled", later.id)


def test_workers_are_listed_with_what_they_serve(cli, app):
    app.task(lambda: None, name="resize")
    assert "No worker is up" in cli("workers list")
    with app.worker(threads=3, capabilities=["gpu"]):
        [worker] = cli.json("workers list")
        page = cli("workers show", worker["name"])
    assert worker["threads"] == 3 and "gpu" in page and "resize" in page


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("queues show mial", 1, 'Did you mean "mail"?'),
        ("limits pause strpe", 1, 'Did you mean "stripe"?'),
        ("limits reset llm", 2, "Give --key"),
        ("limits set llm", 2, "takes: --hard, --soft"),
        ("limits set llm --hard 5", 2, "NAME=VALUE"),
        ("limits set llm --hard token=5", 2, 'Did you mean "tokens"?'),
        ("limits pause stripe --for soon", 2, "not a duration"),
        ("limits pause stripe --until 2001-01-01T00:00Z", 2, "in the past"),
        ("groups set acme", 2, "nothing to set"),
        ("groups set acme --concurrency 1.5", 2, "whole number"),
        ("schedules set s mail.send ann", 2, "--cron or --every"),
        ("schedules set s mail.send ann --cron often", 2, "often"),
        ("schedules set s mail.send --every 5", 2, "'to'"),
        ("schedules pause none", 1, "no schedule"),
        ("workflows show 5", 1, "no workflow"),
        ("workers show nobody", 1, "Unknown worker"),
    ],
)
def test_a_mistake_gets_a_message(cli, shop, words, status, message):
    assert message in cli.refusal(status, words)
