import shutil
from pathlib import Path

import pytest

from tests.fleet import fleet_fixture

EXAMPLES = Path(__file__).parents[2] / "examples"

fleet = fleet_fixture("tests.worker.tasks")


@pytest.fixture
def store_kind():
    return "sqlite"


@pytest.fixture
def copy_example(fleet):
    """Puts an example in the folder that the fleet's processes run in."""
    leftovers = shutil.ignore_patterns("*.db*")
    return lambda name: shutil.copytree(EXAMPLES / name, fleet.folder, ignore=leftovers, dirs_exist_ok=True)
