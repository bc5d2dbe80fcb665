"""Redis Cluster and Sentinel, with a worker running while the primary changes."""

import signal
from contextlib import closing

import pytest

from fairlane import App, JobNotFound, StoreError, StoreUnavailable
from tests.deployments import replicas
from tests.deployments.replicas import ask, is_primary, wait_for_replica
from tests.servers import HOST
from tests.waiting import until


@pytest.fixture
def cluster(namespace):
    with replicas.cluster(namespace) as made:
        yield made


@pytest.fixture
def pair():
    with replicas.watched_pair() as made:
        yield made


def run_through(fleet, primary, failover):
    """Every job that reached the replica finishes, one that is running just then among them."""
    worker = fleet.start(lease=30)
    held = fleet.tasks.noted.enqueue("gate")
    fleet.wait_for("start", held)
    before = fleet.tasks.enqueue_round(0)
    wait_for_replica(primary)
    failover()
    after = fleet.tasks.enqueue_round(1)
    fleet.open("gate")
    fleet.tasks.check([(held, None), *before, *after])
    assert len(fleet.events("start", held)) == 1
    assert worker.stop() == 0


def test_a_cluster_outlives_a_flushed_script_cache_and_the_death_of_the_one_node_in_the_url(cluster, deploy):
    fleet = deploy(cluster.url(cluster.primary) + "?timeout=30")

    def crash():
        ask(cluster.primary, "SCRIPT", "FLUSH")
        assert fleet.tasks.double.enqueue(2).result(timeout=30) == 4
        cluster.primary.stop(keep_data=False)

    run_through(fleet, cluster.primary, crash)
    assert is_primary(cluster.replica)
    assert fleet.app.stats.activity().tasks["double"].succeeded


def test_clients_get_past_a_primary_that_has_gone_silent(cluster, namespace):
    with closing(App(cluster.url(cluster.primary) + "?timeout=2", namespace=namespace)) as app:
        job = app.enqueue("double", [1])
        wait_for_replica(cluster.primary)
        cluster.primary._process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(StoreUnavailable):
                job.info()
            until(lambda: is_primary(cluster.replica))
            until(lambda: "cluster_state:ok" in ask(cluster.replica, "CLUSTER", "INFO"))
            assert job.info().state == "ready"
        finally:
            cluster.primary._process.send_signal(signal.SIGCONT)


def test_a_planned_failover_and_a_move_to_another_shard_lose_nothing(cluster, deploy, namespace):
    fleet = deploy(cluster.url(*cluster.others))

    def switch():
        ask(cluster.replica, "CLUSTER", "FAILOVER")
        until(lambda: is_primary(cluster.replica))

    run_through(fleet, cluster.primary, switch)

    source, target, slot = cluster.replica, cluster.others[0], cluster.slot
    source_id, target_id = (ask(node, "CLUSTER", "MYID") for node in (source, target))
    waiting, counts = fleet.tasks.double.enqueue(4), fleet.app.jobs.counts()
    until(
        lambda: (
            f"{HOST}:{source.port}@{source.settings['cluster_port']} master"
            in ask(target, "CLUSTER", "NODES")
        )
    )
    ask(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
    ask(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
    first, *rest = ask(source, "CLUSTER", "GETKEYSINSLOT", slot, 1000)
    ask(source, "MIGRATE", HOST, target.port, first, 0, 5000)
    with closing(App(cluster.url(target), namespace=namespace)) as app, pytest.raises(StoreUnavailable):
        app.enqueue("double", [1])  # neither node has all of the keys
    ask(source, "MIGRATE", HOST, target.port, "", 0, 5000, "KEYS", *rest)
    for node in (target, source, cluster.others[1]):
        ask(node, "CLUSTER", "SETSLOT", slot, "NODE", target_id)
    assert fleet.app.jobs.counts() == counts
    fleet.start()
    assert waiting.result(timeout=30) == 8


def test_sentinel_replaces_a_dead_primary_and_only_what_was_not_replicated_is_lost(pair, deploy):
    primary, replica, _, url = pair
    fleet = deploy(url + "&timeout=30")
    lost = []

    def crash():
        ask(replica, "CONFIG", "SET", "masterauth", "wrong")
        ask(primary, "CLIENT", "KILL", "TYPE", "replica")
        lost.append(fleet.tasks.double.using(delay=3600).enqueue(1))
        primary.stop(keep_data=False)

    run_through(fleet, primary, crash)
    assert is_primary(replica)
    with pytest.raises(JobNotFound):
        lost[0].info()


def test_clients_leave_a_primary_that_sentinel_has_replaced_while_it_still_takes_writes(pair, namespace):
    primary, replica, sentinel, url = pair
    with closing(App(url, namespace=namespace)) as app:
        app.enqueue("double", [1])
        wait_for_replica(primary)
        # So that it cannot be demoted.
        ask(primary, "ACL", "SETUSER", "default", "-slaveof", "-replicaof")
        ask(sentinel, "SENTINEL", "FAILOVER", "jobs")
        until(lambda: is_primary(replica))
        with closing(App(f"redis://:data@{HOST}:{replica.port}/2", namespace=namespace)) as promoted:
            until(
                lambda: (
                    app.enqueue("double", [2], queue="later") and promoted.jobs.counts(queue="later")["ready"]
                )
            )
        assert is_primary(primary)

        sentinel.stop(keep_data=False)
        client = app._runtime.store.backend._client
        next_question = client._confirm_at
        until(lambda: app.enqueue("double", [3]) and client._confirm_at > next_question)  # it needs no answer


def test_a_wrong_service_or_password_for_sentinel_is_named(pair):
    url = pair[3]
    for wrong, cause in [("/jobs/", "/jbos/"), ("=watch", "=secret")]:
        with closing(App(url.replace(wrong, cause))) as app, pytest.raises(StoreError) as raised:
            app.enqueue("double", [1])
        assert ('no service named "jbos"' if "jbos" in cause else "invalid username-password") in str(
            raised.value
        )
        assert "secret" not in str(raised.value)
