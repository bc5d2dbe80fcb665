import io
import json
import sys
from dataclasses import dataclass

import pytest

from fairlane.cli import main
from tests.fleet import fleet_fixture

fleet = fleet_fixture("tests.worker.tasks")


@pytest.fixture
def store_kind():
    return "sqlite"


@dataclass
class Ran:
    status: int
    out: str
    err: str


class CommandLine:
    """Runs `fairlane` in this process, on the test's store and without its app's code."""

    def __init__(self, target, capsys, monkeypatch):
        self._target, self._capsys, self._monkeypatch = target, capsys, monkeypatch

    def bare(self, *arguments, stdin=b""):
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        self._capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main(list(map(str, arguments)))
        return Ran(exit.value.code, *self._capsys.readouterr())

    def run(self, words, *arguments, **options):
        return self.bare(*words.split(), *arguments, *self._target, **options)

    def __call__(self, *arguments, **options):
        """What it prints. It must succeed."""
        ran = self.run(*arguments, **options)
        assert ran.status == 0, ran.err
        return ran.out

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options))

    def refusal(self, status, *arguments, **options):
        ran = self.run(*arguments, **options)
        assert ran.status == status, ran
        return ran.err


@pytest.fixture
def cli(app, url, namespace, capsys, monkeypatch):
    app.migrate()
    monkeypatch.delenv("FAIRLANE_APP", raising=False)
    return CommandLine(["--url", url, "--namespace", namespace], capsys, monkeypatch)
