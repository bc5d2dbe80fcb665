"""Makes the redis-py client that a URL asks for: one server, a cluster, or a Sentinel's primary."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import hiredis
from redis import ConnectionPool, Redis, RedisCluster, Sentinel
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.connection import parse_url
from redis.retry import Retry

from fairlane.errors import InvalidOption
from fairlane.store.pool import Pool
from fairlane.store.url import StoreUrl

_OPTIONS = {"db", "username", "password", "client_name", "sentinel_password"}


class Client:
    """Commands go straight to redis-py's connections, as its client spends long on each argument.

    A cluster's go through the client, which follows slots as they move.
    """

    def __init__(self, library: Any, timeout: float) -> None:
        self.library = library
        self._pool: Pool[Any] | None = None
        if isinstance(library, Redis):
            source = library.connection_pool
            connect = partial(source.connection_class, **source.connection_kwargs)
            self._pool = Pool(connect, lambda connection: connection.disconnect(), timeout)

    def call(self, *command: Any) -> Any:
        if not self._pool:
            return self.library.execute_command(*command)

        def exchange(connection: Any) -> Any:
            connection.send_packed_command([hiredis.pack_command(command)], check_health=False)
            return connection.read_response()

        return self._pool.run(exchange)

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        self.library.close()


def client_factory(url: StoreUrl) -> Callable[[], Any]:
    """Checks the URL now. A cluster's client connects as it is made, so making it is left for later."""
    server, _, layout = url.scheme.partition("+")
    tls = server in ("rediss", "valkeys")
    if unknown := [
        name for name in url.options if name not in _OPTIONS and not (tls and name.startswith("ssl_"))
    ]:
        raise InvalidOption(f'{url} is not a valid Redis URL: there is no option "{unknown[0]}".')
    credentials, at, address = url.location.rpartition("@")
    hosts, _, path = address.partition("/")
    service, _, database = path.partition("/") if layout == "sentinel" else ("", "", path)
    if database.strip("/") and not database.strip("/").isdecimal():
        raise InvalidOption(
            f'{url} is not a valid Redis URL: the database must be a number, not "{database}".'
        )
    if layout == "sentinel" and not service:
        raise InvalidOption(f"{url} names no service. Use redis+sentinel://host:26379,host:26379/service/0.")

    def parse(host: str) -> dict[str, Any]:
        one = replace(url, location=f"{credentials}{at}{host}/{database}")
        try:
            return dict(parse_url(one.with_scheme("rediss" if tls else "redis")))
        except ValueError:
            # The library's message can quote the password.
            raise InvalidOption(
                f"{url} is not a valid Redis URL. Check its port, and percent-encode its special characters."
            ) from None

    nodes = [parse(host) for host in (hosts.split(",") if layout else [hosts])]
    # The store repeats calls itself, within its deadline.
    shared: dict[str, Any] = {
        "socket_timeout": url.timeout,
        "socket_connect_timeout": url.timeout,
        "retry": Retry(NoBackoff(), 0),
    }
    settings: dict[str, Any] = nodes[0] | shared | {"protocol": 2}
    sentinel_password = settings.pop("sentinel_password", None)
    if not layout:
        return lambda: Redis.from_pool(ConnectionPool(**settings))

    for name in ("host", "port", "connection_class"):
        settings.pop(name, None)
    addresses = [
        (node.get("host", "localhost"), node.get("port", 26379 if service else 6379)) for node in nodes
    ]
    if layout == "cluster":
        if settings.pop("db", 0):
            raise InvalidOption(f"{url} names a database, and a Redis Cluster has only database 0.")
        return lambda: RedisCluster(
            startup_nodes=[ClusterNode(*each) for each in addresses], ssl=tls, **settings
        )
    tls_settings = {name: value for name, value in settings.items() if name.startswith("ssl_")}
    watchers = shared | tls_settings | {"ssl": tls, "password": sentinel_password}
    return lambda: Sentinel(addresses, sentinel_kwargs=watchers, ssl=tls, **settings).master_for(service)
