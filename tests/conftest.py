"""Fixtures that run a test on each real store, in a namespace of its own."""

import uuid

import pytest
from hypothesis import settings

from fairlane import App
from fairlane.store import Store
from fairlane.store.url import StoreUrl
from tests import servers

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def postgres_server():
    with servers.postgres(max_connections=300) as server:
        yield server


@pytest.fixture(scope="session")
def redis_server():
    with servers.redis(save="") as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres", "redis"])
def store_kind(request):
    return request.param


@pytest.fixture
def url(store_kind, request, tmp_path):
    if store_kind == "sqlite":
        return f"sqlite:///{tmp_path}/jobs.db"
    return request.getfixturevalue(f"{store_kind}_server").url


@pytest.fixture
def namespace():
    return f"test_{uuid.uuid4().hex[:12]}"


@pytest.fixture
def store(url, namespace):
    opened = Store(StoreUrl.parse(url), namespace)
    yield opened
    opened.close()


@pytest.fixture
def app(url, namespace):
    made = App(url, namespace=namespace)
    yield made
    made.close()
