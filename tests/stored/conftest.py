from contextlib import closing

import pytest

from fairlane.store.contract import FORMAT
from tests.stored import dumps, specimen


@pytest.fixture
def format_number():
    return FORMAT


@pytest.fixture
def restored(format_number, store_kind, url, namespace):
    """An app on a saved store, its tasks, and its jobs' ids."""
    ids = dumps.restore(format_number, store_kind, url, namespace)
    app, tasks = specimen.make_app(url, namespace)
    with closing(app):
        yield app, tasks, ids
