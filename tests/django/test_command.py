"""`manage.py fairlane`, and the settings."""

import pytest

IN_CODE = """
from store.alone import app, count_alone
job = count_alone.enqueue()
app.run(burst=True)
assert job.result(0)[0] == 0
"""


def test_the_worker_discovers_tasks_and_its_executors_have_django_set_up(apart, app):
    assert apart.manage("migrate", "--run-syncdb").wait() == 0
    apart.settings["FAIRLANE"]["INCLUDE"] = ["store.alone"]
    jobs = [app.enqueue(f"store.{name}") for name in ("tasks.count", "tasks.acount", "alone.count_alone")]
    arguments = ["worker", "--burst", "-v", "--settings", "project_settings"]
    worker = apart.manage("fairlane", *arguments, DJANGO_SETTINGS_MODULE="not_these")
    assert worker.wait() == 0
    assert all(orders == 0 and pid != worker.pid for orders, pid in (job.result(0) for job in jobs))
    del apart.settings["FAIRLANE"]["INCLUDE"]
    assert apart.manage("shell", "-c", IN_CODE).wait() == 0


def test_the_plain_command_works_given_the_settings(apart, app):
    apart.fleet.write("extra.py", "from fairlane.contrib.django import app\n@app.task\ndef one(): return 1")
    apart.settings["FAIRLANE"]["INCLUDE"] = ["extra"]
    job, arguments = app.enqueue("extra.one"), ["-m", "fairlane", "worker", "fairlane.contrib.django"]
    assert apart.with_settings(*arguments, "--burst").wait() == 0
    assert job.result(0) == 1
    lost = apart.python(*arguments)
    assert lost.wait() == 1 and "Error: Set DJANGO_SETTINGS_MODULE" in lost.log


def test_reload_finds_the_project_again(apart, app):
    worker = apart.manage("fairlane", "worker", "--reload")
    assert app.enqueue("store.tasks.echo", [3]).result(30) == 3
    assert worker.stop() == 0


def test_the_environment_names_the_store_unless_the_settings_do(project, url):
    show = ["shell", "-c", "from fairlane.contrib.django import app; print(app.url)"]
    from_environment = project.manage(*show, FAIRLANE_URL=url)
    project.settings["FAIRLANE"]["DATABASE"] = "other"
    from_settings = project.manage(*show, FAIRLANE_URL=url)
    assert from_environment.wait() == from_settings.wait() == 0
    assert url in from_environment.log and "other.db" in from_settings.log


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"url": "redis://127.0.0.1"}, 'unknown key "url". Did you mean "URL"?'),
        ("redis://127.0.0.1", "FAIRLANE must be a dict"),
        ({"DATABASE": "nope"}, "must be one of default, other"),
        ({"NAMESPACE": "a b"}, "In the FAIRLANE setting, namespace must be"),
        ({"URL": "mysql://127.0.0.1"}, 'Unknown store "mysql://"'),
        ({"DATABASE": "other"}, 'Add "transaction_mode": "IMMEDIATE" to DATABASES["other"]'),
    ],
)
def test_a_mistake_in_the_settings_is_named(project, setting, message):
    project.settings["FAIRLANE"] = setting
    check = project.manage("check", "--fail-level", "WARNING")
    assert check.wait() == 1 and message in check.log
