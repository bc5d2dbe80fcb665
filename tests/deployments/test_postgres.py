"""PostgreSQL behind PgBouncer, in its 18th version, and for a role with few rights over TLS."""

import shutil
from contextlib import closing

import psycopg
import pytest

from fairlane import App, StoreError
from fairlane.store import Store, hints
from fairlane.store.postgres.hearing import Polls
from fairlane.store.url import StoreUrl
from tests.deployments.programs import PgBouncer, certificate, postgres_18, running
from tests.servers import HOST
from tests.waiting import until


@pytest.fixture
def bouncer(postgres_server):
    with running(PgBouncer, target=postgres_server.port, pool_mode="transaction") as started:
        yield started


@pytest.fixture(scope="module")
def eighteen():
    with postgres_18() as server:
        yield server


def test_every_feature_works_behind_pgbouncer_and_through_its_restart(bouncer, deploy):
    fleet = deploy(bouncer.url)
    workers = [fleet.launch(lease=30) for _ in range(2)]
    for worker in workers:
        worker.wait_until_ready()
    expected = fleet.tasks.enqueue_round(0)
    bouncer.stop()
    bouncer.start()
    fleet.tasks.check(expected + fleet.tasks.enqueue_round(1))
    assert [worker.stop() for worker in workers] == [0, 0]


def test_frequent_statements_are_prepared_only_on_a_direct_connection(postgres_server, bouncer, namespace):
    def prepared(url):
        with closing(Store(StoreUrl.parse(url), namespace)) as store:
            for _ in range(10):
                assert store.read(["a/1"]) == {}
            return store.backend.server.call(b"SELECT count(*) FROM pg_prepared_statements", [])[0][0]

    assert (prepared(bouncer.url), prepared(postgres_server.url)) == (0, 1)


def test_a_callers_transaction_enqueues_behind_pgbouncer(bouncer, namespace):
    with closing(App(bouncer.url, namespace=namespace)) as app, psycopg.connect(bouncer.url) as connection:
        for number in range(12):  # psycopg prepares a statement that it has run five times
            app.enqueue("double", [number], connection=connection)
            connection.commit() if number % 2 else connection.rollback()
        assert app.jobs.counts()["ready"] == 6


@pytest.mark.parametrize("mode", ["transaction", "session"])
def test_news_of_jobs_arrives_through_a_pooler(postgres_server, namespace, mode):
    with (
        running(PgBouncer, target=postgres_server.port, pool_mode=mode) as bouncer,
        closing(App(bouncer.url, namespace=namespace)) as app,
    ):
        app.migrate()
        heard = []
        listener = app._runtime.store.listen([hints.LANES, hints.DUE], lambda *hint: heard.append(hint))
        with closing(listener):
            until(lambda: heard)
            for topic, delay in [(hints.LANES, 0), (hints.DUE, 60)]:
                app.enqueue(topic, delay=delay)
                until(lambda t=topic: any(each == t and f"/t={t}/" in str(lanes) for each, lanes in heard))
        # No connection of the pool is left listening for hints that nobody will read.
        assert bouncer.log.read_text().count("when not linked") <= 1


def test_a_direct_listener_hears_a_producer_behind_pgbouncer(postgres_server, bouncer, namespace):
    heard = []
    with (
        closing(Store(StoreUrl.parse(postgres_server.url), namespace)) as direct,
        closing(direct.listen([hints.LANES], lambda _, lanes: heard.extend(lanes))),
        closing(App(bouncer.url, namespace=namespace)) as app,
    ):
        until(lambda: heard)
        app.enqueue("double", [1])
        until(lambda: "/t=double/" in heard[-1])


def test_polls_tell_only_of_what_has_changed():
    heads = [("/a/", 1), ("/b/", 2)]
    polls = Polls([hints.LANES], lambda *_: heads)
    assert sorted(polls.receive(1)[1].split("\n")) == ["1 /a/", "2 /b/"]
    assert polls.receive(1) is None
    heads[1] = ("/b/", 3)
    assert until(lambda: polls.receive(1)) == (hints.LANES, "3 /b/")
    assert Polls([hints.FINISHED], None).receive(1) == (hints.FINISHED, "0 *")


def test_every_feature_works_on_postgres_18_over_tls_for_a_role_with_only_its_schema(
    eighteen, deploy, namespace
):
    data = eighteen.folder / "data"
    for file, name in zip(certificate(eighteen.folder), ("server.crt", "server.key"), strict=True):
        shutil.chown(shutil.copy(file, data / name), data.stat().st_uid)
    rules = data / "pg_hba.conf"
    rules.write_text(f"hostssl all jobs {HOST}/32 scram-sha-256\nhost all postgres {HOST}/32 trust\n")
    for statement in (
        "ALTER SYSTEM SET ssl = on",
        "REVOKE ALL ON DATABASE postgres FROM PUBLIC",
        "REVOKE ALL ON SCHEMA public FROM PUBLIC",
        "CREATE ROLE jobs LOGIN PASSWORD 'p@ss/word'",
        "GRANT CONNECT ON DATABASE postgres TO jobs",
        f"CREATE SCHEMA fairlane_{namespace} AUTHORIZATION jobs",
    ):
        eighteen.sql(statement)
    eighteen.stop()
    eighteen.start()
    url = f"postgresql://jobs:p%40ss%2Fword@{HOST}:{eighteen.port}/postgres"
    url += f"?sslmode=verify-full&sslrootcert={eighteen.folder}/cert.pem"

    fleet = deploy(url)
    fleet.start()
    fleet.tasks.check(fleet.tasks.enqueue_round(0))
    assert fleet.app._runtime.store.facts()["version"].startswith("18.")
    with (
        closing(App(url, namespace="other")) as app,
        pytest.raises(StoreError, match="CREATE SCHEMA") as raised,
    ):
        app.enqueue("double", [1])
    assert '"fairlane_other" AUTHORIZATION' in str(raised.value)
    with closing(App(url.replace("p%40ss", "hunter2"))) as app, pytest.raises(StoreError) as raised:
        app.enqueue("double", [1])
    assert "password authentication failed" in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_a_role_needs_no_right_beyond_its_schema_on_the_systems_postgres(postgres_server, deploy, namespace):
    postgres_server.sql(f"CREATE ROLE {namespace} LOGIN")
    postgres_server.sql(f"CREATE SCHEMA fairlane_{namespace} AUTHORIZATION {namespace}")
    fleet = deploy(postgres_server.url.replace("postgres@", f"{namespace}@"))
    worker = fleet.start()
    fleet.tasks.check(fleet.tasks.enqueue_round(0))
    assert f"postgresql://{namespace}@{HOST}" in worker.log
