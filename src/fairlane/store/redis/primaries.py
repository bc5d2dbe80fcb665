"""Finds a namespace's primary, by asking a cluster's nodes or the Sentinels."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from redis import exceptions
from redis.crc import key_slot

Address = tuple[str, int]

_MOST_LEARNT = 8


class _Primary(ABC):
    def __init__(self, nodes: list[Address], connect: Callable[[Address], Any], name: str) -> None:
        self._nodes = self._given = nodes
        self._connect, self._name = connect, name

    def find(self) -> Address:
        """By the first node that knows. One that fails is asked last from then on."""
        errors = []
        for node in self._nodes:
            try:
                with self._connect(node) as client:
                    return self._ask(client, node)
            except exceptions.RedisError as error:
                errors.append(error)
                self._nodes = [*(other for other in self._nodes if other != node), node]
        raise errors[-1]

    @abstractmethod
    def _ask(self, client: Any, node: Address) -> Address: ...


class ClusterPrimary(_Primary):
    """Its name is a key."""

    def _ask(self, client: Any, node: Address) -> Address:
        slot, own, others = key_slot(self._name.encode()), list[Address](), list[Address]()
        for first, last, *servers in client.execute_command("CLUSTER", "SLOTS"):
            # A node with no known address is at the one by which it was reached.
            shard = [(host.decode() if host else node[0], port) for host, port, *_ in servers]
            (own if first <= slot <= last else others).extend(shard)
        if not own:
            raise exceptions.ConnectionError(f"no node of the cluster serves slot {slot}")
        # The URL may name only the node that is about to fail.
        learnt = list(dict.fromkeys([node, *own, *others]))[:_MOST_LEARNT]
        self._nodes = list(dict.fromkeys([*learnt, *self._given]))
        return own[0]


class SentinelPrimary(_Primary):
    """Its name is a service's."""

    def _ask(self, client: Any, node: Address) -> Address:
        if found := client.execute_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._name):
            return found[0].decode(), int(found[1])
        raise exceptions.ResponseError(f'Sentinel knows no service named "{self._name}"')
