"""A SQLite file under many processes, on a full disk, and in a missing folder."""

import resource
import sqlite3
from contextlib import closing

import pytest

from fairlane import App, StoreError, StoreUnavailable
from tests.waiting import until

PRODUCER = """
from tests import journal
from tests.deployments.mix import app, echo

journal.note("waiting")
journal.wait("go")
for _ in range(60):
    echo.enqueue("x" * 20_000)
    app.enqueue_many([echo.bind("x" * 2_000)] * 20)
"""
WORKER = """
from tests import journal
from tests.deployments.mix import app

journal.note("waiting")
journal.wait("go")
app.run()
"""


@pytest.fixture
def file(tmp_path):
    return tmp_path / "jobs.db"


def is_sound(file):
    with closing(sqlite3.connect(file)) as connection:
        return connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_eight_producers_and_four_workers_start_together_on_a_new_file(file, deploy):
    fleet = deploy(f"sqlite:///{file}")
    producers = [fleet.python("-c", PRODUCER) for _ in range(8)]
    workers = [fleet.python("-c", WORKER) for _ in range(4)]
    until(lambda: len(fleet.events("waiting")) == 12, 90)
    assert not file.exists()
    fleet.open("go")
    wal, sizes = file.with_name("jobs.db-wal"), []

    def is_done():
        sizes.append(wal.stat().st_size if wal.exists() else 0)
        return not any(each.running for each in producers) and not fleet.app.jobs.counts()["ready"]

    until(is_done, 90)
    assert [each.wait() for each in producers] + [each.stop() for each in workers] == [0] * 12
    assert fleet.app.jobs.counts()["succeeded"] == 8 * 60 * 21
    assert not any("locked" in each.log for each in producers + workers)
    assert file.stat().st_size > 48 * 2**20
    assert max(sizes) < 24 * 2**20
    assert is_sound(file)


def test_a_full_disk_refuses_an_enqueue_clearly_and_keeps_the_rest(file):
    with closing(App(f"sqlite:///{file}")) as app:
        kept = app.enqueue("echo", ["kept"])
        with app._runtime.store.backend._database.writing() as connection:
            connection.execute("PRAGMA max_page_count = 1")  # it stops at the present size
        with pytest.raises(StoreError, match=r"jobs\.db: database or disk is full"):
            app.enqueue("echo", ["x" * 100_000], idempotency_key="big")
        assert [job.id for job in app.jobs.list()] == [kept.id]
        with app._runtime.store.backend._database.writing() as connection:
            connection.execute("PRAGMA max_page_count = 100000")
        assert app.enqueue("echo", ["x" * 100_000], idempotency_key="big").created
    assert is_sound(file)


def test_a_worker_that_cannot_write_keeps_its_outcomes_until_it_can(file, deploy):
    fleet = deploy(f"sqlite:///{file}")
    worker = fleet.start(lease=30)
    held = fleet.tasks.noted.enqueue("gate")
    fleet.wait_for("start", held)
    usual = resource.prlimit(worker.pid, resource.RLIMIT_FSIZE)
    # Its log still fits, and the WAL is already longer.
    resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (20_000, usual[1]))
    fleet.open("gate")
    fleet.wait_for("end", held)
    expected = fleet.tasks.enqueue_round(0)
    worker.wait_for_log("The disk may be full")
    assert held.info().state == "running"
    resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, usual)
    fleet.tasks.check([(held, None), *expected])
    assert len(fleet.events("start", held)) == 1
    assert worker.stop() == 0
    assert is_sound(file)


def test_a_missing_folder_is_named_and_not_waited_for(tmp_path):
    with closing(App(f"sqlite:///{tmp_path}/data/jobs.db?timeout=3600")) as app:
        with pytest.raises(StoreError, match=f"folder {tmp_path}/data does not exist") as raised:
            app.enqueue("echo", ["x"])
        assert not isinstance(raised.value, StoreUnavailable)
        (tmp_path / "data").mkdir()
        assert app.enqueue("echo", ["x"]).created
