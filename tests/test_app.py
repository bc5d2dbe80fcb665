"""The app's settings, and what it says when its store cannot be used."""

import asyncio
import re
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import fairlane
from fairlane import App, InvalidOption, JobNotFound, MissingExtra, StoreError, StoreUnavailable


@pytest.fixture
def port():
    """A loopback port of the test's own, which refuses connections until it is told to listen."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound


def url_at(port, scheme):
    return f"{scheme}://ann:hunter2@127.0.0.1:{port.getsockname()[1]}/0?timeout=0.2"


def test_the_environments_url_is_read_at_first_use(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(App()) as app:
        monkeypatch.setenv("FAIRLANE_URL", "sqlite:///chosen.db")
        app.enqueue("task")
    assert [file.name for file in tmp_path.glob("*.db")] == ["chosen.db"]


def test_without_a_url_the_default_files_full_path_is_logged(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FAIRLANE_URL", raising=False)
    with closing(App()) as app:
        app.enqueue("task")
    assert (tmp_path / "fairlane.db").exists()
    assert str(tmp_path.resolve() / "fairlane.db") in caplog.text


def test_namespaces_do_not_see_each_others_jobs(app, url, namespace):
    job = app.enqueue("task")
    with closing(App(url, namespace=namespace.upper())) as other:
        assert other.jobs.delete(all=True) == 0
        with pytest.raises(JobNotFound):
            other.job(job.id)


def test_a_closed_app_opens_again_when_it_is_used(app):
    job = app.enqueue("task")
    app.close()
    assert job.info().state == "ready"


def test_a_worker_imports_the_included_modules(tmp_path, monkeypatch):
    (tmp_path / "included_tasks.py").write_text(
        "from included_app import app\n\n@app.task\ndef shout(text: str):\n    return text.upper()\n"
    )
    (tmp_path / "included_app.py").write_text(
        f"import fairlane\n\napp = fairlane.App('sqlite:///{tmp_path}/jobs.db', include='included_tasks')\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with closing(__import__("included_app").app) as app:
        job = app.enqueue("included_tasks.shout", args=["hi"])
        assert "included_tasks" not in sys.modules
        app.run(burst=True)
        assert job.result(0) == "HI"
    del sys.modules["included_app"], sys.modules["included_tasks"]


def test_importing_the_package_loads_no_extra_and_no_command_line_library():
    heavy = {"psycopg", "redis", "pydantic", "typer", "rich"}
    code = f"import sys, fairlane; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


@pytest.mark.parametrize(
    "setting", [{"namespace": "a b"}, {"max_payload": 0}, {"retention": -1}, {"include": [3]}], ids=str
)
def test_a_bad_setting_is_refused_by_name(setting):
    with pytest.raises(InvalidOption, match=next(iter(setting))):
        App(**setting)


@pytest.mark.parametrize(
    ("scheme", "extra", "library"), [("postgresql", "postgres", "psycopg"), ("valkey", "redis", "redis")]
)
def test_a_missing_extra_says_what_to_install(monkeypatch, port, scheme, extra, library):
    for name in [name for name in sys.modules if name.startswith(f"fairlane.store.{extra}")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(MissingExtra, match=rf'pip install "\.\[{extra}\]"'):
        App(url_at(port, scheme)).enqueue("task")


@pytest.mark.parametrize(
    ("extra", "library", "use"),
    [
        ("otel", "opentelemetry", "import fairlane.contrib.otel"),
        ("django", "django", "import fairlane.contrib.django"),
        ("prometheus", "prometheus_client", "import fairlane.engine.metrics"),
        ("reload", "watchfiles", "from fairlane.cli.reload import keep_reloading; keep_reloading(0)"),
    ],
)
def test_the_other_extras_give_the_same_advice(extra, library, use):
    script = f"import sys; sys.modules[{library!r}] = None; {use}"
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert error.strip().endswith(f'In your clone of Fairlane, run: pip install ".[{extra}]"')


@pytest.mark.parametrize("scheme", ["postgresql", "redis"])
@pytest.mark.parametrize("silent", [False, True], ids=["refusing", "silent"])
def test_a_store_that_does_not_answer_is_unavailable_and_its_password_is_hidden(port, scheme, silent):
    if silent:
        port.listen()
    with closing(App(url_at(port, scheme))) as app, pytest.raises(StoreUnavailable) as raised:
        app.enqueue("task")
    assert f"ann:***@127.0.0.1:{port.getsockname()[1]}" in str(raised.value)
    assert "hunter2" not in f"{raised.value} {raised.value.__cause__}"


def test_every_concurrent_aenqueue_hears_that_the_store_is_unavailable(port):
    async def enqueue(app):
        return await asyncio.gather(*(app.aenqueue("task") for _ in range(20)), return_exceptions=True)

    port.listen()
    with closing(App(url_at(port, "redis"))) as app:
        assert {type(outcome) for outcome in asyncio.run(enqueue(app))} == {StoreUnavailable}


def test_a_file_that_is_not_a_database_is_named_and_left_as_it_is(tmp_path):
    file = tmp_path / "notes.txt"
    file.write_text("notes " * 100)
    with closing(App(f"sqlite:///{file}")) as app, pytest.raises(StoreError, match=r"notes\.txt"):
        app.enqueue("task")
    assert file.read_text() == "notes " * 100


UNGUARDED_SCRIPT = """
import fairlane

app = fairlane.App("sqlite:///jobs.db")

@app.task
def greet():
    return "hello"

if __name__ == "__main__":
    job = greet.using(timeout=60).enqueue()
app.run(burst=True)
print(job.result(0))
"""


def test_a_job_with_its_own_timeout_runs_in_a_thread_if_no_other_process_can_load_the_app(tmp_path):
    (tmp_path / "unguarded.py").write_text(UNGUARDED_SCRIPT)
    command = [sys.executable, "unguarded.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=30)
    assert done.stdout == "hello\n"
    assert done.stderr.count("could not load the app") == 1


def test_every_error_type_that_fairlane_records_is_a_public_class():
    source = "".join(path.read_text() for path in Path(fairlane.__file__).parent.rglob("*.py"))
    recorded = set(re.findall(r'\bFailure\(\s*"(\w+)"', source))
    assert {"JobTimeout", "CostTooHigh", "CorruptJob"} <= recorded <= set(fairlane.__all__)
