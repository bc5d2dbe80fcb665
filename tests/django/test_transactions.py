"""Enqueues inside `atomic()`, and connections around jobs."""

import pytest


@pytest.mark.parametrize("database_kind", ["sqlite", "postgres"])
def test_an_enqueue_joins_the_transaction_of_the_stores_database(project):
    project.run_inside("atomic.py")


@pytest.mark.parametrize(
    ("database_kind", "store_kind"), [("sqlite", "sqlite"), ("postgres", "postgres"), ("postgres", "redis")]
)
def test_an_enqueue_waits_for_the_commit_of_any_other(apart):
    apart.run_inside("atomic.py")


@pytest.mark.parametrize("database_kind", ["postgres"])
def test_stale_connections_are_closed_around_jobs(apart):
    apart.run_inside("stale.py")
