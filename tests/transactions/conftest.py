import pytest

from tests.fleet import fleet_fixture
from tests.transactions.callers import Orders, open_caller

fleet = fleet_fixture("tests.worker.tasks")


@pytest.fixture(params=["sqlite", "postgres"])
def store_kind(request):
    return request.param


@pytest.fixture
def kind():
    return None


@pytest.fixture
def caller(url, kind):
    with open_caller(url, kind) as opened:
        yield opened


@pytest.fixture
def orders(url):
    return Orders(url)


@pytest.fixture
def ship(app):
    @app.task(name="ship")
    def ship(order: str = "") -> str:
        return order

    return ship
