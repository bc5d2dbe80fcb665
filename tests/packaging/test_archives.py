"""What the sdist and the wheel hold."""

from pathlib import Path
from zipfile import ZipFile

import pytest

PACKAGE = Path(__file__).parents[2] / "src" / "fairlane"


@pytest.fixture
def archive(wheel):
    with ZipFile(wheel) as opened:
        yield opened


def test_the_wheel_holds_every_file_of_the_package_and_no_other(archive):
    files = (path for path in PACKAGE.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {path.relative_to(PACKAGE.parent).as_posix() for path in files}
    assert "fairlane/py.typed" in packed
    assert {".sql", ".lua", ".html", ".css", ".js"} <= {Path(name).suffix for name in packed}


def test_the_wheel_is_pure_and_has_its_licence_command_and_plugin(wheel, archive):
    metadata = {
        Path(name).name: archive.read(name).decode() for name in archive.namelist() if "-info/" in name
    }
    assert wheel.name.endswith("-py3-none-any.whl")
    assert "MIT License" in metadata["LICENSE"]
    assert "fairlane.cli:main" in metadata["entry_points.txt"]
    assert "fairlane.testing.plugin" in metadata["entry_points.txt"]


def test_the_sdist_can_be_read_and_tested_and_has_no_leftovers(unpacked):
    wanted = "README.md LICENSE CHANGELOG.md constraints.txt docs/tasks.md tests/conftest.py scripts/test"
    assert [name for name in wanted.split() if not (unpacked / name).is_file()] == []
    paths = [path.relative_to(unpacked) for path in unpacked.rglob("*")]
    assert [path for path in paths if path.suffix in (".pyc", ".db") or path.name[0] == "."] == [
        Path(".gitignore")
    ]
