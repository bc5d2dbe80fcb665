import pytest

from fairlane import Fail
from fairlane.engine import additions
from fairlane.model import draft
from tests.fleet import fleet_fixture

fleet = fleet_fixture("tests.workflows.tasks")


class Kit:
    """A few tasks that log what they were given. `number` fails for the values in `broken`."""

    def __init__(self, app):
        self.ran, self.notes, self.broken = [], [], set()

        @app.task(name="number")
        def number(value: int) -> int:
            self.ran.append(value)
            if value in self.broken:
                raise Fail(f"{value} is broken")
            return value

        @app.task(name="total")
        def total(values: list[int]) -> int:
            return sum(values)

        @app.task(name="listed")
        async def listed(values: list[int]) -> list[int]:
            return values

        @app.task(name="note")
        def note(value=None) -> None:
            self.notes.append(value)

        self.number, self.total, self.listed, self.note = number, total, listed, note

    def fan(self, values):
        return self.total.bind([self.number.bind(value).output for value in values])

    def chain(self, length):
        call = self.number.bind(1)
        for _ in range(length - 1):
            call = self.number.bind(call.output)
        return call


@pytest.fixture
def kit(app):
    return Kit(app)


@pytest.fixture
def small_pages(monkeypatch):
    """Graphs of more than eight jobs are staged."""
    for module in (draft, additions):
        monkeypatch.setattr(module, "MOST_JOBS", 8)
