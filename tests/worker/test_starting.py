"""What a worker takes on, and when a burst is over."""

from tests.fleet import PATIENCE, outcomes


def test_many_processes_can_start_at_once_on_a_new_store(fleet):
    source = """
from tests.journal import note, wait
from tests.worker.tasks import app, echo

note("poised")
wait("go")
job = echo.enqueue(1)
app.run(burst=True)
assert job.result(0) == 1
"""
    processes = [fleet.python("-c", source) for _ in range(5)]
    fleet.wait_for("poised", count=5)
    fleet.open("go")
    assert [process.wait() for process in processes] == [0] * 5
    assert len(fleet.events("echo")) == fleet.app.jobs.counts()["succeeded"] == 5


def test_an_old_worker_leaves_unknown_tasks_waiting_for_a_new_one(fleet):
    unknown = fleet.app.enqueue("newer.greet", args=["Ada"], priority=100)
    known = fleet.tasks.echo.enqueue(1)
    assert fleet.launch("--burst").wait() == 0
    assert known.result(0) == 1
    assert (unknown.info().state, outcomes(unknown)) == ("ready", [])

    source = "from tests.worker.tasks import app\n@app.task\ndef greet(name): return f'Hello, {name}'"
    fleet.write("newer.py", source)
    fleet.start(app="newer")
    assert unknown.result(PATIENCE) == "Hello, Ada"


def test_a_burst_runs_retries_and_what_is_soon_due_and_leaves_the_rest(fleet):
    echo = fleet.tasks.echo
    retried = fleet.tasks.complain.enqueue("no")
    soon, later = echo.using(delay=2).enqueue(1), echo.using(delay=3600).enqueue(2)
    elsewhere, needy = echo.using(queue="other").enqueue(3), echo.using(requires="gpu").enqueue(4)
    assert fleet.launch("--burst", "--queue", "default").wait() == 0
    assert outcomes(retried) == ["failed", "failed"]
    states = [job.info().state for job in (soon, later, elsewhere, needy)]
    assert states == ["succeeded", "scheduled", "ready", "ready"]
