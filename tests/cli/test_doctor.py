"""`fairlane doctor`, against real servers that are set up well and badly."""

import json
import socket

import psycopg
import pytest

from fairlane.engine import checkup
from tests import servers
from tests.waiting import until


def examine(cli, url, *options):
    ran = cli.bare("doctor", "--json", "--url", url, *options)
    return ran.status, {each["check"]: f"{each['level']}: {each['detail']}" for each in json.loads(ran.out)}


@pytest.mark.parametrize("store_kind", ["sqlite", "postgres", "redis"])
def test_jobs_that_no_live_worker_can_run_are_a_problem(cli, app):
    task = app.task(lambda: None, name="resize")
    assert "No worker(s) are up" in cli("doctor") and cli.run("doctor --strict").status == 1
    with app.worker():
        assert "1 worker(s) are up" in cli("doctor")
        task.using(requires="gpu").enqueue()
        ran = cli.run("doctor")
    assert ran.status == 1 and "gpu" in ran.out


def test_redis_settings_that_lose_jobs_are_reported(cli):
    with servers.redis(save="", maxmemory="100mb", maxmemory_policy="allkeys-lru") as server:
        status, found = examine(cli, server.url)
        assert status == 1 and found["eviction"].startswith('problem: maxmemory-policy "allkeys-lru"')
        assert "warning: appendonly is off, so a crash loses every job" in found["persistence"]
    with servers.redis(appendonly=True, appendfsync="no", maxmemory_policy="allkeys-lru") as server:
        status, found = examine(cli, server.url)
        assert status == 0 and found["eviction"].startswith("warning")
        assert found["persistence"].startswith("warning: appendfsync is no")
        server.ask("CONFIG SET maxmemory-policy noeviction appendfsync always")
        found = examine(cli, server.url)[1]
        assert found["eviction"].startswith("ok") and found["persistence"].startswith("ok")
        server.ask("CONFIG SET maxmemory 1")
        assert "refuses enqueues" in examine(cli, server.url)[1]["eviction"]


def test_an_old_postgres_transaction_is_named(cli, postgres_server, monkeypatch):
    monkeypatch.setattr(checkup, "_HELD_TOO_LONG", 1)
    with psycopg.connect(postgres_server.url) as other:
        other.execute("SELECT pg_current_xact_id()")
        until(lambda: examine(cli, postgres_server.url)[1]["vacuum"].startswith("warning"))
        assert f"process {other.info.backend_pid} " in examine(cli, postgres_server.url)[1]["vacuum"]
    assert examine(cli, postgres_server.url)[1]["vacuum"].startswith("ok")


def test_another_roles_old_transaction_is_found_although_its_age_is_hidden(
    cli, postgres_server, namespace, monkeypatch
):
    monkeypatch.setattr(checkup, "_MOST_HELD_BACK", 50)
    postgres_server.sql(f"CREATE ROLE {namespace} LOGIN; GRANT CREATE ON DATABASE postgres TO {namespace}")
    url = postgres_server.url.replace("postgres@", f"{namespace}@")
    with psycopg.connect(postgres_server.url) as other, psycopg.connect(url, autocommit=True) as busy:
        other.execute("SELECT pg_current_xact_id()")
        for _ in range(50):
            busy.execute("SELECT pg_current_xact_id()")
        vacuum = examine(cli, url, "--namespace", namespace)[1]["vacuum"]
    assert vacuum.startswith("warning: A snapshot of process")


def test_commits_that_do_not_wait_for_the_disk_are_a_warning(cli, url, postgres_server):
    for lax in (f"{url}?synchronous=normal", f"{postgres_server.url}?options=-csynchronous_commit%3Doff"):
        assert examine(cli, lax)[1]["persistence"].startswith("warning: synchronous")


@pytest.mark.parametrize("scheme", ["postgresql", "redis"])
def test_a_store_that_does_not_answer_is_a_problem_named_without_its_password(cli, scheme):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"{scheme}://ada:hunter2@127.0.0.1:{closed.getsockname()[1]}/0?timeout=0.2"
        (status, found), ran = examine(cli, url), cli.bare("status", "--url", url)
    assert status == ran.status == 1 and found["connection"].startswith("problem")
    assert "127.0.0.1" in ran.err and "hunter2" not in found["connection"] + ran.err
