"""mypy and pyright on usage.py, as a user would run them on the installed package."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

USAGE = Path(__file__).with_name("usage.py")
CHECKERS = {
    # Only Fairlane's own hints are at stake, and reading Django's takes longer than all the rest.
    "mypy": ["mypy", "--strict", "--config-file", "mypy.ini"],
    "pyright": ["pyright", "--pythonpath", sys.executable],
}
MYPY_INI = "[mypy]\n[mypy-django.*,starlette.*,psycopg.*,redis.*]\nfollow_imports = skip\n"


@pytest.mark.parametrize("checker", CHECKERS)
def test_a_checker_flags_each_wrong_line_and_no_other(checker, tmp_path, monkeypatch):
    monkeypatch.setenv("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1")  # or it asks the network for a newer version
    shutil.copy(USAGE, tmp_path)
    (tmp_path / "mypy.ini").write_text(MYPY_INI)
    command = [sys.executable, "-m", *CHECKERS[checker], USAGE.name]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    flagged = {int(line) for line in re.findall(r"usage\.py:(\d+)(?::\d+ -|:) error", ran.stdout)}
    lines = enumerate(USAGE.read_text().splitlines(), 1)
    assert flagged == {number for number, line in lines if line.endswith("# wrong")}, ran.stdout + ran.stderr
