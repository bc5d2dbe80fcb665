import pytest

from tests.fleet import fleet_fixture
from tests.workflows.conftest import kit, small_pages  # noqa: F401 - fixtures


@pytest.fixture
def run(app):
    """Make a task of a function, enqueue it, and run a one-slot worker until there is nothing to do."""

    def run(function, **options):
        job = app.task(function, name="durable", **options).enqueue()
        app.run(burst=True, threads=1, coroutines=1)
        return job

    return run


fleet = fleet_fixture("tests.durable.tasks")
