import pytest

from fairlane import current
from tests.fleet import fleet_fixture

fleet = fleet_fixture("tests.schedules.tasks")


@pytest.fixture
def tick(app):
    @app.task(name="tick")
    def tick(value: str = "") -> tuple[str, float]:
        return value, current().scheduled_for.timestamp()

    return tick
