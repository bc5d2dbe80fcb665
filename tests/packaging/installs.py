"""Installs Fairlane as a user would, and runs it outside the checkout.

These need a package index, so they run only when named, as .ci/run does: pytest tests/packaging/installs.py
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fleet import Process
from tests.listening import client_of

ROOT = Path(__file__).parents[2]
SHOP = """
import fairlane
app = fairlane.App()

@app.task
def double(n: int) -> int:
    return 2 * n
"""


@pytest.fixture
def git_url(tmp_path):
    """Of the working tree, less what git ignores."""
    repository = tmp_path / "repository"
    shutil.copytree(ROOT, repository, ignore=shutil.ignore_patterns(".git", ".venv*", ".servers", ".*_cache"))
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message", "Install"]):
        subprocess.run([*git, *arguments], cwd=repository, check=True)
    return f"git+file://localhost{repository}"  # older pips want a host after "name @"


@pytest.fixture
def wheel_url(wheel):
    return wheel.as_uri()


@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", ["wheel_url", "git_url"])
def test_an_install_works_with_no_extra_and_has_the_dashboard_with_one(
    source, request, tmp_path, monkeypatch
):
    url, programs, home = request.getfixturevalue(source), tmp_path / "venv" / "bin", tmp_path / "home"
    for name in [name for name in os.environ if name.startswith(("FAIRLANE_", "PYTHON"))]:
        monkeypatch.delenv(name)
    home.mkdir()
    (home / "shop.py").write_text(SHOP)

    def install(requirement):
        pip = [sys.executable, "-m", "pip", "--python", programs / "python", "install", "--quiet"]
        subprocess.run([*pip, "--no-compile", "-c", ROOT / "constraints.txt", requirement], check=True)

    def run(program, *arguments, status=0):
        ran = subprocess.run([programs / program, *arguments], cwd=home, capture_output=True, text=True)
        assert ran.returncode == status and "Traceback" not in ran.stderr, ran.stdout + ran.stderr
        return ran.stdout + ran.stderr

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", programs.parent], check=True)
    install(url)
    assert str(programs.parent) in run("python", "-c", "import fairlane.testing; print(fairlane.__file__)")
    assert "was done before" in run("fairlane", "demo")
    job = run("python", "-c", "import shop; print(shop.double.enqueue(21).id)").split()[0]
    run("fairlane", "worker", "shop", "--burst")
    run("python", "-c", f"import shop; assert shop.double.job({job!r}).result(0) == 42")
    run("fairlane", "status")
    assert 'pip install ".[web]"' in run("fairlane", "dashboard", status=1)
    assert 'pip install ".[redis]"' in run("fairlane", "status", "--url", "redis://127.0.0.1:1", status=1)

    install(f"fairlane[web] @ {url}")
    monkeypatch.setattr(sys, "executable", str(programs / "python"))
    server = Process([programs / "fairlane", "dashboard", "--port", 0], home, tmp_path / "dashboard.log", {})
    try:
        with client_of(server) as client:
            assert "shop.double" in client.get(f"/jobs/{job}").text
            files = set(re.findall(r'"(/static/[^"#]+)', client.get("/").text))
            assert files and {client.get(file).status_code for file in files} == {200}
    finally:
        server.kill()
