import pytest

from tests.fleet import fleet_fixture
from tests.holding import recorder

fleet = fleet_fixture("tests.duplicates.tasks")


@pytest.fixture
def ran():
    return []


@pytest.fixture
def note(app, ran):
    return recorder(app, ran)
