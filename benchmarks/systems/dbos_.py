"""DBOS runs a workflow in the process that calls it, so this has no worker."""

from dbos import DBOS

from benchmarks.probe import URL

DBOS(config={"name": "bench", "system_database_url": URL, "log_level": "WARNING"})


@DBOS.step()
def echo(number: int) -> int:
    return number


@DBOS.workflow()
def steps(count: int) -> int:
    return sum(echo(number) for number in range(count))


def connect():
    DBOS.launch()
