"""One Redis or Valkey server: TLS, passwords, rights, and running out of memory."""

from contextlib import closing

import pytest

from fairlane import App, Debounce, InvalidOption, StoreError, StoreUnavailable
from tests import servers
from tests.deployments.programs import Valkey, certificate, free_port, redis_tls, running
from tests.deployments.replicas import ask
from tests.servers import HOST
from tests.waiting import until


@pytest.fixture
def server():
    with servers.redis(save="") as started:
        yield started


@pytest.fixture
def guarded(tmp_path):
    """A server that asks for TLS and a password, its address, and the URL's options that satisfy it."""
    cert, key = certificate(tmp_path)
    with servers.redis(save="", requirepass="p@ss/word", **redis_tls(cert, key)) as server:
        options = f"ssl_ca_certs={cert}&ssl_certfile={cert}&ssl_keyfile={key}"
        yield server, f"{HOST}:{server.settings['tls_port']}", options


@pytest.fixture
def valkey():
    with running(Valkey, save="") as started:
        yield started


def test_every_feature_works_on_valkey(valkey, deploy):
    fleet = deploy(valkey.url.replace("redis:", "valkey:"))
    fleet.start()
    fleet.tasks.check(fleet.tasks.enqueue_round(0))
    assert fleet.app._runtime.store.facts()["server"] == "Valkey"


def test_every_feature_works_over_tls_for_a_user_with_only_its_own_keys(guarded, deploy):
    server, address, options = guarded
    ask(
        server,
        "ACL",
        "SETUSER",
        "jobs",
        "on",
        ">s3:cr@t",
        "~fairlane:*",
        "&fairlane:*",
        "+@all",
        "-@dangerous",
    )
    fleet = deploy(f"rediss://jobs:s3%3Acr%40t@{address}/1?{options}")
    worker = fleet.start()
    fleet.tasks.check(fleet.tasks.enqueue_round(0))
    assert "does not allow INFO" in worker.log
    assert "s3%3A" not in worker.log
    assert ask(server, "PUBSUB", "CHANNELS")


def test_a_cluster_is_reached_over_tls_with_a_password(tmp_path):
    cert, key = certificate(tmp_path)
    tls = redis_tls(cert, key) | {"tls_cluster": True, "tls_auth_clients": False}
    with running(Valkey, requirepass="word", cluster_enabled=True, cluster_port=free_port(), **tls) as node:
        ask(node, "CLUSTER", "ADDSLOTSRANGE", 0, 16_383)
        until(lambda: "cluster_state:ok" in ask(node, "CLUSTER", "INFO"))
        with closing(App(f"valkeys+cluster://:word@{HOST}:{tls['tls_port']}?ssl_ca_certs={cert}")) as app:
            assert app.enqueue("double", [1]).info().state == "ready"


def test_a_wrong_password_or_certificate_is_refused_with_its_cause(guarded):
    _, address, options = guarded
    for url, error, cause in [
        (f"rediss://:hunter2@{address}?{options}", StoreError, "invalid username-password"),
        (f"rediss://{address}?{options}", StoreError, "(?i)authenticat"),
        (f"rediss://:hunter2@{address}", StoreUnavailable, "certificate verify failed"),
        (f"rediss://:hunter2@{address}?ssl_ca_certs=/no/such.pem", InvalidOption, "/no/such.pem"),
        (f"rediss://:hunter2@{address}?ssl_ca_cert=x", InvalidOption, 'no option "ssl_ca_cert"'),
    ]:
        with closing(App(url)) as app, pytest.raises(error, match=cause) as raised:
            app.enqueue("double", [1])
        assert "hunter2" not in str(raised.value)


def test_a_full_server_refuses_enqueues_clearly_and_is_drained(server, deploy):
    fleet = deploy(server.url)
    expected = fleet.tasks.enqueue_round(0)
    counts = fleet.app.jobs.counts()
    ask(server, "CONFIG", "SET", "maxmemory", 1)
    ask(server, "SCRIPT", "FLUSH")
    double = fleet.tasks.double
    for enqueue in (
        lambda: double.enqueue(1),
        lambda: double.using(idempotency_key="new").enqueue(1),
        lambda: double.using(debounce=Debounce("new", wait=1)).enqueue(1),
        lambda: fleet.app.enqueue_many(map(double.bind, range(20_000))),
        lambda: fleet.app.enqueue_workflow(double.bind(double.bind(1).output)),
    ):
        with pytest.raises(StoreError, match="is full, and takes no new jobs"):
            enqueue()
    assert fleet.app.jobs.counts()["ready"] == counts["ready"]
    fleet.start()
    fleet.tasks.check(expected)
    ask(server, "CONFIG", "SET", "maxmemory", 0)
    assert double.enqueue(2).result(timeout=30) == 4


def test_a_server_that_may_evict_jobs_is_refused(server, deploy):
    ask(server, "CONFIG", "SET", "maxmemory", "100mb")
    for policy in ("allkeys-lru", "allkeys-lfu", "allkeys-random"):
        ask(server, "CONFIG", "SET", "maxmemory-policy", policy)
        with closing(App(server.url)) as app, pytest.raises(StoreError, match=f'"{policy}".*"noeviction"'):
            app.enqueue("double", [1])
    fleet = deploy(server.url)
    worker = fleet.launch()
    assert worker.wait() != 0
    assert "may drop jobs" in worker.log
    assert ask(server, "DBSIZE") == 0

    ask(server, "CONFIG", "SET", "maxmemory-policy", "volatile-lru")
    fleet.tasks.enqueue_round(0)
    assert "expires=0," in ask(server, "INFO", "keyspace")


def test_an_enqueue_waits_for_the_replicas_that_the_server_insists_on(server):
    with closing(App(server.url + "?timeout=0.3")) as app:
        app.enqueue("double", [1])
        ask(server, "CONFIG", "SET", "min-replicas-to-write", 1)
        with pytest.raises(StoreUnavailable, match="NOREPLICAS"):
            app.enqueue("double", [1])


def test_a_full_server_refuses_long_arguments_and_still_takes_long_results(server):
    long = "x" * 100_000
    with closing(App(server.url)) as app:
        repeat = app.task(name="repeat")(lambda text: text * 2)
        job = repeat.enqueue(long)
        ask(server, "CONFIG", "SET", "maxmemory", 1)
        with pytest.raises(StoreError, match="is full, and takes no new jobs"):
            repeat.enqueue(long)
        app.run(burst=True, processes=0)
        assert job.result(timeout=30) == long * 2
        assert job.delete()
        assert not ask(server, "KEYS", "*:payloads*") + ask(server, "KEYS", "*:results*")
