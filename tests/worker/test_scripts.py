"""Programs as users write them: one-file scripts, apps spread over modules, and producers that fork."""

import pytest

from tests.fleet import PATIENCE

SCRIPT = """
import os
from dataclasses import dataclass
from tests.journal import fleet_app

app = fleet_app()

@dataclass
class Place:
    pid: int

@app.task
def plain() -> Place:
    return Place(os.getpid())

@app.task(timeout=60)
def timed() -> Place:
    return Place(os.getpid())

if __name__ == "__main__":
    here, apart = plain.enqueue(), timed.enqueue()
    app.run(burst=True)
    assert here.result(0) == Place(os.getpid()) != apart.result(0)
    timed.enqueue()
"""


def test_a_one_file_script_runs_its_jobs_and_names_its_tasks_as_an_import_would(fleet):
    assert fleet.python(fleet.write("tools/chores.py", SCRIPT)).wait() == 0
    assert [job.task for job in fleet.app.jobs.list(state="ready")] == ["chores.timed"]
    assert fleet.launch("--burst", app="tools/chores.py").wait() == 0
    assert fleet.app.jobs.counts()["succeeded"] == 3


@pytest.mark.parametrize("store_kind", ["sqlite"])
def test_a_script_that_starts_a_worker_on_import_is_told_to_guard_it(fleet):
    script = fleet.python(fleet.write("chores.py", SCRIPT.replace('__name__ == "__main__"', "True")))
    assert script.wait() == 1
    assert 'Put that under if __name__ == "__main__"' in script.log


@pytest.mark.parametrize("store_kind", ["sqlite"])
@pytest.mark.parametrize("option", ["timeout=5", "isolate=True", "at_most_once=True"])
@pytest.mark.parametrize("where", ["with no file", "inside a function"])
def test_a_worker_refuses_to_start_if_a_task_that_needs_a_process_cannot_be_imported(fleet, option, where):
    source = f"""
from tests.journal import fleet_app
app = fleet_app()

def main():
    @app.task(name="hidden", {option})
    def hidden(): ...
    hidden.enqueue()
    app.run(burst=True)

if __name__ == "__main__":
    main()
"""
    script = (
        fleet.python("-c", source) if where == "with no file" else fleet.python(fleet.write("a.py", source))
    )
    assert script.wait() == 1
    assert 'WorkerError: Task "hidden"' in script.log
    assert "another process, which cannot import it" in script.log
    assert fleet.app.jobs.counts()["ready"] == 1


def test_a_worker_and_its_executors_import_the_modules_that_the_app_includes(fleet):
    fleet.write("shop/__init__.py", "")
    fleet.write(
        "shop/queue.py", "from tests.journal import fleet_app\napp = fleet_app(include=['shop.mail'])"
    )
    fleet.write("shop/mail.py", "from shop.queue import app\n@app.task\ndef send(to): return f'sent to {to}'")
    jobs = [fleet.app.enqueue("shop.mail.send", args=["Ada"], timeout=timeout) for timeout in (None, 60)]
    assert fleet.launch("--burst", app="shop.queue").wait() == 0
    assert [job.result(0) for job in jobs] == ["sent to Ada"] * 2


def test_a_producer_that_forks_keeps_working_in_parent_and_children(fleet):
    source = """
import asyncio, os, sys
from tests.worker.tasks import echo

def produce(value):
    for _ in range(10):
        assert echo.enqueue(value).result(30) == value
    assert asyncio.run(echo.aenqueue(value)).result(30) == value

produce(0)
for value in (1, 2):
    if not os.fork():
        produce(value)
        sys.exit(0)
produce(3)
assert [os.wait()[1] for _ in range(2)] == [0, 0]
produce(4)
"""
    fleet.start()
    producer = fleet.python("-c", source)
    assert producer.wait(2 * PATIENCE) == 0
    assert "Traceback" not in producer.log
    assert len({event.job for event in fleet.events("echo")}) == fleet.app.jobs.counts()["succeeded"] == 55
