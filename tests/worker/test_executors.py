"""An executor process is an ordinary place for a job's code to run."""

import os
import signal

import pytest

from tests.fleet import PATIENCE


def test_a_job_can_enqueue_another(fleet):
    fleet.start()
    for task in (fleet.tasks.enqueue_echo, fleet.tasks.enqueue_echo.using(timeout=600)):
        assert fleet.app.job(task.enqueue(7).result(PATIENCE)).result(PATIENCE) == 7


@pytest.mark.parametrize("store_kind", ["sqlite"])
@pytest.mark.parametrize("processes", [0, 1])
def test_a_job_can_terminate_a_child_that_it_forked(fleet, processes):
    fleet.start("--processes", processes)
    assert fleet.tasks.terminate_a_forked_child.enqueue().result(PATIENCE) == -signal.SIGTERM


@pytest.mark.parametrize("store_kind", ["sqlite"])
def test_an_app_that_reads_its_command_line_on_import_sees_the_same_one_in_an_executor(fleet):
    source = """
import sys
from tests.journal import fleet_app

app = fleet_app()
ARGUMENTS = sys.argv[1:]

@app.task(timeout=60)
def arguments() -> list[str]:
    return ARGUMENTS

if __name__ == "__main__":
    job = arguments.enqueue()
    app.run(burst=True)
    assert job.result(0) == ["--region", "eu"], job.result(0)
"""
    assert fleet.python(fleet.write("chores.py", source), "--region", "eu").wait() == 0


@pytest.mark.parametrize("store_kind", ["sqlite"])
def test_a_worker_outlasts_a_spell_in_which_new_executors_cannot_load_the_app(fleet):
    sound = "from tests.worker.tasks import app"
    fleet.write("shop.py", sound)
    worker = fleet.start(app="shop")
    job = fleet.tasks.hold.enqueue("gate")
    executor = fleet.wait_for("start").pid
    fleet.write("shop.py", "raise RuntimeError('half deployed')")
    os.kill(executor, signal.SIGKILL)
    worker.wait_for_log("RuntimeError: half deployed")
    fleet.write("shop.py", sound)
    fleet.open("gate")
    job.result(PATIENCE)
    assert job.info().attempt == 1
