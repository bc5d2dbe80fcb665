import random

import pytest

from fairlane.scheduler import fair


@pytest.fixture(autouse=True, params=[1, 2, 3])
def seed(request, monkeypatch):
    """Fixes how ties fall, which is otherwise different in each worker."""
    monkeypatch.setattr(fair, "_random", random.Random(request.param))
    return request.param
