"""A Redis Cluster, and a primary under Sentinel, with the means to fail them over."""

from contextlib import ExitStack, contextmanager

import redis
from redis.crc import key_slot

from tests import servers
from tests.deployments.programs import Sentinel, free_port, running
from tests.servers import HOST
from tests.waiting import until

_QUICK = {"save": "", "repl_diskless_sync_delay": 0}
_SLOTS = 16_384


def ask(server, *command):
    """The reply as it was sent, in the second protocol."""
    password = server.settings.get("requirepass")
    with redis.Redis(HOST, server.port, password=password, protocol=2, decode_responses=True) as client:
        client.response_callbacks.clear()
        return client.execute_command(*command)


def wait_for_replica(primary):
    """Until one has all that was written before this call."""
    written = ask(primary, "ROLE")[1]
    until(lambda: "state=online" in ask(primary, "INFO", "replication"))
    until(lambda: any(int(offset) >= written for _, _, offset in ask(primary, "ROLE")[2]))


def is_primary(server):
    return ask(server, "ROLE")[0] == "master"


class Cluster:
    """Three primaries, and a replica of the one that holds the namespace."""

    def __init__(self, nodes, namespace):
        *self.primaries, self.replica = nodes
        self.slot = key_slot(namespace.encode())
        self.primary = self.primaries[self.slot * 3 // _SLOTS]
        self.others = [node for node in self.primaries if node is not self.primary]
        for number, node in enumerate(self.primaries):
            slots = [slot for slot in range(_SLOTS) if slot * 3 // _SLOTS == number]
            ask(node, "CLUSTER", "ADDSLOTSRANGE", slots[0], slots[-1])
            ask(node, "CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        for number, node in enumerate(nodes):
            for other in nodes[:number]:
                ask(node, "CLUSTER", "MEET", HOST, other.port, other.settings["cluster_port"])
        until(lambda: all("cluster_state:ok" in ask(node, "CLUSTER", "INFO") for node in nodes))
        ask(self.replica, "CLUSTER", "REPLICATE", ask(self.primary, "CLUSTER", "MYID"))
        until(lambda: all("slave" in ask(node, "CLUSTER", "NODES") for node in nodes))

    def url(self, *nodes):
        return "redis+cluster://" + ",".join(f"{HOST}:{node.port}" for node in nodes)


@contextmanager
def cluster(namespace):
    settings = _QUICK | {"cluster_enabled": True, "cluster_node_timeout": 1500}
    with ExitStack() as stack:
        nodes = [stack.enter_context(servers.redis(cluster_port=free_port(), **settings)) for _ in range(4)]
        yield Cluster(nodes, namespace)


@contextmanager
def watched_pair():
    """A primary, its replica, a Sentinel that watches them as "jobs", and the URL. All have passwords."""
    settings = _QUICK | {"requirepass": "data", "masterauth": "data"}
    with servers.redis(**settings) as primary, servers.redis(**settings) as replica:
        ask(replica, "REPLICAOF", HOST, primary.port)
        wait_for_replica(primary)
        lines = [
            "requirepass watch",
            f"sentinel monitor jobs {HOST} {primary.port} 1",
            "sentinel auth-pass jobs data",
            "sentinel down-after-milliseconds jobs 1500",
            "sentinel failover-timeout jobs 5000",
        ]
        with running(Sentinel, lines=lines, requirepass="watch") as sentinel:
            until(lambda: any("ok" in each for each in ask(sentinel, "SENTINEL", "REPLICAS", "jobs")))
            # The first Sentinel that it names is down.
            hosts = f"{HOST}:{free_port()},{HOST}:{sentinel.port}"
            yield primary, replica, sentinel, f"redis+sentinel://:data@{hosts}/jobs/2?sentinel_password=watch"
