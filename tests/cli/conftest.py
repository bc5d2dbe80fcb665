import pytest

from tests.fleet import fleet_fixture

fleet = fleet_fixture("tests.worker.tasks")


@pytest.fixture
def store_kind():
    return "sqlite"
