"""The pytest plugin. Define a `fairlane_app` fixture or setting, and use `fairlane_harness`."""

import os
import sys
from collections.abc import Iterator

import pytest

from fairlane.app import App
from fairlane.testing import Harness, harness


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("fairlane_app", "The Fairlane app that tests use: module or module:attribute.")


@pytest.fixture
def fairlane_app(request: pytest.FixtureRequest) -> App:
    """The app that the `fairlane_app` setting, or else `$FAIRLANE_APP`, names."""
    from fairlane.worker.loading import find_app

    if not (target := request.config.getini("fairlane_app") or os.environ.get("FAIRLANE_APP")):
        advice = (
            "Define a fairlane_app fixture that returns your App, or set fairlane_app in pytest's settings."
        )
        pytest.fail(advice, pytrace=False)
    if (root := str(request.config.rootpath)) not in sys.path:  # as the command looks in the current folder
        sys.path.append(root)
    return App.of(find_app(target))


@pytest.fixture
def fairlane_harness(fairlane_app: App) -> Iterator[Harness]:
    """The app on a temporary store, with a clock that can be moved."""
    with harness(fairlane_app) as opened:
        yield opened
