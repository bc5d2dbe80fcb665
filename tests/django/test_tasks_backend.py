"""The backend for `django.tasks`, which Django has from 6.0."""

import pytest


@pytest.mark.parametrize("database_kind", ["sqlite", "postgres"])
def test_the_backend_works_in_djangos_own_database(project):
    project.run_inside("backend.py")


@pytest.mark.parametrize("store_kind", ["redis"])
def test_the_backend_works_on_redis(apart):
    apart.run_inside("backend.py")


def test_executors_run_tasks_that_another_process_enqueued_even_for_another_backend(apart, app):
    script = (
        "from store.tasks import add, elsewhere\n"
        "add.enqueue(1, 2); elsewhere.using(backend='default').enqueue()"
    )
    assert apart.manage("shell", "-c", script).wait() == 0
    assert apart.manage("fairlane", "worker", "--burst").wait() == 0
    results = {info.task: app.job(info.id).result(0) for info in app.jobs.list()}
    assert results == {"store.djangos_tasks.add": {"sum": [3]}, "store.djangos_tasks.elsewhere": "ran"}
