"""`fairlane demo`."""

import re
from contextlib import closing

from fairlane import App
from tests.waiting import until


def test_the_demo_finishes_both_groups_in_a_store_of_its_own(fleet, tmp_path):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    demo = fleet.command("demo", TMPDIR=str(temporary))
    assert demo.wait(100) == 0
    for group in ("big", "small"):
        enqueued = re.search(rf'"{group}" enqueues ([\d,]+)', demo.log)[1]
        assert re.search(rf"^ *{group} +{enqueued} +[1-9][\d,]+ ", demo.log, re.MULTILINE)
    assert re.search(r"was done before [1-9]", demo.log)
    assert not list(temporary.iterdir())
    assert not (tmp_path / "jobs.db").exists()


def test_the_dashboard_demo_keeps_a_lively_store_until_it_is_stopped(fleet, tmp_path):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    demo = fleet.command("demo", "--dashboard", "--port", 0, TMPDIR=str(temporary))
    demo.wait_for_log("Ctrl-C")
    assert "http://127.0.0.1:" in demo.log
    with closing(App(re.search(r"--url (\S+)", demo.log)[1])) as app:
        until(lambda: {"quota", "budget"} <= {each.reason for each in app.jobs.blocked().obstacles})
        until(lambda: (total := app.stats.activity().total).failed and total.retried)
        job = until(lambda: [each for each in app.jobs.list(task="catalog.import") if each.progress])[0]
        assert next(app.job(job.id).stream()).value.startswith("Imported")
        assert len(app.groups.load()) > 2 and app.schedules.list() and next(app.workflows.list()).jobs == 5
    assert demo.stop() == 0
    assert "Traceback" not in demo.log and not list(temporary.iterdir())
